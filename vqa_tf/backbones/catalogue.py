"""The built-in backbones and their pretrained weights. This module does not import TensorFlow."""

import dataclasses
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest
from vqa_tf.data.images import Preprocessing

_MAX_SIZE = 1024


@dataclass(frozen=True)
class PretrainedWeights:
    """One commit of a Hugging Face repository, so that the weights can never change under a model."""

    repository: str
    revision: str
    size: str | None = None
    """The size of the download, as the user is told it."""

    def file(self, name: str) -> Path:
        """Return the local path of one of the repository's files, downloading it if necessary."""
        import huggingface_hub  # slow to import, and most commands never need it

        huggingface_hub.logging.set_verbosity_error()
        try:
            return Path(huggingface_hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # the client lets its HTTP library's errors through
            raise UserError(
                f"Cannot download {name} from huggingface.co/{self.repository} ({type(error).__name__}); "
                "check the connection and the free disk space, then run the command again."
            ) from error

    def tensor_file(self) -> Path:
        """Return the safetensors file. Its download, if there is one, is announced when `size` is known."""
        import huggingface_hub

        name = "model.safetensors"
        if self.size and not huggingface_hub.try_to_load_from_cache(self.repository, name, revision=self.revision):
            log(f"downloading {self.repository} ({self.size}) from huggingface.co (once only)")
        path = self.file(name)
        try:
            with safetensors.safe_open(path, "numpy"):  # checks the header against the file's length
                return path
        except safetensors.SafetensorError:
            raise UserError(f"{path.resolve()} is damaged; delete it to download it again.") from None

    def tensors(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.tensor_file())


VGG16 = PretrainedWeights("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
INCEPTION = PretrainedWeights("timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c")
MOBILENET = PretrainedWeights("timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7")
SIGLIP = PretrainedWeights("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
BLIP = PretrainedWeights("Salesforce/blip-vqa-base", "787b3d35d57e49572baabd22884b3d5a05acf072", "1.5 GB")


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A description of an image network: its input, its outputs, and how to build and run it."""

    name: str
    weights: str
    """An identifier that changes whenever the weights do."""
    preprocessing: Preprocessing
    shapes: dict[str, tuple[int, ...]]
    """The shapes of one photo's `vector` and, if there is one, its `grid`."""
    runtime: str
    """`int8` or `float32` in LiteRT, or `tensorflow`: the fastest that keeps a cosine of about 0.999 to float."""
    build: Callable[[], Any]
    """Builds the float32 Keras model."""
    encode_texts: Callable[[Sequence[str]], Any] | None = None
    """Embeds texts in the same space as photos, if the backbone has a text tower."""
    version: int = 1
    """Raise this when a change to the port or to its int8 quantisation changes the features."""

    @property
    def fingerprint(self) -> str:
        """Return the hash that names this backbone's feature store, and that a model's manifest records.

        Released models and stores depend on this exact text, so it is spelt out and not taken from a `repr`.
        """
        resizing = f"Preparation(size={self.preprocessing.size}, centre_square={self.preprocessing.centre_square})"
        return digest([self.weights, resizing, self.runtime, *([self.version] if self.version > 1 else [])])

    @property
    def text_fingerprint(self) -> str:
        """Return the name of the store that holds its text tower's vectors."""
        return self.weights if self.version == 1 else digest([self.weights, self.version])


_BUILT_IN = {  # weights, preprocessing, vector size, grid side and channels, runtime, version
    "vgg16": (VGG16.revision, Preprocessing(224), 4096, 7, 512, "int8", 1),
    "inception": (INCEPTION.revision, Preprocessing(299, centre_square=True), 2048, 8, 2048, "int8", 1),
    "mobilenet": (MOBILENET.revision, Preprocessing(224), 1280, 7, 960, "float32", 1),
    "siglip": (SIGLIP.revision, Preprocessing(224), 768, 7, 768, "int8", 1),
    "thumbnail": ("none", Preprocessing(32), 192, 4, 192, "float32", 1),
}
NAMES = tuple(_BUILT_IN)


def _siglip_texts(texts: Sequence[str]) -> Any:
    return importlib.import_module("vqa_tf.backbones.siglip").encode_texts(texts)


TEXT_TOWERS = {"siglip": _siglip_texts}


def built_in_backbone(name: str) -> Backbone | None:
    """Return the backbone called `name`, or None. A size, as in `vgg16@448`, sets the input and grid resolution."""
    family, _, size = name.lower().partition("@")
    if family not in _BUILT_IN:
        return None
    weights, preprocessing, vector_size, side, channels, runtime, version = _BUILT_IN[family]
    if size:
        if family not in ("vgg16", "mobilenet") or size not in map(str, range(64, _MAX_SIZE + 1, 32)):
            raise UserError(
                f"There is no backbone {name!r}: only vgg16 and mobilenet take a size, "
                f"a multiple of 32 from 64 to {_MAX_SIZE}."
            )
        preprocessing, side = Preprocessing(int(size)), int(size) // 32

    def build() -> Any:
        return importlib.import_module(f"vqa_tf.backbones.{family}").build(preprocessing.size)

    shapes = {"vector": (vector_size,), "grid": (side, side, channels)}
    return Backbone(name.lower(), weights, preprocessing, shapes, runtime, build, TEXT_TOWERS.get(family), version)
