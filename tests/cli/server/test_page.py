import dataclasses

import pytest
from playwright.sync_api import expect

from tests.cli.server.helpers import COLOUR, SIDE, Watched, photo
from vqa_tf.cli.server.serving import running

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'


def upload(data, name="photo.png"):
    return {"name": name, "mimeType": "image/png", "buffer": data}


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
    assert len(rows) == 5 and shown == sorted(shown, reverse=True)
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


def test_mistakes_are_explained_and_can_be_put_right(browser, address):
    page = browser.new_page()
    page.goto(address)
    ask(page, COLOUR)
    expect(page.get_by_role("alert")).to_have_text("Choose a photo first.")
    page.set_input_files("#file", upload(b"text"))
    ask(page, COLOUR)
    expect(page.get_by_role("alert")).to_contain_text("The photo is not a picture")
    page.set_input_files("#file", upload(photo()))
    ask(page, "?")
    expect(page.get_by_role("alert")).to_have_text("The question has no words; write one.")
    ask(page, "What colour is the zebra?")
    expect(page.get_by_role("article")).to_contain_text("does not know: zebra")
    expect(page.get_by_role("alert")).to_be_empty()


def test_on_a_phone_markup_stays_text_and_nothing_overflows(browser, model):
    marked = Watched(model)
    marked.metadata = dataclasses.replace(model.metadata, answers=[MARKUP + one for one in model.metadata.answers])
    page = browser.new_page(viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True)
    question = f"{COLOUR} {MARKUP} {'o' * 80}"
    with running(marked, port=0) as address:
        page.goto(address)
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Take a photo").tap()
        assert chooser.value.element.get_attribute("capture") == "environment"
        chooser.value.set_files(upload(photo()))
        ask(page, question)
        expect(page.get_by_role("heading", level=3)).to_have_text(question)
    expect(page.locator(".answer, .name")).to_contain_text([MARKUP] * 6)
    assert page.locator("b, img:not(#preview, figure > img)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    page.context.set_offline(True)
    ask(page, SIDE)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_a_model_with_attention_shows_where_it_looked_and_what_it_weighed(browser, trained):
    with running(trained(arch="coattention"), port=0) as address:
        page = browser.new_page(viewport={"width": 320, "height": 640})
        page.goto(address)
        page.locator("#file").set_input_files(upload(photo("red", "top")))
        ask(page, "What colour is the <b>band</b>?")
        expect(page.locator(".weighed span")).to_have_text(["what", "colour", "is", "the", "b", "band", "b"])
        picture = page.get_by_role("img", name="lit where the model looked")
        expect(picture).to_have_js_property("naturalWidth", 384)
        expect(page.locator(".key")).to_contain_text("It looked most at the")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
