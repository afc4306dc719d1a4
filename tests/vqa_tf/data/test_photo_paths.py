from pathlib import Path

import pytest

from tests.vqa_tf.data.helpers import load, rows, touch
from vqa_tf.data.photo_paths import photo_locator


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("image7", "image7.png"),
        ("sub/My Cat", "sub/my cat.JPG"),
        ("v1.2", "v1.2.png"),
        ("9", "COCO_val2014_000000000009.jpg"),
        ("42.0", "000000000042.jpg"),
        ("COCO_train2014_000000000042.jpg", "000000000042.jpg"),
        ("sub", "sub.png"),
        ("/home/ann/work/sub/image7.png", "sub/image7.png"),
        ("../input/set/image7", "image7.png"),
        ("D:\\work\\image7.png", "image7.png"),
        ("/data/upload/3/0a1b2c3d-image7.png", "image7.png"),
        ("/data/local-files/?d=set/sub/my%20cat.JPG", "sub/my cat.JPG"),
        ("s3://bucket/sub/image7.png?signature=a/b", "sub/image7.png"),
    ],
)
def test_a_photo_is_found_without_its_ending_or_its_folders(written, found):
    touch(*(f"p/{name}" for name in ("image7.png", "image7.txt", "sub/image7.png", "sub.png", found)))
    assert photo_locator(Path("q.csv"), Path("p"))(written) == Path("p", found)


def test_a_namesake_does_not_replace_a_photo_that_is_missing_from_its_folder():
    touch("1.jpg", "cats/2.jpg", "9.jpg")
    locate = photo_locator(Path("q.csv"), None)
    for written in ("cats/1.jpg", "COCO_val2014_000000000009.jpg", "1.png"):
        assert locate(written) == Path(written)


def test_a_path_that_was_written_beside_the_file_wins_over_a_namesake():
    touch("photos/1.jpg", "x/y/1.jpg")
    assert rows("out/q.csv", "image,question\n../photos/1.jpg,Why?", images="x/y")[0][1] == "out/../photos/1.jpg"


def test_names_that_could_be_confused_are_bad_rows():
    touch("a.jpg", "a.png", "1.jpg")
    file = load("q.csv", "image,question\na,Why?\n/x/train/1.jpg,Why?\n/y/train/1.jpg,Why?\n/x/test/1.jpg,Why?")
    assert len(file.examples) == 2
    assert "row 2: its photo 'a' may be 'a.jpg' or 'a.png'" in file.problems[0]
    assert "row 5: both '/x/train/1.jpg' and '/x/test/1.jpg'" in file.problems[1]
