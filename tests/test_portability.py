"""What Windows lacks or refuses, imitated on this system."""

import errno
import ntpath
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core import outputs
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import exists
from vqa_tf.data.writing import relative_to
from vqa_tf.features.store import FeatureStore


@pytest.mark.parametrize(
    "command",
    [
        lambda **corpus: vqa_tf.pretrain_ae(**corpus),
        lambda **corpus: vqa_tf.make_vocabulary("q.csv", "words.txt", setting="corpus", **corpus),
        lambda **corpus: vqa_tf.make_pairs("classes", "pairs.jsonl", **corpus),
        lambda **corpus: vqa_tf.run_experiment("thesis-grid", data="q.csv", only=["A1.c"], **corpus),
    ],
)
def test_without_tensorflow_text_a_corpus_command_refuses_and_writes_nothing(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    Path("corpus.txt").write_text("a dog barks")
    Path("classes/dog").mkdir(parents=True)
    toy.picture("red", "top").save("classes/dog/1.png")
    toy.write_csv(Path("q.csv"), [("classes/dog/1.png", "What is this?", "dog")])
    before = set(Path().iterdir())
    with pytest.raises(UserError, match="Reading a corpus needs tensorflow-text"):
        command(corpus="corpus.txt")
    assert set(Path().iterdir()) == before


def test_a_new_folder_takes_an_empty_ones_place_where_a_rename_cannot(monkeypatch):
    def replace(source, target):
        if Path(target).is_dir():
            raise PermissionError(errno.EACCES, "Access is denied")
        os.rename(source, target)  # noqa: PTH104

    monkeypatch.setattr(os, "replace", replace)
    Path("out").mkdir()
    with outputs.new_folder(Path("out")) as draft:
        (draft / "file").touch()
    assert Path("out/file").exists()


def test_the_store_recovers_from_a_crash_without_shortening_its_mapped_rows():
    store, rows = FeatureStore(Path(), "vector", (2,), "<f4"), Path("vector.rows")
    keys = [bytes([number]) * 16 for number in (1, 2)]
    store.add(keys[:1], np.array([[1, 2]]))
    with rows.open("ab") as file:
        file.write(b"left by a crash before its keys")
    size = rows.stat().st_size
    store.add(keys[1:], np.array([[3, 4]]))
    assert store.rows(keys)[:].tolist() == [[1, 2], [3, 4]] and rows.stat().st_size == size


def test_a_photo_on_another_drive_is_written_with_its_whole_path(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/photos", "C:/tables"))
    assert relative_to(Path("tables"))(Path("photos/1.jpg")) == Path("photos/1.jpg").resolve().as_posix()


def test_a_name_that_no_file_may_have_does_not_exist(monkeypatch):
    def stat(path):
        raise OSError(errno.EINVAL, "The filename, directory name, or volume label syntax is incorrect")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", stat)
        assert not exists(Path("what?.csv"))
