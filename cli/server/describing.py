"""TF Serving's status and metadata replies. As in protobuf's JSON, 64-bit numbers are strings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.signatures import FROM_FEATURES, FROM_PHOTO, MODEL_NAME, TOP

Tensors = Mapping[str, tuple[str, tuple[int, ...]]]  # by name: the type, and the shape of one row


def version_of(answerer: Answerer) -> str:
    """The number of an export's version folder, which a client may name. Anything else is version 1."""
    name = Path(getattr(answerer, "folder", "")).name
    return str(int(name)) if name.isdecimal() else "1"


def status(version: str) -> dict[str, Any]:
    health = {"error_code": "OK", "error_message": ""}
    return {"model_version_status": [{"version": version, "state": "AVAILABLE", "status": health}]}


def metadata(answerer: Answerer, version: str) -> dict[str, Any]:
    count = len(answerer.knowledge.answers)
    outputs: Tensors = {
        "answers": ("DT_STRING", (min(TOP, count),)),
        "scores": ("DT_FLOAT", (min(TOP, count),)),
        "all_scores": ("DT_FLOAT", (count,)),
        "ok": ("DT_BOOL", ()),
    }
    photo_inputs: dict[str, Tensors] = {FROM_PHOTO: {"image_bytes": ("DT_STRING", ())}}
    if shapes := answerer.feature_shapes:
        photo_inputs[FROM_FEATURES] = {name: ("DT_FLOAT", shape) for name, shape in shapes.items()}
    signatures = {
        name: {
            "inputs": _described({**inputs, "question": ("DT_STRING", ())}),
            "outputs": _described(outputs),
            "method_name": "tensorflow/serving/predict",
        }
        for name, inputs in photo_inputs.items()
    }
    return {
        "model_spec": {"name": MODEL_NAME, "signature_name": "", "version": version},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _described(tensors: Tensors) -> dict[str, Any]:
    return {
        name: {
            "dtype": dtype,
            "tensor_shape": {"dim": [{"size": str(size), "name": ""} for size in (-1, *shape)], "unknown_rank": False},
            "name": f"{name}:0",
        }
        for name, (dtype, shape) in tensors.items()
    }
