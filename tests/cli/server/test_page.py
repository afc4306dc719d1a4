import dataclasses
import io
import json
import re

import pillow_heif
import pytest
from playwright.sync_api import expect

from tests import toy
from tests.cli.server.helpers import COLOUR, PREDICT, SIDE, Watched, instance, photo
from vqa_tf.cli.server.serving import running

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'


# The lowest WCAG contrast ratio between a CSS colour of the elements and what lies behind it.
CONTRAST = """(elements, property) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paint = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
            .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (element) => {
        if (element !== document.body) behind(element.parentElement);
        return paint(getComputedStyle(element).backgroundColor);
    };
    return Math.min(...elements.map((element) => {
        const back = behind(property === "color" ? element : element.parentElement);
        const ratio = paint(getComputedStyle(element)[property]) / back;
        return Math.max(ratio, 1 / ratio);
    }));
}"""
TEXT = "h1, h2, h3, p, button, input, .name, .score, .weighed span"


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for most tests, since opening it takes longer than they do. They can wind its clock forward."""
    with browser.new_page() as tab:
        tab.clock.install()
        yield tab


@pytest.fixture
def page(tab, address):
    """The page with a red band at the top, and one answer about it."""
    tab.goto(address)
    tab.set_input_files("#file", upload(photo("red", "top")))
    ask(tab, COLOUR)
    expect(tab.locator(".answer")).to_have_text(["red"])
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.context.set_offline(False)


def upload(data, name="photo.png", kind="image/png"):
    return {"name": name, "mimeType": kind, "buffer": data}


def alert(page):
    return page.get_by_role("alert").filter(visible=True)


def hold(page, path):
    """Keep the page's requests to `path` waiting, as a paused server would. Gives a function that awaits the nth."""
    routes = []
    page.route(f"**/{path}", lambda route: routes.append(route))

    def request(number):
        for _ in range(3000):
            if len(routes) > number:
                return routes[number]
            page.wait_for_timeout(10)
        pytest.fail(f"the page made {len(routes)} requests to {path}")

    return request


def ask(page, question):
    page.get_by_role("textbox", name="Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def test_by_keyboard_alone_and_from_this_server_alone(browser, address):
    page = browser.new_page()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    assert "default-src 'none'" in page.goto(address).headers["content-security-policy"]

    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Choose a photo")).to_be_focused()
        page.keyboard.press("Enter")
    chooser.value.set_files(upload(photo("red", "top")))
    expect(page.get_by_role("img", name="Your photo, photo.png")).to_be_visible()
    for question, answer in ((COLOUR, "red"), (SIDE, "top")):
        page.keyboard.type(question)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(f"{question} {answer}")
    expect(page.locator(".answer")).to_have_text(["top", "red"])

    rows = page.get_by_role("list", name="Ranked answers").first.get_by_role("listitem").all()
    shown = [int(row.locator(".score").inner_text().rstrip("%")) for row in rows]
    widths = [[row.locator(part).bounding_box()["width"] for part in (".bar", ".track")] for row in rows]
    assert rows and shown == sorted(shown, reverse=True)
    assert [100 * bar / track for bar, track in widths] == pytest.approx(shown, abs=1)

    # A dropped photo takes the same questions, in one request.
    files = page.evaluate_handle(
        """bytes => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], "other.png"));
            return files;
        }""",
        list(photo("blue", "bottom")),
    )
    page.dispatch_event("#frame", "drop", {"dataTransfer": files})
    expect(page.locator(".answer")).to_have_text(["bottom", "blue"])
    assert requests.count(f"{address}/ask") == 3
    assert all(url.removeprefix("blob:").startswith(f"{address}/") for url in requests) and not complaints


def test_mistakes_are_explained_and_can_be_put_right(page):
    page.reload()
    ask(page, "?")
    expect(alert(page)).to_have_text("Choose a photo first.")
    page.set_input_files("#file", upload(photo()))
    page.get_by_role("button", name="Ask").click()
    expect(alert(page)).to_have_text("The question has no words; write one.")
    ask(page, "What colour is the zebra?")
    expect(page.get_by_role("article").first).to_contain_text("does not know: zebra")
    page.set_input_files("#file", upload(photo("blue"), "blue.png"))  # the bad question does not stand in its way
    expect(page.get_by_role("img", name="blue.png")).to_be_visible()


def test_questions_typed_in_a_row_stay_apart_and_any_card_can_be_removed(page):
    request = hold(page, "ask")
    page.get_by_role("textbox").focus()
    page.keyboard.type(f"{SIDE}\n\nWhat colour?\nWhere?\nHalf a")
    expect(page.get_by_role("heading", level=3)).to_have_text(["Where?", "What colour?", SIDE, COLOUR])
    request(2).continue_()  # out of order
    page.get_by_role("button", name="Remove “What colour?”").click()
    request(0).continue_()
    expect(page.locator(".answer")).to_have_text(["top", "top", "red"])
    expect(page.get_by_role("textbox")).to_have_value("Half a")

    page.get_by_role("button", name=f"Remove “{COLOUR}”").click()
    page.set_input_files("#file", upload(photo("blue", "bottom")))
    assert request(3).request.post_data_json["questions"] == ["Where?", SIDE]
    expect(alert(page)).to_have_count(0)


def test_a_bad_file_or_a_stopped_server_loses_nothing(page):
    def expect_nothing_lost(problem):
        expect(alert(page)).to_contain_text(problem)
        expect(page.get_by_role("img", name="Your photo, photo.png")).to_be_visible()
        expect(page.locator(".answer")).to_have_text(["red"])

    page.set_input_files("#file", upload(b"%PDF-1.7", "scan.png"))
    expect_nothing_lost("scan.png was not opened. The photo is not a picture")
    page.context.set_offline(True)
    page.set_input_files("#file", upload(b"%PDF-1.7", "scan.pdf", "application/pdf"))
    expect_nothing_lost("scan.pdf was not opened. It is not a photo")
    page.set_input_files("#file", upload(photo("blue"), "blue.png"))
    expect_nothing_lost("The server does not answer")

    page.context.set_offline(False)
    page.route("**/ask", lambda route: route.fulfill(status=503, json={"error": "The server is busy."}), times=1)
    page.get_by_role("button", name="Try again").click()
    expect_nothing_lost("The server is busy.")  # after it had accepted the photo
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".answer")).to_have_text(["blue"])
    expect(page.get_by_role("img", name="Your photo, blue.png")).to_be_visible()


