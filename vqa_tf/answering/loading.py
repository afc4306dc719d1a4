"""Opening whatever `--model` names."""

import importlib
from pathlib import Path

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.ready import ReadyModel
from vqa_tf.manifest import read_manifest
from vqa_tf.model_names import READY, model_folder

# Imported only when needed: most of these bring in TensorFlow.
_CLASSES = {
    "model": ("vqa_tf.models.model", "SingleModel"),
    "fusion": ("vqa_tf.models.fusion", "FusedModel"),
    "savedmodel": ("vqa_tf.answering.saved_model_export", "SavedModelExport"),
    "tflite": ("vqa_tf.answering.tflite_export", "TFLiteExport"),
}

ModelLike = Answerer | str | Path | None


def load_model(model: ModelLike = None, *, precomputed: str | Path | None = None) -> Answerer:
    """Open a model folder or an export once, to pass to `ask`, `predict` and `evaluate` many times.

    `precomputed` replaces the file of photo vectors that the model was trained on.
    """
    if isinstance(model, Answerer):
        return model
    folder = model_folder(model)
    if folder == READY:
        return ReadyModel(folder)
    module, name = _CLASSES[read_manifest(folder, *_CLASSES)["kind"]]
    return getattr(importlib.import_module(module), name).load(folder, precomputed and Path(precomputed))
