"""Whatever befalls a run, it resumes or ends in one sentence."""

import errno
import os
import signal
from pathlib import Path

import pytest

from tests.vqa_tf.training.processes import run, started
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import HISTORY
from vqa_tf.core.weights import WEIGHTS, read_arrays, write_arrays
from vqa_tf.training import checkpoint, loop
from vqa_tf.training.runs import CHECKPOINT


def results(folder):
    return [Path(folder, name).read_bytes() for name in (WEIGHTS, HISTORY)]


@pytest.fixture
def job(jobs):
    """The quickest to start; all share the loop and the handling of the folder."""
    return jobs["train_attributes"] | {"out": "out"}


def stop_with(number, job, monkeypatch):
    learning_rate = loop.learning_rate

    def rate(settings, step, steps):
        if step == 4:
            signal.raise_signal(number)
        return learning_rate(settings, step, steps)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "learning_rate", rate)
        run(job)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


def test_runs_killed_twice_end_as_unbroken_ones(jobs, capsys, tensorflow_text):
    for step, meanwhile in ((6, ["train"]), (12, ["pretrain_ae", "train_attributes"])):
        with started([job | {"killed_at": step} for job in jobs.values()], ".") as result:
            for name in meanwhile:
                run(jobs[name] | {"out": f"unbroken-{name}"})
            assert result()[0] == -signal.SIGKILL
    for name, job in jobs.items():
        run(job)
        assert f"resuming from {name} at step 1" in capsys.readouterr().err
        assert results(name) == results(f"unbroken-{name}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_in_hand(number, job, monkeypatch, capsys):
    stop_with(number, job, monkeypatch)
    run(job)
    assert "resuming from out at step 5" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda data: data[:-5000] + b"spoilt" + data[-4994:]])
def test_a_damaged_checkpoint_is_not_trusted(damage, job, monkeypatch, capsys):
    stop_with(signal.SIGINT, job, monkeypatch)
    path = Path("out", CHECKPOINT)
    path.write_bytes(damage(path.read_bytes()))
    run(job)
    assert "is damaged; starting again" in capsys.readouterr().err


def test_a_sound_checkpoint_of_another_version_is_kept(job, monkeypatch):
    stop_with(signal.SIGINT, job, monkeypatch)
    path = Path("out", CHECKPOINT)
    write_arrays(path, {str(index): array for index, array in enumerate(read_arrays(path).values())})
    with pytest.raises(UserError, match="another version"):
        run(job)
    assert "0" in read_arrays(path)


def test_failed_writes_are_one_sentence(job, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"Cannot write to out \(No space left"):
        patch.setattr(checkpoint, "write_arrays", full)
        run(job)
    Path("out/tensorboard").rename("curves")
    Path("out/tensorboard").touch()
    with pytest.raises(UserError, match=r"Cannot write to out \(TensorBoard"):
        run(job)
    with pytest.raises(UserError, match="Cannot write to out/tensorboard/below"):
        run(job | {"out": "out/tensorboard/below"})
