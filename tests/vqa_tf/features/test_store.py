import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.photo_kinds import write_swapped
from vqa_tf.backbones.quantization import round_jointly
from vqa_tf.core.hashing import photo_key
from vqa_tf.features.backbone import BackboneFeatures
from vqa_tf.features.inputs import feature_source
from vqa_tf.features.store import FeatureStore


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "cache"))
    paths = [tmp_path / f"{index}.png" for index in range(70)]
    for index, path in enumerate(paths):
        toy.picture("red", "top", index).save(path)
    return paths


def test_an_interrupted_fill_resumes(images, monkeypatch):
    encode, sizes = BackboneFeatures.encode, []

    def interrupted(self, photos):
        sizes.append(len(photos))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return encode(self, photos)

    monkeypatch.setattr(BackboneFeatures, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        feature_source("thumbnail").stored(images)
    source = feature_source("thumbnail")
    assert np.array_equal(source.stored(images)["vector"][:], encode(source, images)["vector"])
    assert sizes == [64, 6, 6]


def test_the_store_follows_content_not_names(images):
    source = feature_source("thumbnail")
    before = source.stored(images[:1])["vector"][:]
    shutil.copy(images[0], images[1])
    toy.picture("blue", "top").save(images[0])
    assert source.unstored(images[:2], ["vector"]) == images[:1]
    assert not np.allclose(source.stored(images[:1])["vector"][:], before)
    assert feature_source("vgg16").fingerprint != feature_source("vgg16@448").fingerprint


def test_only_rows_from_unconverted_colours_are_computed_again(images, monkeypatch):
    photos, source = [images[0], write_swapped(images[0], images[1])], feature_source("thumbnail")
    stale = FeatureStore(source.folder, "vector", source.shapes["vector"], "<f4")
    stale.add([photo_key(photo) for photo in photos], np.full((2, *source.shapes["vector"]), 7))
    assert source.unstored(photos, ["vector"]) == photos[1:]
    kept, new = source.stored(photos)["vector"][:]
    assert (kept == 7).all() and new == pytest.approx(source.encode(photos[:1])["vector"][0], abs=0.02)
    monkeypatch.setattr("PIL.Image.open", None)  # a second run reads no header
    assert feature_source("thumbnail").unstored(photos, ["vector"]) == []


def test_shards_fill_one_store(images, tmp_path):
    data = toy.write_csv(tmp_path / "q.csv", [(image.name, "Why?", "so") for image in images])
    vqa_tf.store_features(data, features="thumbnail", shard="0/2")
    assert feature_source("thumbnail").unstored(images, ["vector"]) == images[1::2]
    vqa_tf.store_features(data, features="thumbnail", shard="1/2")
    assert feature_source("thumbnail").unstored(images, ["vector"]) == []


def test_damaged_rows_count_as_missing_and_can_be_replaced(tmp_path):
    keys, values = [bytes([index]) * 16 for index in range(4)], np.arange(1, 13, dtype=np.float32).reshape(4, 3)
    FeatureStore(tmp_path, "x", (3,), "<f4").add(keys, values)
    data = (tmp_path / "x.rows").read_bytes()
    (tmp_path / "x.rows").write_bytes(bytes(4) + data[4:-5])
    store = FeatureStore(tmp_path, "x", (3,), "<f4")
    assert store.missing(keys) == {keys[0], keys[3]}
    store.add([keys[3], keys[0]], values[[3, 0]])
    assert np.array_equal(store.rows(keys)[:], values)


def test_writers_do_not_mix_their_rows(tmp_path):
    keys = [index.to_bytes(16) for index in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda index: FeatureStore(tmp_path, "x", (1,), "<f4").add([keys[index]], np.array([index])), range(200)
            )
        )
    assert FeatureStore(tmp_path, "x", (1,), "<f4").rows(keys)[:].ravel().tolist() == list(range(200))


def test_joint_rounding_beats_plain_rounding_on_the_same_levels():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 8)) @ random.normal(size=(8, 150)) + 0.1 * random.normal(size=(500, 150))
    kernel = random.normal(size=(150, 20))
    scale = np.abs(kernel).max(axis=0) / 127
    joint, plain = round_jointly(kernel, inputs.T @ inputs), np.rint(kernel / scale) * scale
    assert np.allclose(joint / scale, np.rint(joint / scale))
    assert np.allclose(np.abs(joint).max(axis=0), 127 * scale)
    assert np.linalg.norm(inputs @ (joint - kernel)) < 0.5 * np.linalg.norm(inputs @ (plain - kernel))


def test_two_runs_store_a_row_once_and_outlive_an_emptied_cache(tmp_path):
    keys, values = [bytes([index]) * 16 for index in range(3)], np.float32([[1], [2], [3]])
    first, second = (FeatureStore(tmp_path / "store", "x", (1,), "<f4") for _ in range(2))
    assert first.missing(keys) == second.missing(keys) == set(keys)
    first.add(keys[:2], values[:2])
    second.add(keys, values)
    assert (tmp_path / "store/x.rows").read_bytes() == values.tobytes() == first.rows(keys)[:].tobytes()
    shutil.rmtree(tmp_path / "store")
    first.add(keys[2:], values[2:])
    assert first.missing(keys) == set(keys[:2]) and first.rows(keys[2:])[:].tolist() == [[3]]


@pytest.mark.parametrize("order", [[2, 1, 0], [1, 0, 2], [3, 2, 0, 1]])
def test_a_reader_never_gets_another_photos_row_from_a_refilled_cache(order, tmp_path):
    keys, values = [bytes([index]) * 16 for index in range(4)], np.float32([[0], [1], [2], [3]])
    reader = FeatureStore(tmp_path / "store", "x", (1,), "<f4")
    reader.add(keys[:3], values[:3])
    before = reader.rows(keys[:3])
    shutil.rmtree(tmp_path / "store")
    FeatureStore(tmp_path / "store", "x", (1,), "<f4").add([keys[index] for index in order], values[order])
    assert reader.rows(keys[:3])[:].tolist() == before[:].tolist() == [[0], [1], [2]]
