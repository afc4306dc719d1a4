import inspect
import typing
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from vqa_tf.core.errors import UserError
from vqa_tf.settings import answering, data, options, training
from vqa_tf.settings.base import value_type
from vqa_tf.settings.data import FeatureSettings
from vqa_tf.settings.toml_files import read_toml
from vqa_tf.settings.training import TrainSettings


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


def test_values_as_people_type_them():
    settings = TrainSettings.of(
        {"arch": 2, "optimizer": " AdamW", "epochs": np.int64(3), "column": "a=b", "val": "~/v"}
    )
    assert (settings.arch, settings.optimizer, settings.epochs, settings.column) == ("2", "adamw", 3, ("a=b",))
    assert settings.val == Path.home() / "v"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epochs": 2.5}, "--epochs must be a valid integer, not 2.5."),
        ({"epochs": True}, "--epochs must be a number, not True."),
        ({"batch_size": 0}, "--batch-size must be greater than or equal to 1, not 0."),
        ({"learning_rate": float("nan")}, "--learning-rate must be a finite number, not nan."),
        ({"fit_routes": "maybe"}, "--fit-routes must be a valid boolean, not 'maybe'."),
        ({"val": ["a", "b"]}, "--val must be text, not ['a', 'b']."),
        ({"epoch": 1}, "There is no setting 'epoch'; did you mean 'epochs'?"),
    ],
)
def test_a_wrong_value_is_one_sentence(values, message):
    with pytest.raises(UserError) as refusal:
        TrainSettings.of(values)
    assert str(refusal.value) == message


@pytest.mark.parametrize("name", [name for name in vars(options) if name.endswith("Options")])
def test_the_typed_options_match_the_settings(name):
    classes = vars(answering) | vars(data) | vars(training)
    fields, hints = (
        classes[name.replace("Options", "Settings")].model_fields,
        typing.get_type_hints(vars(options)[name]),
    )
    assert hints.keys() == fields.keys()
    for key, field in fields.items():
        assert all(repr(choice) in repr(hints[key]) for choice in value_type(field.annotation).choices), key


def test_every_public_function_has_typed_options():
    functions = [function for name in vqa_tf.__all__ if inspect.isfunction(function := getattr(vqa_tf, name))]
    parameters = [parameter for function in functions for parameter in inspect.signature(function).parameters.values()]
    keywords = [parameter.annotation for parameter in parameters if parameter.kind is parameter.VAR_KEYWORD]
    assert keywords and all(typing.get_origin(annotation) is typing.Unpack for annotation in keywords)
