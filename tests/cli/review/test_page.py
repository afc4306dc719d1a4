import contextlib
import errno
import os

from playwright.sync_api import expect

from tests.cli.review.helpers import COLOUR, COUNT, row, saved, table, wait_until
from vqa_tf.cli.review.serving import running

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'


@contextlib.contextmanager
def page_of(browser, path, **options):
    with running(path, port=0) as address, browser.new_page(**options) as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(address)
        expect(page.locator("#question")).not_to_be_empty()
        yield page
        assert not errors


def on_show(page, image):
    expect(page.get_by_role("img", name=f"The photo {image}")).to_be_visible()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_by_keyboard_alone_least_sure_first(browser):
    rows = [row("a.png", score=0.9), row("b.png", score=0.3), row("c.png", score=0.6), row("a.png", "Done?", score=0.1)]
    rows[3]["checked"] = True
    rows += [row("b.png", COUNT, "2", 0.95, [("3", 0.02), ("4", 0.01)]), row("c.png", "Which size?", score=0.99)]
    with page_of(browser, path := table(rows=rows)) as page:
        on_show(page, "b.png")
        expect(page.locator("#count")).to_have_text("1 of 6 rows checked")
        press(page, "Enter", "ArrowRight")
        on_show(page, "a.png")
        press(page, "ArrowLeft")
        on_show(page, "c.png")
        press(page, "2", "x", "Escape", "s", "1", "Enter")
        expect(page.get_by_role("heading", name=COUNT)).to_be_visible()
        press(page, "1", "Enter")  # one, not the first runner-up
        expect(page.get_by_role("status")).to_contain_text("Saved “1”. Which size?")
        press(page, "1", "Control+z", "ArrowRight")
        expect(page.get_by_role("heading", name="Only skipped rows are left.")).to_be_visible()
        page.get_by_role("button", name="Show the 1 skipped row").press("Enter")
        on_show(page, "c.png")
        press(page, "Space", "2", "Enter")
        expect(page.get_by_role("heading", name="Every row is checked.")).to_be_visible()
    answers = [("s1", ""), ("red", 0.3), ("green", 0.12), ("red", 0.1), ("1", ""), ("2", "")]
    assert [cells[1:] for cells in saved(path)] == [(*answer, True) for answer in answers]


def test_by_touch_on_a_narrow_screen_with_a_filter_and_markup(browser):
    long = MARKUP + "w" * 80
    rows = [row(MARKUP, long, long, 0.1, [(MARKUP, 0.05)]), row("a.png"), row("b.png", checked=True, score=0.2)]
    options = {"viewport": {"width": 320, "height": 600}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    with page_of(browser, path := table("xlsx", rows), **options) as page:
        expect(page.get_by_role("heading", name=long)).to_be_visible()
        expect(page.locator("#frame")).to_contain_text("does not exist")
        assert page.locator("b, img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") == 320
        page.get_by_role("button", name=f"Pick {MARKUP} 5%").tap()
        page.get_by_label("Filter by question").fill(COLOUR[5:11].upper())
        expect(page.locator("#count")).to_have_text("1 of 2 matching rows checked")
        page.get_by_role("textbox", name="Another answer").tap()
        press(page, "1")
        page.get_by_role("button", name="Save").tap()
        expect(page.get_by_role("heading", name="Every matching row is checked.")).to_be_visible()
        page.get_by_label("Show checked rows too").tap()
        on_show(page, "a.png")
    assert [cells[1] for cells in saved(path)] == [MARKUP, "1", "red"]


def test_a_failed_save_is_shown_and_not_acknowledged(browser, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with page_of(browser, path := table()) as page:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            press(page, "o", "k", "Enter")
            expect(page.locator("#problem")).to_contain_text("Not saved: No space left on device")
        on_show(page, "a.png")
        expect(page.locator("#count")).to_have_text("0 of 3 rows checked")
        press(page, "Enter")  # what was typed is still there
        on_show(page, "b.png")
    assert saved(path)[0] == ("a.png", "ok", "", True)


def test_the_page_follows_another_program_and_can_make_its_decisions_again(browser):
    with page_of(browser, path := table()) as page:
        press(page, "1")
        wait_until(lambda: saved(path)[0][3])
        table(rows=[row("c.png"), row("b.png", answer="theirs"), row("a.png")])
        expect(page.locator("#notices")).to_contain_text("its change was kept: a.png")
        expect(page.get_by_role("button", name="Accept theirs")).to_be_visible()
        page.get_by_role("button", name="Make my 1 decision again").click()
        expect(page.locator("#count")).to_have_text("1 of 3 rows checked")
    assert [cells[1] for cells in saved(path)] == ["red", "theirs", "blue"]
