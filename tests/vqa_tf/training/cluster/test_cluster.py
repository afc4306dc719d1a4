import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests import toy
from tests.vqa_tf.training.processes import as_cluster, free_addresses, run, started
from vqa_tf.core.errors import UserError
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.features.inputs import feature_source
from vqa_tf.layers.dropout import Dropout
from vqa_tf.training import loop
from vqa_tf.training.cluster import multi_worker
from vqa_tf.training.cluster.multi_worker import ClusterConfig, read_cluster_config


def largest_difference(folder, other):
    ours, theirs = read_arrays(folder / WEIGHTS), read_arrays(other / WEIGHTS)
    return max(np.abs(ours[name] - theirs[name]).max() for name in ours)


@pytest.mark.usefixtures("tensorflow_text")
def test_workers_and_devices_train_as_one_does_and_resume_after_a_kill(jobs, tmp_path):
    """One story, because starting TensorFlow is most of its cost. Odd batches make unequal shards."""
    train, text = (jobs[name] | {"dropout": 0} for name in ("train", "pretrain_ae"))
    # Three devices for two sentences, of which one is hidden: a shard is empty, and another has no words.
    photos = {"pairs": text["corpus"].with_name("pairs.jsonl"), "features": "thumbnail", "batch_size": 2}
    multimodal = text | photos | {"init": tmp_path / "pretrain_ae", "out": "multimodal"}
    broken = jobs["train_attributes"] | {"out": "broken"}
    run(text)
    with started([multimodal], "local", devices=3) as local:
        chief, other = as_cluster(
            [[text, train, broken], [text, train | {"seed": 1}, broken | {"killed_at": 9}]], tmp_path
        )
        run(train), run(multimodal)
        assert "on 3 CPUs" in local()[2]
    assert largest_difference(Path("local/multimodal"), Path("multimodal")) < 1e-5
    assert largest_difference(Path("0/pretrain_ae"), Path("pretrain_ae")) < 1e-5
    assert chief[1][:2] == other[1][:2] and "perplexity" in other[1][0] and "different data or settings" in other[1][1]
    assert (chief[0], other[0]) == (0, -signal.SIGKILL) and chief[1][2].startswith("Another worker has stopped")

    chief, other = as_cluster([[text, train, broken, broken | {"out": "unbroken"}]] * 2, tmp_path)
    assert chief[:2] == other[:2] and chief[0] == 0
    assert "pretrain_ae is already finished" in other[2] and "resuming from the chief" in other[2]
    assert largest_difference(Path("0/train"), Path("train")) < 1e-5
    assert largest_difference(Path("0/broken"), Path("0/unbroken")) == 0
    assert not list(Path("1").iterdir())


def test_each_worker_has_its_own_dropout_masks():
    def mask(worker):
        model = keras.Sequential([keras.Input((64,)), Dropout(0.5, seed=1)])
        loop._vary_dropout(model, worker)
        return model(np.ones((1, 64)), training=True).numpy().tobytes()

    assert mask(0) == mask(0) and len({mask(0), mask(1), mask(2)}) == 3


def config(cluster, kind="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{'cluster': 1}", "not valid JSON"),
        ("[]", 'needs a "cluster"'),
        ('{"cluster": {"worker": ["a:1", "b:1"]}}', 'and a "task"'),
        (config({"worker": ["a:1", "b:1"]}, index=2), "worker 2, which its cluster does not list"),
        (config({"worker": ["a:1", "b:1"]}, "chief"), "chief 0, which"),
        (config({"worker": ["a:1"], "ps": ["b:1"]}), 'type "ps"'),
        (config({"worker": "a:1"}), "lists of addresses"),
        (config({"chief": ["a:1", "b:1"]}, "chief"), "more than one chief"),
        (config({"worker": ["a:1", "b"]}), "'b', which is not HOST:PORT"),
        (config({"worker": ["a:1", "b:70000"]}), "not HOST:PORT"),
        (config({"worker": ["a:1", "a:1"]}), "a:1 twice"),
    ],
)
def test_a_bad_tf_config_is_named(text, fault, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(UserError, match=f"^TF_CONFIG .*{fault}"):
        read_cluster_config()


def test_the_chief_comes_first_and_a_cluster_of_one_is_none(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config({"worker": ["b:1", "c:1"], "chief": ["a:1"]}, index=1))
    assert read_cluster_config() == ClusterConfig(["a:1", "b:1", "c:1"], 2)
    for text in ("", "{}", config({"worker": ["a:1"]})):
        monkeypatch.setenv("TF_CONFIG", text)
        assert read_cluster_config() is None


def test_a_missing_worker_and_a_busy_port_are_named(monkeypatch):
    monkeypatch.setattr(multi_worker, "_TIMEOUT_SECONDS", 1)
    addresses = free_addresses(3)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(multi_worker.wait_for_workers, ClusterConfig(addresses, 1))
        with pytest.raises(UserError, match=f"Gave up waiting for .*{addresses[2]};"):
            multi_worker.wait_for_workers(ClusterConfig(addresses, 0))
        assert isinstance(other.exception(), UserError)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="Cannot listen at"):
        multi_worker.wait_for_workers(ClusterConfig([f"127.0.0.1:{taken.getsockname()[1]}", addresses[1]], 0))


def test_processes_fill_one_store_at_once(tmp_path):
    images = [tmp_path / f"{index}.png" for index in range(300)]
    for index, image in enumerate(images):
        toy.picture("red", "top", 5000 + index).save(image)
    data = toy.write_csv(tmp_path / "q.csv", [(image.name, "Why?", "so") for image in images])
    source = feature_source("thumbnail")
    expected = source.encode(images)["vector"]
    command = [sys.executable, "-m", "vqa_tf.cli", "features", data, "--features", "thumbnail", "--shard"]
    processes = [subprocess.Popen([*command, f"{index}/3"]) for index in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert source.unstored(images, ["vector"]) == []
    assert np.array_equal(source.stored(images)["vector"][:], expected)
