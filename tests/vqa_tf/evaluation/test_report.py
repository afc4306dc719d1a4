import base64
import csv
import io
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqa_tf
from tests import toy
from tests.tiny_english import TinyEnglish
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import write_manifest
from vqa_tf.evaluation import scoring
from vqa_tf.evaluation.curves import training_charts
from vqa_tf.evaluation.gallery import NovelHighlighter
from vqa_tf.text.english import Mentions
from vqa_tf.text.tokenizer import Vocabulary

REPORT = Path("report.html")


class Page(HTMLParser):
    """The written report's elements, and its text with single spaces."""

    def __init__(self):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(REPORT.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def report_of_results(rows, header=("image", "question", "answer"), name="q.csv", **settings):
    """Each row ends with the answer given."""
    toy.write_csv(Path(name), [row[:-1] for row in rows], header)
    Path("r.json").write_text(json.dumps([{"question_id": id, "answer": row[-1]} for id, row in enumerate(rows)]))
    vqa_tf.evaluate(name, results="r.json", report=REPORT, **settings)
    return Page()


def test_a_comparison_shows_both_models_and_loads_nothing(data, trained):
    summary = vqa_tf.evaluate(data / "test.csv", trained(), against=trained(features="none"), report=REPORT)
    page, (low, high) = Page(), summary["against"]["interval"]
    assert f"41.67 {low:.1f} to {high:.1f} +58.33*" in page.text
    assert "That is more than noise." in page.text
    assert "A is right and B is wrong: 14 questions" in page.text and "Both are right: 10 questions" in page.text
    assert re.search(r"band\? A (\w+) ✓ B \w+ ✗ Truth \1 test\d+\.png", page.text)
    assert len(page.all("polyline")) == 2 and len(page.all("img")) == 8 + 4
    links = [value for _, given in page.elements for name, value in given.items() if name in ("src", "href")]
    assert all(link.startswith(("data:image/jpeg", "#")) for link in links) and not page.all("script")
    assert not re.search(rf"url\(|@import|{re.escape(str(data.parent))}", REPORT.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("kind", "curves"), [("model", 1), ("validated", 2), ("fusion", 2), ("tflite", 0), ("loaded", 0)]
)
def test_every_kind_of_model_gets_a_report_with_the_curves_it_has(data, trained, kind, curves):
    model = trained(val=data / "test.csv") if kind == "validated" else trained()
    if kind == "fusion":
        model = vqa_tf.fuse([model, trained(features="none")], "fused")
    elif kind == "tflite":
        vqa_tf.export(trained(), format=kind, out=(model := "bundle"))
    elif kind == "loaded":
        model = vqa_tf.load_model(model)
    summary = vqa_tf.evaluate(data / "test.csv", model, report=REPORT)
    page = Page()
    assert f"overall (24) {summary['overall']:.2f}" in page.text and page.all("img")
    assert (len(page.all("polyline")), "Training curves" in page.text) == (curves, curves > 0)


def test_a_withheld_answer_is_shown_as_not_sure(data, trained):
    vqa_tf.evaluate(data / "test.csv", trained(features="none"), min_score=0.99, report=REPORT)
    assert "Given not sure ✗" in Page().text and "Right: 0 questions" in Page().text
    assert "0.00% accuracy on 24 questions, with --min-score 0.99" in Page().text
    assert '24 of the 24 answers are "not sure"' in Page().text


def test_the_types_that_lose_most_come_first_and_link_to_their_wrong_answers():
    outcomes = {"Is there a cat?": (1, 9), "Why?": (2, 0), "How many cats?": (5, 3), "Who is it?": (0, 5)}
    rows = [
        (f"{row}.png", question, "so", "no" if row < wrong else "so")
        for question, (wrong, right) in outcomes.items()
        for row in range(wrong + right)
    ]
    page, html = report_of_results(rows), REPORT.read_text(encoding="utf-8")
    table = "how many (8) 20.00 37.50 5 wrong why (2) 8.00 0.00 2 wrong is there a (10) 4.00 90.00 1 wrong Scores"
    assert table in page.text and page.text.index("Wrong: 8 questions") < page.text.index("Right: 17 questions")
    targets = [link["href"][1:] for link in page.all("a")[:3]]
    sections = [html.partition(f'<section id="{target}">')[2].partition("</section>")[0] for target in targets]
    questions = [re.findall('"question"><bdi>(.*?)<', section) for section in sections]
    assert questions == [["How many cats?"] * 4, ["Why?"] * 2, ["Is there a cat?"]]
    assert not any("✓" in section for section in sections)


def test_the_headline_does_not_call_agreement_with_a_model_accuracy():
    header = ("image", "question", "answer", "model", "checked")
    page = report_of_results([("1.png", "Why?", "so", "blip", "", "so")], header)
    assert "100.00% agreement with blip on 1 question" in page.text and not page.all("a")


def test_confusions_are_counted_and_unreadable_photos_are_only_left_out():
    toy.picture("red", "top", size=(900, 600)).save("good.jpg", comment="private")
    Path("bad.png").write_text("no picture")
    rows = [("good.jpg", "cat", "dog"), ("bad.png", "Cat", "dog"), ("gone.png", "cat", "cat"), ("gone.png", "cat", "")]
    page = report_of_results([(image, "What?", truth, given) for image, truth, given in rows])
    assert "catdog 250% cat(nothing) 125%" in page.text and len(page.all("li")) == 3 + 4
    image, _ = page.all("img")  # under its type, and in the gallery
    jpeg = base64.b64decode(image["src"].partition(",")[2])
    assert Image.open(io.BytesIO(jpeg)).size == (280, 187) and b"private" not in jpeg


def test_markup_in_any_text_stays_text():
    markup = {name: f"<i {name}='1'>&lt;{{{{7}}}}" for name in ("photo", "question", "truth", "kind", "type", "given")}
    markup["photo"] += '" onload="x.png'
    toy.picture("red", "top").save(markup["photo"])
    Path("novel.txt").write_text("question")
    header = ("image", "question", "answer", "answer_type", "question_type")
    page = report_of_results([[*markup.values()]], header, "<i>.csv", novel_words="novel.txt", english=TinyEnglish())
    assert all(text in page.text for text in (*markup.values(), "<i>.csv"))
    assert not page.all("i") and page.all("img")[0].keys() == {"src", "alt"} and len(page.all("mark")) == 2


def test_the_size_does_not_grow_with_the_data():
    def size(count):
        rows = [
            (f"{row}.png", "why " * 400, f"{row}" * 300, f"a{row}", f"q{row}" * 90, "no" * 900) for row in range(count)
        ]
        report_of_results(rows, ("image", "question", "answer", "answer_type", "question_type"), overwrite=True)
        return REPORT.stat().st_size

    assert size(1000) < 1.05 * size(100) < 200_000


def test_a_rare_question_with_a_novel_word_reaches_the_gallery():
    Path("novel.txt").write_text("kite")
    rows = [(f"{row}.png", "Any dogs?" if row else "Any Kites?", "no", "no") for row in range(500)]
    report_of_results(rows, novel_words="novel.txt", english=TinyEnglish())
    assert re.findall("<mark>(.*?)</mark>", REPORT.read_text(encoding="utf-8")) == ["Kites"]


@pytest.mark.parametrize(
    ("listed", "text", "expected"),
    [
        (["hot dog", "ski"], "Is the dog hot, or SKIING on hot-dogs?", "Is the dog hot, or [SKIING] on [hot]-[dogs]?"),
        (None, "İİ, is the 猫 a cat?", "[İİ], is the [猫] [a] cat?"),
    ],
)
def test_novel_words_are_marked_where_they_stand(listed, text, expected):
    marker = NovelHighlighter(
        listed and Mentions(listed, TinyEnglish()), [Vocabulary(["is", "the", "cat"]).unknown_words]
    )
    assert "".join(f"[{piece}]" if is_novel else piece for piece, is_novel in marker.question(text)) == expected


def test_a_repeat_changes_nothing_and_any_other_file_is_refused_before_a_model_is_loaded(data, trained, monkeypatch):
    shutil.copytree(trained(), "model")

    def evaluate(**settings):
        vqa_tf.evaluate(data / "test.csv", "model", **{"report": REPORT} | settings)

    def is_refused(match="give --overwrite", **settings):
        before = REPORT.read_bytes()
        with monkeypatch.context() as patch, pytest.raises(UserError, match=match):
            patch.delattr(scoring, "load_for")
            evaluate(**settings)
        return REPORT.read_bytes() == before

    evaluate()
    first, written_at = REPORT.read_bytes(), REPORT.stat().st_mtime_ns
    evaluate()
    assert REPORT.stat().st_mtime_ns == written_at
    assert is_refused(min_score=0.5) and is_refused(against=trained())
    assert is_refused("not an HTML file", report="notes.txt", overwrite=True)
    for other in (first.replace(b"Scores", b"My scores"), b"\xff mine"):
        REPORT.write_bytes(other)
        assert is_refused()
    evaluate(overwrite=True)
    assert REPORT.read_bytes() == first
    shutil.copytree(trained(features="none"), "model", dirs_exist_ok=True)
    assert is_refused()


def charts_of(rows):
    write_manifest(Path(), "model", {})
    with Path("history.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("epoch", "loss", "val_accuracy"), *rows])
    return training_charts({"A": Path()})


def test_curves_are_drawn_to_their_axes():
    loss, accuracy = charts_of([(1, 2.0, 50), (2, 1.5, 50), (3, 0.0, 50)])
    assert loss.lines[0].points == [(0, 1), (0.5, 0.75), (1, 0)]
    assert (loss.y_ticks[0], loss.y_ticks[-1], loss.x_ticks[1]) == (("0", 0), ("2", 1), ("2", 0.5))
    assert np.isfinite(accuracy.lines[0].points).all()
    assert np.isfinite(charts_of([(1, 2.0, 100)])[1].lines[0].points).all()
    assert len(charts_of([(epoch, 1 / epoch, 0) for epoch in range(1, 5000)])[0].lines[0].points) == 200


@pytest.mark.parametrize("rows", [[], [(1, "nan", 2)], [(1, 2)], [(1, "x", 2)]])
def test_a_damaged_history_costs_only_the_curves(rows, capsys):
    assert charts_of(rows) == []
    assert "history.csv is damaged" in capsys.readouterr().err
