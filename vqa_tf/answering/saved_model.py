"""Answering with an exported SavedModel, after checking that its graph cannot reach outside its folder."""

import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from vqa_tf.answering.exports import FROM_FEATURES, FROM_PHOTO, ExportAnswerer
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import damaged
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.data.images import Photo, is_converted, open_photo, photo_bytes

# Every SavedModel has two functions with these, for loaders other than Python's.
_CHECKPOINT_OPS = {"MergeV2Checkpoints", "RestoreV2", "SaveV2", "ShardedFilename"}
_CHECKPOINT_FUNCTION = re.compile(r"__inference__traced_(save|restore)_\d+")


class SavedModelExport(ExportAnswerer):
    """A SavedModel that is used in place of a model."""

    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        super().__init__(folder, precomputed)
        check_graph_ops(self.folder)
        try:
            self._loaded = tf.saved_model.load(str(self.folder))
        except Exception as error:  # TensorFlow and protobuf raise many kinds
            raise UserError(f"{folder} is damaged ({type(error).__name__}); export it again.") from error

    def call(self, signature: str, questions: Sequence[str], **inputs: object) -> dict[str, np.ndarray]:
        """Run a signature and return its outputs as any client would get them."""
        texts = [unicodedata.normalize("NFC", question).encode(errors="replace") for question in questions]
        tensors = {name: tf.constant(value) for name, value in (inputs | {"question": texts}).items()}
        return {name: value.numpy() for name, value in self._loaded.signatures[signature](**tensors).items()}

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        files = {photo: _as_srgb(photo) if self.needs_pixels else b"" for photo in set(photos)}
        vectors = self.vectors(photos)
        outputs = self.call(FROM_PHOTO, questions, image_bytes=[files[photo] for photo in photos], **vectors)
        if self.needs_pixels and not outputs["ok"].all():
            # Pillow names what is wrong with a bad photo, and reads HEIC and TIFF, which the graph cannot.
            files |= {photo: _as_png(photo) for photo, ok in zip(photos, outputs["ok"], strict=True) if not ok}
            outputs = self.call(FROM_PHOTO, questions, image_bytes=[files[photo] for photo in photos], **vectors)
        return outputs["all_scores"]

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {name: tuple(shape) for name, shape in self.manifest["features"].items()}

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        return self.call(FROM_FEATURES, questions, **features)["all_scores"]


def _as_srgb(photo: Photo) -> bytes:
    """Return a photo's file, converted if its colours are not sRGB, since the graph ignores colour profiles."""
    return _as_png(photo) if is_converted(photo) else photo_bytes(photo)


def _as_png(photo: Photo) -> bytes:
    stream = io.BytesIO()
    open_photo(photo).save(stream, "PNG", compress_level=0)
    return stream.getvalue()


def check_graph_ops(folder: Path) -> None:
    """Raise an error if a SavedModel could run an op that graph_ops.txt does not list."""
    from tensorflow.core.protobuf import saved_model_pb2  # here, so that TensorFlow is first imported silently

    try:
        (meta_graph,) = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    except (FileNotFoundError, DecodeError, ValueError) as error:
        raise damaged(folder, error) from None
    if disallowed := _disallowed_ops(meta_graph):
        raise UserError(
            f"{folder} holds {', '.join(map(repr, sorted(disallowed)[:5]))}, which could reach outside it, "
            "so it was not run; use the model folder that it was made from."
        )


def _disallowed_ops(meta_graph: tf.compat.v1.MetaGraphDef) -> set[str]:
    allowed = set(re.sub("#.*", "", Path(__file__).with_name("graph_ops.txt").read_text(encoding="utf-8")).split())
    objects, functions = meta_graph.object_graph_def, meta_graph.graph_def.library.function
    if not objects.nodes:  # then the outer graph would run, and it calls the checkpoint functions
        return {"a TensorFlow 1 graph"}
    found = {"assets"} if meta_graph.asset_file_def else set()
    found |= {node.op for node in meta_graph.graph_def.node}
    callers = [
        objects.SerializeToString(),
        *(node.SerializeToString() for function in functions for node in function.node_def),
    ]
    for function in functions:
        ops, name = {node.op for node in function.node_def}, function.signature.name
        # With `api_implements`, the optimiser may put a function in another's place.
        may_be_unused = _CHECKPOINT_FUNCTION.fullmatch(name) and "api_implements" not in function.attr
        is_unused = may_be_unused and not any(name.encode() in caller for caller in callers)
        found |= ops - _CHECKPOINT_OPS if is_unused else ops
    return found - allowed
