import errno
import gzip
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest

import vqa_tf
from vqa_tf.core import files, outputs
from vqa_tf.core.conversion import cached_tflite
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import read_manifest
from vqa_tf.core.outputs import wrap_disk_errors
from vqa_tf.data.images import photo_problem
from vqa_tf.data.reading import read_questions
from vqa_tf.features.inputs import feature_source
from vqa_tf.text.corpus import corpus_files
from vqa_tf.text.word_vectors import read_vectors

STORED = Path(__file__).parents[2] / "stored"
KILLED_WHILE_WRITING = """
import os, pathlib, vqa_tf.core.outputs
with vqa_tf.core.outputs.atomic(pathlib.Path("out/a.txt")) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""


def test_what_a_killed_run_leaves_neither_grows_nor_blocks():
    for _ in range(2):
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING])
        assert len(list(Path("out").iterdir())) == 1 and not Path("out/a.txt").exists()
    with outputs.new_folder(Path("out")) as draft:
        (draft / "b.txt").touch()
    assert list(Path().rglob("*")) == [Path("out"), Path("out/b.txt")]


def test_of_two_runs_on_one_folder_the_later_is_told():
    with pytest.raises(UserError, match="out already holds"), outputs.new_folder(Path("out")) as slow:
        (slow / "a").write_text("slow")
        with outputs.new_folder(Path("out")) as quick:
            (quick / "a").write_text("quick")
        assert (slow / "a").exists()
    assert Path("out/a").read_text() == "quick" and list(Path().iterdir()) == [Path("out")]


def test_two_runs_never_mix_their_files(monkeypatch):
    link = os.link

    def after_the_other_run(*paths):
        Path("train").write_text("theirs")
        link(*paths)

    monkeypatch.setattr(os, "link", after_the_other_run)
    with pytest.raises(UserError, match="train already exists"):
        outputs.write_files({Path("train"): "ours", Path("test"): "ours"})
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("train", "theirs")]


def fill_the_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_names_the_file_and_writes_none(monkeypatch):
    write = Path.write_bytes
    monkeypatch.setattr(
        Path, "write_bytes", lambda path, data: (fill_the_disk if path.name == "b" else write)(path, data)
    )
    with pytest.raises(OSError) as fault:
        outputs.write_files({Path("a"): "1", Path("b"): "2"})
    assert fault.value.filename == "b" and list(Path().iterdir()) == []


def test_a_full_disk_is_one_fault_from_tensorflow_and_from_copying_too():
    from vqa_tf.core.graphs import disk_errors_as_os_errors
    from vqa_tf.core.tensorflow_setup import tf

    with pytest.raises(OSError, match=r"^\[Errno 28\] No space left on device: 'out'$"), wrap_disk_errors(Path("out")):
        shutil.copytree(STORED / "model", "out", copy_function=fill_the_disk)
    with pytest.raises(OSError, match="No space"), disk_errors_as_os_errors():
        raise tf.errors.ResourceExhaustedError(None, None, "variables/part-0; No space left on device [Op:SaveV2]")


def test_an_output_that_cannot_be_written_is_named_before_the_work():
    Path("file").touch()
    for run in (
        lambda out: vqa_tf.predict("gone.csv", out=out),
        lambda out: vqa_tf.split("gone.csv", out),
        lambda out: vqa_tf.make_vocabulary("gone.csv", out),
        lambda out: vqa_tf.make_pairs("gone", out),
        lambda out: vqa_tf.export("gone", format="tflite", out=out),
    ):
        with pytest.raises(NotADirectoryError, match="file/out"):
            run("file/out")


def test_a_damaged_conversion_is_replaced(monkeypatch):
    monkeypatch.setenv("VQA_TF_CACHE", "cache")
    cached_tflite("key", "it", lambda: b"first").write_bytes(b"fir")
    file = cached_tflite("key", "it", lambda: b"second")
    assert file.read_bytes() == b"second" and list(file.parent.iterdir()) == [file]


def test_one_changed_bit_of_the_weights_is_noticed():
    from vqa_tf.core.weights import read_arrays, write_arrays

    file, kernel = Path("weights"), np.arange(6.0).reshape(2, 3).T
    write_arrays(file, {"kernel": kernel})
    assert np.array_equal(read_arrays(file)["kernel"], kernel)
    file.write_bytes(file.read_bytes()[:-1] + bytes([file.read_bytes()[-1] ^ 1]))
    with pytest.raises(UserError, match="damaged"):
        read_arrays(file)


def test_small_files_that_expand_hugely_are_refused(monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_ALLOWED_BYTES", 10**6)
    zeros = bytes(5 * 10**6)
    Path("q.csv.gz").write_bytes(gzip.compress(zeros))
    Path("v.bin").write_bytes(b"900000000 3\ndog " + zeros[:12])
    with h5py.File("v.h5", "w") as file:
        file.create_dataset("names", (10**8,), "S20", chunks=True)
    for name in ("q.xlsx", "v.npz", Path(shutil.copytree(STORED / "bundle", "bundle"), "trained_on.npz")):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("rows.npy", zeros)
    for read in (
        lambda: read_questions(Path("q.csv.gz")),
        lambda: read_questions(Path("q.xlsx")),
        lambda: read_vectors(Path("v.bin"), ["dog"]),
        lambda: feature_source("v.npz"),
        lambda: feature_source("v.h5"),
        lambda: vqa_tf.load_model("bundle"),
    ):
        with pytest.raises(UserError, match="expands to over 200 times"):
            read()


@pytest.mark.parametrize(
    "use",
    [outputs.check_writable, read_manifest, lambda path: corpus_files([path]), lambda path: vqa_tf.trust(str(path))],
)
def test_a_path_that_cannot_be_looked_at_is_not_called_absent(use):
    """A name that is too long stands in for a folder without permission, which root could still read."""
    with pytest.raises(OSError, match="too long"):
        use(Path("x" * 300, "model"))


def test_files_past_their_limits_are_refused_unread(monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(UserError, match="more than 2,000,000,000 bytes"):
        read_questions(Path("huge.csv"))
    os.mkfifo("pipe.jpg")
    assert all("at most 1,000,000,000 bytes" in photo_problem(Path(name)) for name in ("huge.csv", "pipe.jpg"))
    book = openpyxl.Workbook()
    book.active["XFD1"] = book.active["XFD2"] = "far"
    monkeypatch.setattr("vqa_tf.data.workbooks.MAX_CELLS", 20_000)
    book.save("far.xlsx")
    with pytest.raises(UserError, match="100,000,000 cells"):
        read_questions(Path("far.xlsx"))
    Path("deep.json").write_text("[" * 100_000)
    with pytest.raises(UserError, match="nested too deeply"):
        read_questions(Path("deep.json"))
