import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.features.inputs import feature_source

NAMES = ["COCO_val2014_000000000042.jpg", "COCO_val2014_000000000007.jpg"]
VECTORS = np.arange(6, dtype=np.float32).reshape(2, 3)


def write_hdf5(arrays):
    with h5py.File("v.h5", "w") as file:
        file.update(arrays)


def write_matlab(name, text):
    scipy.io.savemat("v.mat", {"feats": VECTORS[::-1].T})
    Path(name).write_text(text)


@pytest.mark.parametrize(
    "write",
    [
        lambda: np.savez("v.npz", names=NAMES, features=VECTORS),
        lambda: np.savez("v.npz", **{f"val2014/{name}": vector for name, vector in zip(NAMES, VECTORS, strict=True)}),
        lambda: np.savez("v.npz", **{"Image IDs": [[42.0], [7.0]], "features": VECTORS}),
        lambda: np.savez("v.npz", names=[f"\ufeffD:\\Val2014\\{name.upper()} " for name in NAMES], features=VECTORS),
        lambda: write_matlab("coco_vgg_IDMap.txt", "\ufeffOur photos\r\nid;column\r\n\r\n7.0;0.0\r\n42.0;1.0\r\n"),
        lambda: write_hdf5({"ids": [42, 7], "features": VECTORS}),
        lambda: write_hdf5(dict(zip(NAMES, VECTORS, strict=True))),
        lambda: write_matlab("coco_vgg_IDMap.txt", "7 0\n42 1\n"),
        lambda: write_matlab(
            "dataset.json", json.dumps({"images": [{"filename": NAMES[1 - i], "imgid": i} for i in (0, 1)]})
        ),
    ],
)
def test_precomputed_vectors_are_matched_to_photos_that_need_not_exist(write):
    write()
    source = feature_source(str(next(Path().glob("v.*"))))
    images = [Path("val2014", name) for name in NAMES]
    assert np.array_equal(source.stored(images[::-1])["vector"][:], VECTORS[::-1])
    assert list(source.problems([*images, Path("other.jpg")])) == [Path("other.jpg")]


@pytest.mark.parametrize("order", "CF")
def test_a_large_matrix_is_not_read_whole_but_its_damage_is_found(order):
    matrix = np.random.default_rng(0).random((100, 50_000)).astype(np.float32, order)
    np.savez("v.npz", names=[f"{row}.jpg" for row in range(100)], features=matrix)
    tracemalloc.start()
    vectors = feature_source("v.npz").encode([Path("99.jpg"), Path("3.jpg")])["vector"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(vectors, matrix[[99, 3]]) and peak < matrix.nbytes / 2
    Path("bad.npz").write_bytes(Path("v.npz").read_bytes().replace(matrix[50, 7].tobytes(), b"oops"))
    with pytest.raises(UserError, match="fails its checksum"):
        feature_source("bad.npz")


def test_two_photos_never_share_a_vector_by_their_name():
    np.savez("v.npz", names=["1.jpg", "2.jpg"], features=VECTORS)
    assert "both" in feature_source("v.npz").problems([Path("cats/1.jpg"), Path("dogs/1.jpg")])[Path("dogs/1.jpg")]


@pytest.mark.parametrize("kind", ["precomputed", "hub", "early fusion"])
def test_a_model_learns_from(kind, data, outside_features):
    features = "+".join(outside_features.values()) if kind == "early fusion" else outside_features[kind]
    model = vqa_tf.train(data / "train.csv", **toy.SETTINGS | {"features": features})
    assert vqa_tf.evaluate(data / "test.csv", model)["overall"] == 100


def test_unknown_features_list_the_choices():
    with pytest.raises(UserError, match="vgg16, inception"):
        feature_source("vgg19")


def test_a_vector_named_with_its_folder_serves_no_other_folder():
    np.savez("v.npz", names=["/old/train/1.jpg", "./train/2.jpg"], features=VECTORS)
    images = [Path("new/train/1.jpg"), Path("train/2.jpg"), Path("test/1.jpg")]
    assert list(feature_source("v.npz").problems(images[::-1])) == [Path("test/1.jpg")]


def test_accents_match_however_they_are_stored_and_exact_case_wins():
    np.savez("v.npz", names=["cafe\u0301.jpg", "a.jpg", "A.jpg"], features=np.arange(3.0)[:, None])
    images = [Path("café.jpg"), Path("A.jpg"), Path("a.jpg")]
    assert feature_source("v.npz").encode(images)["vector"].ravel().tolist() == [0, 2, 1]


def test_pickled_names_are_refused_with_the_cure():
    np.savez("v.npz", names=np.array(NAMES, object), features=VECTORS)
    with pytest.raises(UserError, match=r"astype\(str\)"):
        feature_source("v.npz")
