"""The built-in backbones. Reading this table does not import TensorFlow."""

import dataclasses
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from vqa_tf.backbones import published
from vqa_tf.errors import UserError
from vqa_tf.hashing import digest
from vqa_tf.images.preparation import Preparation

_LARGEST_SIZE = 1024


@dataclasses.dataclass(frozen=True)
class Backbone:
    name: str
    weights: str
    """Changes whenever the weights do."""
    preparation: Preparation
    shapes: dict[str, tuple[int, ...]]
    """One photo's `vector` and, if there is one, its `grid`."""
    runtime: str
    """`int8` or `float32` in LiteRT, or `tensorflow`: the fastest that keeps a cosine of about 0.999 to float."""
    build: Callable[[], Any]
    """Makes the float Keras model."""
    encode_texts: Callable[[Sequence[str]], Any] | None = None
    """Its text tower, if it has one that shares the photos' space."""
    version: int = 1
    """Raise this when a change to the port or to its int8 quantisation changes the features."""

    @property
    def fingerprint(self) -> str:
        """Return the hash that names this backbone's feature store, and that a model's manifest records.

        Released models and stores depend on this exact text, so it is spelt out and not taken from a `repr`.
        """
        resizing = f"Preparation(size={self.preparation.size}, centre_square={self.preparation.centre_square})"
        return digest([self.weights, resizing, self.runtime, *([self.version] if self.version > 1 else [])])

    @property
    def text_fingerprint(self) -> str:
        """Return the name of the store that holds its text tower's vectors."""
        return self.weights if self.version == 1 else digest([self.weights, self.version])


_BUILT_IN = {  # weights, preparation, vector size, grid side and channels, runtime, version
    "vgg16": (published.VGG16.revision, Preparation(224), 4096, 7, 512, "int8", 1),
    "inception": (published.INCEPTION.revision, Preparation(299, centre_square=True), 2048, 8, 2048, "int8", 1),
    "mobilenet": (published.MOBILENET.revision, Preparation(224), 1280, 7, 960, "float32", 1),
    "siglip": (published.SIGLIP.revision, Preparation(224), 768, 7, 768, "int8", 1),
    "thumbnail": ("none", Preparation(32), 192, 4, 192, "float32", 1),
}
NAMES = tuple(_BUILT_IN)


def _siglip_texts(texts: Sequence[str]) -> Any:
    return importlib.import_module("vqa_tf.backbones.siglip_text").encode_texts(texts)


TEXT_TOWERS = {"siglip": _siglip_texts}


def built_in_backbone(name: str) -> Backbone | None:
    """The backbone called `name`, or None. `vgg16@448` takes larger photos and gives a finer grid."""
    family, _, size = name.lower().partition("@")
    if family not in _BUILT_IN:
        return None
    weights, preparation, vector_size, side, channels, runtime, version = _BUILT_IN[family]
    if size:
        if family not in ("vgg16", "mobilenet") or size not in map(str, range(64, _LARGEST_SIZE + 1, 32)):
            raise UserError(
                f"There is no backbone {name!r}: only vgg16 and mobilenet take a size, "
                f"a multiple of 32 from 64 to {_LARGEST_SIZE}."
            )
        preparation, side = Preparation(int(size)), int(size) // 32

    def build() -> Any:
        return importlib.import_module(f"vqa_tf.backbones.{family}").build(preparation.size)

    shapes = {"vector": (vector_size,), "grid": (side, side, channels)}
    return Backbone(name.lower(), weights, preparation, shapes, runtime, build, TEXT_TOWERS.get(family), version)
