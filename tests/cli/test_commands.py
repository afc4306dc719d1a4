import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import vqa_tf
from tests import toy
from vqa_tf.cli.ask import split_arguments
from vqa_tf.cli.main import main
from vqa_tf.settings.training import TrainSettings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command here, and gives its exit status or message, its output and its errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vqa-tf", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_from_a_settings_file_to_answers(run, data):
    settings = "\n".join(
        f"{name.replace('_', '-').title()} = {json.dumps(value)}" for name, value in toy.SETTINGS.items()
    )
    Path("vqa-tf.toml").write_text(f"seed = 3\n[train]\ndata = '{data / 'train.csv'}'\narch = 2\n{settings}")
    status, folder, _ = run("train", "--arch", "1")
    manifest = json.loads(Path(folder.strip(), "manifest.json").read_text())
    assert (status, manifest["settings"]["arch"], manifest["settings"]["lstm_size"], manifest["training"]["seed"]) == (
        0,
        "1",
        16,
        3,
    )

    _, output, errors = run("ask", data / "test/test0.png", "What colour is the band?", "Where?", "--json")
    first, _ = json.loads(output)
    assert list(first) == ["question", "answer", "score", "top", "unknown_words", "image", "note"]
    assert first["answer"] == "red"
    assert folder.strip() in errors
    assert run("predict", data / "test.csv", "--out", "results.json")[0] == 0
    summary = json.loads(run("evaluate", data / "test.csv", "--results", "results.json", "--json")[1])
    assert (summary["overall"], summary["questions"]) == (100, 24)
    assert re.search(r"overall +100\.00", run("evaluate", data / "test.csv")[1])


def test_ask_takes_many_photos_and_a_file_of_questions(run, data, trained):
    Path("q.txt").write_text("Where is the band?")
    photos = [data / "test/test0.png", data / "test/test4.png", data / "test.csv"]
    status, output, errors = run(
        "ask", *photos, "What colour is the band", "--questions", "q.txt", "--model", trained()
    )
    assert status == 0 and "skipping 1 of the files" in errors
    assert [line.split("  ")[2].split()[0] for line in output.splitlines()] == ["red", "top", "green", "bottom"]
    assert run("ask", data / "train", "--questions", "q.txt", "--model", trained(), "--out", "a.csv")[1] == "a.csv\n"
    errors = run("train", data / "test.csv", "--val", "a.csv", "--features", "thumbnail", "--steps", 1)[2]
    assert errors.endswith("not accuracy\n")


@pytest.mark.parametrize(
    "mistyped", ["fotos", "b.JPG", "my photo.jpg", "gone/*.png", "Holiday Pics/2024", "Holiday Picts", "фото/лето"]
)
def test_a_mistyped_path_is_an_error_and_not_a_question(run, mistyped):
    Path("Holiday Pics").mkdir()
    assert run("ask", "Holiday Pics", mistyped, "What is this?")[0].startswith(f"{mistyped!r} does not exist")


def test_a_question_is_not_taken_for_a_path():
    questions = ["is it red/blue", "Is this like cat.jpg?", "Colour?", "这是什么", "what is at https://a.example"]
    assert split_arguments([".", *questions]) == (["."], questions)


def test_flags_overrule_rival_values_of_the_settings_file(run, data, trained):
    Path("vqa-tf.toml").write_text("features = 'none'\nmodel = 'gone'\n[train]\nepochs = 3")
    folder = run("train", data / "train.csv", "--init", trained(), "--steps", 2)[1]
    assert json.loads(Path(folder.strip(), "manifest.json").read_text())["training"]["best"]["step"] == 2
    Path("r.json").write_text('[{"question_id": 0, "answer": "red"}]')
    assert run("evaluate", data / "test.csv", "--results", "r.json")[0] == 0
    assert "gone.png does not exist" in run("check", toy.write_csv(Path("q.csv"), [("gone.png", "Why?", "so")]))[1]


