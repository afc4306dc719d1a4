"""TF Serving's predict call, in row form (`instances`) and column form (`inputs`)."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from vqa_tf.answering.signatures import FROM_FEATURES, FROM_PHOTO, TOP
from vqa_tf.cli.server.batch_scoring import Outcome, Row
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.json_values import as_bytes, as_floats, as_rows, as_text, json_object
from vqa_tf.errors import UserError


def predict(batcher: Batcher, body: bytearray) -> dict[str, Any]:
    shapes = batcher.feature_shapes
    request = json_object(body, sum(map(math.prod, shapes.values())))
    signature = request.get("signature_name", "")
    if signature in ("", FROM_PHOTO):
        rows = [
            Row(as_text(instance["question"], "question"), as_bytes(instance["image_bytes"], "image_bytes"))
            for instance in _instances(request, ["image_bytes", "question"])
        ]
    elif signature == FROM_FEATURES and shapes:
        rows = [
            Row(
                as_text(instance["question"], "question"),
                features={name: as_floats(instance[name], name, tuple(shape)) for name, shape in shapes.items()},
            )
            for instance in _instances(request, [*shapes, "question"])
        ]
    elif isinstance(signature, str):
        raise UserError(f'Serving signature name: "{signature[:100]}" not found in signature def')
    else:
        raise UserError("'signature_name' must be a string.")

    in_rows = "instances" in request
    del request  # its copy of the photos need not wait for the model
    predictions = [_prediction(outcome, batcher.knowledge.answers) for outcome in batcher.submit(rows).result()]
    if in_rows:
        return {"predictions": predictions}
    return {"outputs": {name: [prediction[name] for prediction in predictions] for name in predictions[0]}}


def _instances(request: dict[str, Any], names: Collection[str]) -> list[dict[str, Any]]:
    """Either form, as rows. As in TF Serving, only the column form may hold inputs that are not needed."""
    if ("instances" in request) == ("inputs" in request):
        raise UserError("The request needs either 'instances' or 'inputs', and not both.")
    wanted = " and ".join(map(repr, names))
    if "instances" in request:
        instances = as_rows(request["instances"], "instances")
        for index, instance in enumerate(instances):
            if not isinstance(instance, dict) or instance.keys() != set(names):
                raise UserError(f"Element {index} of 'instances' must be an object with exactly {wanted}.")
        return instances
    inputs = request["inputs"]
    if not isinstance(inputs, dict) or not inputs.keys() >= set(names):
        raise UserError(f"'inputs' must be an object with {wanted}.")
    columns = [as_rows(inputs[name], name) for name in names]
    if len(set(map(len, columns))) > 1:
        raise UserError(f"{wanted} must have the same number of rows.")
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _prediction(outcome: Outcome, answers: Sequence[str]) -> dict[str, Any]:
    if isinstance(outcome, UserError):
        top = min(TOP, len(answers))
        return {"answers": [""] * top, "scores": [0.0] * top, "all_scores": [0.0] * len(answers), "ok": False}
    if isinstance(outcome, Exception):  # our fault, not the row's
        raise outcome
    best = np.argsort(-outcome, kind="stable")[:TOP]
    return {
        "answers": [answers[index] for index in best],
        "scores": outcome[best].tolist(),
        "all_scores": outcome.tolist(),
        "ok": True,
    }
