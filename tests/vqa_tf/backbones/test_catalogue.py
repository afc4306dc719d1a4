import copy

import pytest

from vqa_tf.backbones.catalogue import NAMES, built_in_backbone

RELEASED_FINGERPRINTS = {
    "vgg16": "db7c88e9ca9c8f3008d24947c45ff002",
    "vgg16@448": "212038eab8dc1fc3835749ed79e4ddf2",
    "inception": "f44399a46a47e343a700af2869b507de",
    "mobilenet": "fea3e1b4f19bee1d7385dc1bb147074b",
    "mobilenet@64": "895a5f579105c59134b9be70c74daff5",
    "siglip": "ac2d93072a33de16b1362e0523923d2a",
    "thumbnail": "13326c4bc8d54ab858db59eaaff35ff9",
}


@pytest.mark.parametrize("name", sorted({*RELEASED_FINGERPRINTS, *NAMES}))
def test_fingerprints_are_those_that_released_models_record(name):
    assert built_in_backbone(name).fingerprint == RELEASED_FINGERPRINTS[name]


def test_a_new_version_of_a_backbone_reuses_no_stored_features():
    first = built_in_backbone("siglip")
    second = copy.replace(first, version=2)
    assert first.text_fingerprint == "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed" != second.text_fingerprint
    assert first.fingerprint != second.fingerprint
