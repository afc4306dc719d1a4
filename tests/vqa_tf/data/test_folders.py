import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import vqa_tf
from tests import toy
from tests.vqa_tf.data.helpers import load, rows, touch, write
from vqa_tf.core.errors import UserError


def test_each_subfolder_is_an_answer(capsys):
    touch("f/red bus/10.jpg", "f/red bus/2.jpg", "f/train/old/1.PNG", "f/train/notes.txt", "f/.hidden/1.jpg", "f/x.jpg")
    assert rows("f", images="elsewhere") == [
        (name, f"f/{name}", "What is this?", name.split("/")[0])
        for name in ("red bus/2.jpg", "red bus/10.jpg", "train/old/1.PNG")
    ]
    assert "no answer's subfolder: f/x.jpg" in capsys.readouterr().err


def test_a_flat_folder_has_questions_but_no_answers():
    touch("f/a.jpg")
    assert rows("f", question="Ripe?") == [("a.jpg", "f/a.jpg", "Ripe?")]
    with pytest.raises(UserError, match="subfolder for each answer"):
        load("f", need_answers=True)


@pytest.mark.parametrize(
    ("files", "cure"),
    [
        (["train/cat/1.jpg", "test/cat/1.jpg"], "name one of f/test, f/train"),
        (["images/1.jpg", "questions.csv"], "such as f/questions.csv"),
        (["a/1.jpg", "a/metadata.csv", "b/1.jpg"], "name one of f/a"),
        (["metadata.csv", "metadata.jsonl"], "name the file"),
        (["notes.txt"], "put each answer's photos in one"),
    ],
)
def test_folders_that_are_not_answers_are_refused(files, cure):
    touch(*(f"f/{name}" for name in files))
    with pytest.raises(UserError, match=cure):
        load("f")


def test_a_hugging_face_image_folder_is_read_by_its_metadata():
    write("f/metadata.jsonl", {"file_name": "cats/1.png", "question": "Asleep?", "answer": "no"})
    assert rows("f") == [(0, "f/cats/1.png", "Asleep?", "no")]


def test_a_folder_can_be_checked_and_split():
    for seed in range(10):
        Path("f", colour := ("red", "blue")[seed % 2]).mkdir(parents=True, exist_ok=True)
        toy.picture(colour, "top", seed).save(f"f/{colour}/{seed}.png")
    assert vqa_tf.check("f").commonest_answers == [("blue", 5), ("red", 5)]
    vqa_tf.split(["f"], "out", random=True, question="What colour?")
    written = [row for part in ("train", "val", "test") for row in load(f"out/{part}.jsonl").examples]
    assert len(written) == 10
    assert all(row.image.exists() and row.answers == (row.image.parent.name,) for row in written)


def png(colour):
    toy.picture(colour, "top").save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def parquet(name, records, features=None):
    table = pyarrow.Table.from_pylist(records)
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), name)
    return name


def test_photos_inside_parquet_get_one_file_for_each_content():
    cells = [{"bytes": png(colour), "path": "same.png"} for colour in ("red", "blue", "red")]
    cells.append({"bytes": None, "path": "outside.png"})
    path = parquet("t.parquet", [{"image": cell, "question": "Why?", "answers": ["a", "b"]} for cell in cells])
    red, blue, again, outside = (row.image for row in load(path).examples)
    assert (red.read_bytes(), blue.read_bytes(), again, outside) == (png("red"), png("blue"), red, Path("outside.png"))
    red.write_bytes(b"")
    assert rows(path)[0] == (0, red.as_posix(), "Why?", "a", "b") and red.read_bytes() == png("red")


def test_class_labels_are_read_by_name():
    features = {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    path = parquet("t.parquet", [{"img": png("red"), "label": label} for label in (1, 0, -1)], features)
    assert [row[3:] for row in rows(path, question="Who?")] == [("dog",), ("cat",), ()]


def test_the_shards_of_one_split_are_read_together():
    def shard(name):
        parquet(f"set/data/{name}.parquet", [{"image": {"bytes": png("red")}, "question": "Why?", "answer": name[:11]}])

    shard("train-00001-of-00002")
    shard("train-00000-of-00002")
    assert [(row[0], row[3]) for row in rows("set")] == [(0, "train-00000"), (1, "train-00001")]
    shard("test-00000-of-00001")
    with pytest.raises(UserError, match="name one of set/data/test, set/data/train"):
        load("set")
    assert (len(rows("set/data/train")), len(rows("set/data/test"))) == (2, 1)


def test_a_damaged_parquet_file_gets_one_sentence():
    path = Path(parquet("t.parquet", [{"image": "a.jpg", "question": "Why?"}]))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match=r"Cannot read t\.parquet as Parquet .* download it again"):
        load(path)
    with pytest.raises(UserError, match="No such file"):
        load("gone.parquet")


@pytest.mark.parametrize("table", ["f/questions.csv", "f/labels/questions.json"])
def test_a_project_folder_is_not_read_as_a_folder_for_each_answer(table):
    touch("f/day1/1.jpg", "f/day2/1.jpg", table)
    with pytest.raises(UserError, match=f"holds {table}, .* give --question"):
        load("f")
    assert [row[3] for row in rows("f", question="When?")] == ["day1", "day2"]


def test_photos_that_are_only_in_the_cache_are_pointed_out(capsys):
    load(parquet("t.parquet", [{"image": "a.jpg", "question": "Why?"}]))
    assert "cache" not in capsys.readouterr().err
    load(parquet("t.parquet", [{"image": png("red"), "question": "Why?"}]))
    assert "or on another machine" in capsys.readouterr().err
