"""Each ported backbone, with its real weights, against values from the PyTorch original."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.photo_kinds import encoded
from vqa_tf.backbones.catalogue import NAMES, SIGLIP, built_in_backbone
from vqa_tf.backbones.siglip import piece_ids
from vqa_tf.data.images import generated_picture
from vqa_tf.features.backbone import BackboneFeatures
from vqa_tf.text.word_lists import general_list

# The `sketch` of what timm and transformers give for PICTURE and TEXT, through benchmarks/ports_peer.py.
KNOWN = json.loads(Path(__file__).with_name("backbones.json").read_text())
PICTURE, TEXT = generated_picture(77, 320), "A photo of a zebra."


def sketch(vector):
    """Random projections of the unit vector. Two sketches differ by about the distance between their vectors."""
    vector = np.ravel(vector).astype(np.float64)
    return np.random.default_rng(0).normal(size=(16, vector.size)) @ (vector / np.linalg.norm(vector))


def distance(first, second):
    return np.sqrt(np.mean(np.square(np.subtract(first, second))))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "thumbnail"])
def test_a_port_matches_its_original_in_float_and_as_it_runs(name):
    backbone = built_in_backbone(name)
    exact = backbone.build()(backbone.preprocessing(PICTURE)[None])
    assert distance(sketch(exact["vector"]), KNOWN[name]) < 0.001
    features = BackboneFeatures(backbone).encode([encoded(PICTURE, "PNG")])
    assert {part: rows.shape[1:] for part, rows in features.items()} == backbone.shapes
    assert distance(sketch(features["vector"]), KNOWN[name]) < 0.1  # a cosine of 0.995
    assert distance(sketch(features["grid"]), sketch(exact["grid"])) < 0.2


def test_the_text_tower_reads_the_pieces_that_its_stored_vectors_came_from(tensorflow_text):
    texts = [*general_list("things"), "mmm", "lllll", "wwwwwww", "café 猫 \N{PILE OF POO}", "\x02", "", "long " * 70]
    original = tensorflow_text.SentencepieceTokenizer(SIGLIP.file("spiece.model").read_bytes())
    expected = original.tokenize(texts).to_tensor(1, shape=(None, 63))
    np.testing.assert_array_equal(piece_ids(texts), np.pad(expected, ((0, 0), (0, 1)), constant_values=1))


def test_the_text_tower_matches_its_original():
    assert distance(sketch(built_in_backbone("siglip").encode_texts([TEXT])), KNOWN["siglip text"]) < 0.001