def test_a_question_for_a_new_photo_is_never_answered_about_the_old_one(page):
    request = hold(page, "preview")
    page.set_input_files("#file", upload(photo("blue", "bottom"), "blue.png"))
    ask(page, SIDE)
    request(0).abort()
    expect(page.get_by_role("article").first).to_contain_text("not answered, since blue.png was not opened")
    page.get_by_role("region", name="Photo").get_by_role("button", name="Try again").click()
    request(1).continue_()
    expect(page.locator(".answer")).to_have_text(["bottom", "blue"])


def test_a_paused_server_shows_progress_then_a_time_out_that_grows(page):
    request = hold(page, "ask")
    ask(page, SIDE)
    for number, seconds in enumerate((30, 60)):
        request(number)
        expect(page.get_by_role("progressbar", name="Looking…")).to_be_visible()
        page.clock.fast_forward(2000)
        assert page.locator(".label:visible").inner_text().endswith(" s")
        page.clock.fast_forward(1000 * seconds)
        expect(alert(page)).to_contain_text(f"no answer in {seconds} seconds")
        expect(page.get_by_role("progressbar")).to_have_count(0)
        page.get_by_role("button", name="Try again").click()
    request(2).continue_()
    expect(page.locator(".answer")).to_have_text(["top", "red"])


def test_pasted_text_beats_the_picture_that_an_office_program_adds(page):
    def paste(focus, text):
        page.evaluate(
            """([bytes, text]) => navigator.clipboard.write([new ClipboardItem({
                "image/png": new Blob([new Uint8Array(bytes)], { type: "image/png" }),
                ...(text && { "text/plain": text }),
            })])""",
            [list(photo("blue")), text],
        )
        page.click(focus)
        page.keyboard.press("ControlOrMeta+V")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    request = hold(page, "preview")
    for focus in ("#question", "h1"):
        page.get_by_role("textbox").clear()
        paste(focus, SIDE + "\r\n")
        expect(page.get_by_role("textbox")).to_have_value(SIDE)
        assert page.get_by_role("progressbar").count() == 0
    paste("#question", "")
    request(0).continue_()
    expect(page.locator(".answer")).to_have_text(["blue"])


