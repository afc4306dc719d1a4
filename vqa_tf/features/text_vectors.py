"""Vectors for words and answers in a backbone's own space, computed once and stored."""

from collections.abc import Sequence

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.errors import UserError
from vqa_tf.features.backbone_features import BackboneFeatures
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.shelf import Shelf
from vqa_tf.features.source import store_folder
from vqa_tf.hashing import bytes_digest
from vqa_tf.parts import in_parts
from vqa_tf.progress import progress

_PROMPT = "a photo of {}."
_BATCH = 16


def text_backbone(photo_inputs: PhotoInputs) -> Backbone:
    match photo_inputs.sources:
        case [BackboneFeatures(backbone=backbone)] if backbone.encode_texts:
            return backbone
    raise UserError("--arch grounded needs a backbone that also reads text; use --features siglip.")


def text_vectors(backbone: Backbone, texts: Sequence[str]) -> np.ndarray:
    """Of unit length, with shape (texts, width)."""
    assert backbone.encode_texts
    shelf = Shelf(store_folder(backbone.text_fingerprint), "text", backbone.shapes["vector"], "<f4")
    prompts = [_PROMPT.format(text) for text in texts]
    keys = [bytes_digest(prompt.encode()) for prompt in prompts]
    prompt_of, missing = dict(zip(keys, prompts, strict=True)), sorted(shelf.missing(keys))
    with progress("text vectors", total=len(missing), unit="text") as bar:
        for batch in in_parts(missing, _BATCH):
            shelf.add(batch, backbone.encode_texts([prompt_of[key] for key in batch]))
            bar.update(len(batch))
    vectors = shelf.rows(keys)[:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