def test_ask_takes_its_questions_from_the_settings_file_but_not_the_shared_out(run, trained):
    Path("vqa-tf.toml").write_text("out = 'runs/shop'\n[ask]\nquestions = 'q.txt'")
    Path("q.txt").write_text("What colour is the band?")
    toy.picture("red", "top").save("a.png")
    assert "red" in run("ask", "a.png", "--model", trained())[1]


def test_init_writes_every_default_and_keeps_an_edited_file(run, data):
    assert run("init", data / "train.csv")[0] == 0
    text = Path("vqa-tf.toml").read_text()
    values = tomllib.loads(re.sub(r"(?m)^# (\w+ = [^.])", r"\1", text))["train"]
    assert values.pop("data") == str(data / "train.csv") and "lstm_size" in values
    assert TrainSettings.of(values) == TrainSettings()
    Path("vqa-tf.toml").write_text("seed = 1")
    assert "already exists" in run("init")[0]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("", ["train", "gone.csv"], "Cannot read gone.csv"),
        ("", ["train", "q.csv", "--dropout", "1.5"], "--dropout must be less than 1, not 1.5."),
        ("", ["train", "q.csv", "--arch", "9"], "--arch must be '1', '2', 'mlp'"),
        ("", ["train", "q.csv", "--recipe", "theses"], "no recipe 'theses'"),
        ("", ["evaluate", "q.csv", "--model", "."], "not a finished"),
        ("", ["check", "q.csv"], "Problems in q.csv: 1"),
        ("[train]\nepoch = 3", ["train", "q.csv"], "did you mean 'epochs'"),
        ("data = q.csv", ["train"], "vqa-tf.toml is not valid TOML"),
    ],
)
def test_a_mistake_is_one_sentence(run, settings, arguments, message):
    Path("vqa-tf.toml").write_text(settings)
    toy.write_csv(Path("q.csv"), [("gone.png", "Why?", "so")])
    status = run(*arguments)[0]
    assert message in status and "\n" not in status


def test_ctrl_c_is_one_sentence(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("vqa_tf.data_prep.download.download", interrupt)
    assert run("download", "glove") == (130, "", "\nStopped; run the same command again to go on.\n")


def test_light_commands_do_not_import_tensorflow(data):
    Path("r.json").write_text('[{"question_id": 0, "answer": "red"}]')
    for arguments in (["--help"], ["check", data / "test.csv"], ["evaluate", data / "test.csv", "--results", "r.json"]):
        command = [sys.executable, "-X", "importtime", "-m", "vqa_tf.cli", *arguments]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert "vqa_tf.cli.main" in imported and "tensorflow" not in imported


@pytest.mark.parametrize("name", ["model", "on-attributes", "fusion"])
def test_once_converted_any_model_folder_answers_quietly_and_without_tensorflow(name):
    arguments = [ROOT / "tests/stored/red-top.png", "Where is the band?", ROOT / "tests/stored" / name]
    (reply,) = vqa_tf.ask(*arguments)
    command = [sys.executable, "-X", "importtime", "-m", "vqa_tf.cli", "ask", *arguments[:2], "--model", arguments[2]]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"{reply}\n" and "tensorflow" not in result.stderr
    assert all(line.startswith("import time:") for line in result.stderr.splitlines())


def test_the_wheel_lists_every_package_and_every_public_name_resolves():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    inits = [
        file
        for top in ("vqa_tf", "cli", "data_prep", "exports", "recipes")
        for file in (ROOT / top).rglob("__init__.py")
    ]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in inits} | {
        "ready",
        "exports.serving_files",
        "exports.web.module",
        "exports.web.page",
    }  # these hold data
    assert {name if name.startswith("vqa_tf") else f"vqa_tf.{name}" for name in found} == set(listed)
    assert all(callable(getattr(vqa_tf, name)) for name in vqa_tf.__all__)
