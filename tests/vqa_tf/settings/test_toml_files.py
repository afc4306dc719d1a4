from pathlib import Path

import pytest

from vqa_tf.errors import UserError
from vqa_tf.settings.data import FeatureSettings
from vqa_tf.settings.toml_files import read_toml


def read(text):
    Path("settings.toml").write_bytes(text.encode())
    return read_toml(Path("settings.toml"))


def test_settings_as_people_save_them():
    values = read("\ufeff[Train]\r\nBatch-Size = 32.0\r\ndropout = 0.5\r\ndata = 'data\\café.csv'\r\n")
    assert repr(values) == repr({"train": {"batch_size": 32, "dropout": 0.5, "data": "data/café.csv"}})
    assert [FeatureSettings.of({"grid": text}).grid for text in ("TRUE", "False")] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(r'data = "data\train.csv"', "'single' quotes"), ("batch-size = 1\nbatch_size = 2", "'batch_size' twice")],
)
def test_two_readings_are_named(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)
