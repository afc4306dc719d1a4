import itertools
import json
from pathlib import Path

import pytest

import vqa_tf
from tests import toy
from tests.tiny_english import OBJECTS, TinyEnglish
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.data_prep.split import assert_no_leak
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.english import plural


def rows_of(folder, *names):
    return [example for name in names for example in read_questions(Path(folder, f"{name}.jsonl")).examples]


@pytest.fixture
def questions():
    templates = ["What color is the {} in the picture?", "Is there no red {}?", "How many {}?"]
    texts = [
        template.format(plural(noun) if "many" in template else noun)
        for noun, template, _ in itertools.product(sorted(OBJECTS), templates, range(4))
    ]
    return toy.write_csv(
        Path("all.csv"), [(f"photos/{index % 40}.jpg", text, "yes") for index, text in enumerate(texts)]
    )


def test_only_objects_are_held_out_and_a_seed_repeats(questions):
    chosen = []
    for out, seed in (("a", 0), ("b", 0), ("c", 1), ("d", 2)):
        tables = vqa_tf.split(questions, out, english=TinyEnglish(), seed=seed, clusters=3)
        novel = Path(out, "novel_words.txt").read_text().split()
        assert len(novel) == 2 and set(novel) <= OBJECTS
        assert len(rows_of(out, "test")) == 24 and len(rows_of(out, "train", "val")) == 108
        chosen.append(novel)
    assert Path("a/train.jsonl").read_text() == Path("b/train.jsonl").read_text()
    assert len(set(map(tuple, chosen))) > 1
    assert all(f"Table {number}" in tables for number in ("4.2", "4.3", "A.2"))
    assert rows_of("a", "test")[0].image.resolve().parent == Path("photos").resolve()


def test_a_novel_noun_is_found_in_every_form_and_in_any_answer():
    novel = [
        ("Is he skiing?", ["no"]),
        ("Two Knives?", ["no"]),
        ("What is it?", ["cat"] * 9 + ["skis"]),
        ("Are those hot dogs?", ["no"]),
    ]
    known = [("Is the dog hot?", ["no"]), ("Is the skirt red?", ["no"]), ("Is it a cat?", ["no"])]
    records = [
        {"image": f"{index}.jpg", "question": text, "answers": answers}
        for index, (text, answers) in enumerate(novel + known)
    ]
    Path("all.json").write_text(json.dumps(records))
    Path("novel.txt").write_text("Skis\nknife\nhot dog")
    vqa_tf.split("all.json", "out", english=TinyEnglish(), novel_words="novel.txt")
    assert [(row.question, list(row.answers)) for row in rows_of("out", "test")] == novel


@pytest.mark.parametrize("leak", ["Two knives?", "A hot-dog?"])
def test_the_self_check_can_fail(leak):
    with pytest.raises(AssertionError, match="leaked"):
        assert_no_leak([Example(0, Path(), "What?", (leak,))], ["knife", "hot dog"])


def test_a_random_split_shares_no_photo_and_replaces_nothing(questions):
    vqa_tf.split(questions, "out", english=TinyEnglish(), random=True)
    photos = [{row.image for row in rows_of("out", name)} for name in ("train", "val", "test")]
    assert sum(map(len, photos)) == len(set.union(*photos)) == 40
    with pytest.raises(UserError, match="already exists"):
        vqa_tf.split(questions, "out", english=TinyEnglish())
    assert not Path("out/novel_words.txt").exists()


def test_the_novel_column_counts_questions_with_no_known_object():
    rows = [
        ("What color is the kite?", "red"),
        ("Are the kites up?", "yes"),
        ("Has the dog a kite?", "no"),
        ("What flies?", "kite"),
    ]
    toy.write_csv(Path("q.csv"), [("a.jpg", *row) for row in rows])
    Path("r.json").write_text(json.dumps([{"question_id": index, "answer": "red"} for index in range(4)]))
    Path("novel.txt").write_text("kite")
    summary = vqa_tf.evaluate("q.csv", results="r.json", novel_words="novel.txt", english=TinyEnglish())
    assert (summary["overall"], summary["novel"], summary["parts"]["novel"]["questions"]) == (25, 50, 2)


def test_a_group_stays_on_one_side():
    rows = [(f"{index}.jpg", "Ripe?", "yes", f"plant {index % 10}") for index in range(100)]
    toy.write_csv(Path("all.csv"), rows, ("image", "question", "answer", "Plant"))
    vqa_tf.split("all.csv", "out", english=TinyEnglish(), random=True, group="plant")
    files = [read_questions(Path(f"out/{name}.jsonl"), group="group") for name in ("train", "val", "test")]
    assert [len({row.group for row in file.examples}) for file in files] == [7, 1, 2]


def test_copies_of_a_photo_stay_on_one_side():
    for index in range(100):
        Path(f"{index}.jpg").write_text(f"photo {index % 10}")
    toy.write_csv(Path("all.csv"), [(f"{index}.jpg", "Ripe?", "yes") for index in range(100)])
    vqa_tf.split("all.csv", "out", english=TinyEnglish(), random=True)
    contents = [{row.image.read_text() for row in rows_of("out", name)} for name in ("train", "val", "test")]
    assert list(map(len, contents)) == [7, 1, 2]


def test_its_files_are_read_under_the_settings_that_made_them():
    Path("data/photos").mkdir(parents=True)
    for index in range(20):
        Path(f"data/photos/{index}.jpg").write_text(str(index))
    rows = [(f"{index}.jpg", "Ripe?", "yes", f"plant {index // 2}") for index in range(20)]
    toy.write_csv(Path("all.csv"), rows, ("Photo", "question", "answer", "Plant"))
    settings = {"images": "data/photos", "column": "image=Photo"}
    vqa_tf.split("all.csv", "out", english=TinyEnglish(), random=True, group="plant", **settings)
    examples = read_questions(Path("out/train.jsonl"), DataSettings.of(settings), group="plant").examples
    assert len(examples) == 14 and all(row.group == f"plant {int(row.image.read_text()) // 2}" for row in examples)