def test_a_heic_photo_has_a_preview(page):
    pillow_heif.from_pillow(toy.picture("blue", "top", size=(64, 48))).save(file := io.BytesIO())
    page.set_input_files("#file", upload(file.getvalue(), "phone.heic", "application/octet-stream"))
    expect(page.get_by_role("img", name="Your photo, phone.heic")).to_have_js_property("naturalWidth", 64)
    expect(page.locator(".answer")).to_have_text(["blue"])


def test_a_card_shows_a_note_as_text_and_hides_candidates_at_zero(page):
    top = [{"answer": answer, "score": score} for answer, score in (("a", 0.6), ("b", 0.005), ("c", 0.004))]
    reply = {"question": SIDE, "answer": "not sure", "score": 0.6, "top": top, "unknown_words": [], "note": MARKUP}
    page.route("**/ask", lambda route: route.fulfill(json=[reply]))
    ask(page, SIDE)
    expect(page.locator(".note")).to_have_text([MARKUP, ""])
    expect(page.get_by_role("article").first.locator(".score")).to_have_text(["60%", "1%"])


def test_another_sites_page_is_answered_only_if_it_is_allowed(tab, address, model):
    post = """([url, body]) => fetch(url, { method: "POST", body, headers: { "Content-Type": "application/json" } })
        .then((response) => response.json()).then((reply) => reply.predictions[0].answers[0], () => "refused")"""
    request = json.dumps({"instances": [instance()]})
    with running(model, port=0, allow_origin=[address.upper() + "/"]) as other:
        for site, server, outcome in ((address, other, "red"), (other, address, "refused")):
            tab.goto(f"{site}/v1/models/vqa")  # the page itself may call only its own server
            assert tab.evaluate(post, [server + PREDICT, request]) == outcome


def test_the_page_works_behind_a_plain_http_proxy_that_rewrites_the_host(page, client):
    def forward(route):
        request = route.request
        headers = {name: value for name, value in request.headers.items() if not name.startswith("sec-")}
        path = request.url.removeprefix(site + "/vqa")
        reply = client.request(request.method, path, headers=headers | {"origin": site}, content=request.post_data)
        route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)

    site = "http://proxy.test"
    page.route("**/*", forward)
    page.goto(site + "/vqa/")
    page.set_input_files("#file", upload(photo("blue")))
    ask(page, COLOUR)
    expect(page.locator(".answer")).to_have_text(["blue"])


def test_on_a_phone_the_answer_is_in_view_and_markup_stays_text(browser, model):
    marked = Watched(model)
    marked.metadata = dataclasses.replace(model.metadata, answers=[MARKUP + one for one in model.metadata.answers])
    page = browser.new_page(viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True)
    question = f"{COLOUR} {MARKUP} {'o' * 80}"
    with running(marked, port=0, as_written=True) as address:
        page.goto(address)
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Take a photo").tap()
        assert chooser.value.element.get_attribute("capture") == "environment"
        chooser.value.set_files(upload(photo()))
        ask(page, question)
        expect(page.locator(".answer, .name")).to_contain_text([MARKUP] * 2)
    expect(page.get_by_role("heading", level=3)).to_have_text(question)
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("textbox")).not_to_be_focused()  # so the keyboard has closed
    assert page.locator("b, img:not(#preview, figure > img)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    page.context.set_offline(True)
    ask(page, SIDE)
    expect(alert(page)).to_contain_text("The server does not answer")


def test_a_model_with_attention_shows_where_it_looked_and_what_it_weighed(browser, trained):
    toy.picture("red", "top", size=(240, 40)).save(panorama := io.BytesIO(), "PNG")
    with running(trained(arch="coattention"), port=0) as address:
        page = browser.new_page(viewport={"width": 320, "height": 640})
        page.goto(address)
        page.locator("#file").set_input_files(upload(panorama.getvalue()))
        ask(page, "What colour is the <b>band</b>?")
        expect(page.locator(".weighed span")).to_have_text(["what", "colour", "is", "the", "b", "band", "b"])
        picture = page.get_by_role("img", name="outlined where the model looked")
        expect(picture).to_have_js_property("naturalWidth", 768)
    assert picture.bounding_box()["width"] > 240 and picture.bounding_box()["height"] > 140
    expect(page.locator(".key")).to_have_text(re.compile(r"It looked .+\. It weighed “\w+” most\."))
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.locator(TEXT).evaluate_all(CONTRAST, "color") >= 4.5
        assert page.locator(".bar").evaluate_all(CONTRAST, "backgroundColor") >= 3
