import pytest

from tests.cli.server.helpers import COLOUR, PREDICT, Watched, b64, client_of, instance, photo
from vqa_tf.cli.server.origins import parse_origin
from vqa_tf.cli.server.serving import serve
from vqa_tf.core.errors import UserError

SHOP, OTHER = "https://shop.example", "https://other.example"
REQUEST = {"instances": [instance()]}
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type,vqa-tf-page"}


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("HTTPS://Shop.Example/", SHOP),
        (" https://shop.example:443 ", SHOP),
        ("http://localhost:3000/", "http://localhost:3000"),
        ("http://[::1]:80", "http://[::1]"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
    ],
)
def test_an_origin_is_read_as_browsers_write_it(typed, origin):
    assert parse_origin(typed) == origin


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "*",
        "null",
        "localhost:3000",
        "https://*.example",
        "htps://a",
        "http://a:99999",
        "http://me@a",
        f"{SHOP}/cart",
    ],
)
def test_nonsense_is_refused_before_the_model_is_looked_for(typed):
    with pytest.raises(UserError, match=r"--allow-origin '.*' is not a site's origin; give http"):
        serve("missing", port=0, allow_origin=[typed])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://localhost:1", "Host": "localhost:1"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": OTHER}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:2", "Host": "localhost:1"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": OTHER, "Sec-Fetch-Site": "cross-site", "Vqa-Tf-Page": "1"}, 403),
    ],
)
def test_only_programs_and_the_servers_own_page_are_answered(client, headers, status):
    body = REQUEST | {"photo": b64(photo()), "questions": [COLOUR]}
    for path in (PREDICT, "/ask", "/preview"):
        reply = client.post(path, json=body, headers=headers)
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers
        assert ("--allow-origin" in reply.text) == (status == 403)
    assert client.get("/", headers=headers).status_code == 200  # a link to the page works from anywhere


def test_an_allowed_site_can_read_every_reply_and_no_other_can(model):
    with client_of(watched := Watched(model), allow_origin=[SHOP]) as client:
        watched.failures[photo("blue")] = RuntimeError()
        for origin, statuses, allowed in ((SHOP, [200, 200, 400, 500], SHOP), (OTHER, [400, 403, 403, 403], None)):
            headers = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
            replies = [client.options(PREDICT, headers=headers | PREFLIGHT)]
            for body in (REQUEST, {}, {"instances": [instance(photo("blue"))]}):
                replies.append(client.post(PREDICT, json=body, headers=headers))
            assert [reply.status_code for reply in replies] == statuses
            assert {reply.headers.get("access-control-allow-origin") for reply in replies} == {allowed}
