"""Time 100 decisions by keyboard in `vqa-tf review` on 10,000 rows, and count those that survive `kill -9`.

    python -m benchmarks.review PHOTOS

PHOTOS is a folder of JPEG files. The status is 1 if a confirmed decision was lost or text did not stay text.
"""

import argparse
import contextlib
import csv
import itertools
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

from vqa_tf.data.answer_table import unescape_formula, write_table

ROWS, DECISIONS, DECISIONS_PER_SECOND = 10_000, 100, 3
MARKUP, FORMULA = '<img src="x" onerror="window.ran=1">', "=cmd|' /C calc'!A0"

# Times each decision from its last key's event until the frame with the next photo has been painted.
_STOPWATCH = """
window.delays = [];
let pressed = 0, shown;
addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
new MutationObserver(() => {
  const photo = document.querySelector("#frame img");
  if (!photo || photo === shown) return;
  shown = photo;
  const start = pressed;
  requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - start)));
}).observe(document, { childList: true, subtree: true });
"""


def write_rows(path: Path, photos: list[Path]) -> None:
    """Write a table in random order, in which the row about "item N" is the Nth least sure."""
    others = [{"answer": "blue", "score": 0.01}, {"answer": "green", "score": 0.01}]
    rows = [
        {"image": str(photo), "question": f"What colour is item {number}?", "answer": "red", "score": number / ROWS}
        | {"model": "blip", "checked": False, "alternatives": others}
        for number, photo in zip(range(ROWS), itertools.cycle(photos))
    ]
    rows[0] |= {"question": MARKUP, "answer": FORMULA}
    random.Random(0).shuffle(rows)
    write_table(path, rows)


@contextlib.contextmanager
def server(table: Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Run the installed command, and give its process and address."""
    command = [str(Path(sys.executable).with_name("vqa-tf")), "review", str(table), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield process, process.stdout.readline().strip() or sys.exit("review did not start")
        finally:
            process.kill()


def decide(page: Page) -> dict[str, str]:
    """Accept, pick and type in turn, and return the answers that the page confirmed, by question."""
    confirmed = {}
    for number in range(DECISIONS):
        time.sleep(-time.monotonic() % (1 / DECISIONS_PER_SECOND))
        question = page.locator("#question").inner_text()
        typed = {2: FORMULA, 5: MARKUP}.get(number, "pink")
        key, answer = [("Enter", "red" if number else FORMULA), ("1", "blue"), ("Enter", typed)][number % 3]
        if number % 3 == 2:
            page.keyboard.insert_text(typed)
        page.keyboard.press(key)
        page.evaluate(
            "(n) => new Promise(function wait(done) { delays.length > n ? done() : setTimeout(wait, 2, done) })",
            number + 1,
        )
        if page.locator("#last").text_content() != f"Saved “{answer}”.":
            sys.exit(f"the page did not confirm {answer!r}")
        confirmed[question] = answer
    return confirmed


def checked_cells(table: Path) -> dict[str, str]:
    """Return the `answer` cell of each checked row as it is written, by question."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        return {row["question"]: row["answer"] for row in csv.DictReader(file) if row["checked"] == "yes"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos = sorted(parser.parse_args().photos.resolve().rglob("*.jpg"))
    if len(photos) <= DECISIONS:
        parser.error(f"the folder must hold more than {DECISIONS} .jpg files")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_rows(table := Path(folder, "answers.csv"), photos)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(_STOPWATCH)
        with server(table) as (process, address):
            page.goto(address)
            expect(page.locator("#frame img")).to_be_visible(timeout=60_000)
            confirmed = decide(page)
            process.kill()
        load, *delays = page.evaluate("delays")
        is_text = MARKUP in confirmed and page.evaluate("window.ran") is None
        page.close()
        before_restart = len(checked_cells(table))
        with server(table) as (process, _):
            process.send_signal(signal.SIGINT)  # as Ctrl+C does
            process.wait(60)
        cells = checked_cells(table)
    kept = sum(unescape_formula(cells.get(question, "")) == answer for question, answer in confirmed.items())
    is_text &= cells.get(MARKUP) == f"'{FORMULA}" and not any(cell.startswith("=") for cell in cells.values())
    median, slow = np.percentile(delays, [50, 95])
    print(f"{ROWS:,} rows over {min(len(photos), ROWS):,} photos; page load to first photo: {load:.0f} ms")
    print(f"key press to next photo: median {median:.0f} ms, 95th percentile {slow:.0f} ms")
    print(f"after kill -9 and a restart: {kept} of {DECISIONS} decisions in the file ({before_restart} before it)")
    print(f"markup and formulas stayed text: {'yes' if is_text else 'NO'}")
    sys.exit(kept != DECISIONS or not is_text)


if __name__ == "__main__":
    main()
