"""The report's own model: a question's first words send it to one of three networks like `mlp`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.models import blocks
from vqa_tf.models.mlp import network as mlp
from vqa_tf.models.network import MASKED_LOGIT, Blueprint, Inputs, Outputs
from vqa_tf.models.routed import ALTERNATIVE, COUNT_PREFIX, COUNTS, PREFIXES_IN_USE, YES_NO, YES_NO_PREFIXES
from vqa_tf.text.answers import answer_key

ops = keras.ops


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    settings, vectors = blueprint.settings, mlp.stored_vectors(blueprint)
    codes = [blocks.scaled_photos(settings, inputs)] if inputs.photos else []
    answers = [answer_key(answer) for answer in blueprint.answers]
    taken: dict[str, Any] = {}

    def network(name: str, takes: Any, outputs: int) -> Any:
        """Logits for the questions that the route takes."""
        taken[f"{name}_answers"] = takes
        tokens, *photos = _Taken()(takes, inputs.tokens, *([*codes, inputs.photo_index] if codes else []))
        joined = mlp.question_term(blueprint, tokens, vectors, f"{name}_")
        if photos:
            joined += ops.take(mlp.photo_term(settings, photos[0], f"{name}_"), photos[1], axis=0)
        hidden = blocks.dropout(settings, mlp.hidden_layers(settings, joined, f"{name}_"))
        return keras.layers.Dense(outputs, name=f"{name}_answers")(hidden)

    # A route whose answers the data never has is left out, and its questions go with the rest.
    is_yes_no, is_count = _kinds(blueprint, inputs.tokens)
    is_other, logits = ops.ones_like(is_count), []
    if set(YES_NO) <= set(answers):
        yes = ops.pad(network("yes_no", is_yes_no, 1), [[0, 0], [0, 1]])  # a softmax of (z, 0) is z's sigmoid
        logits.append(_among(yes, YES_NO, answers))
    if set(COUNTS) <= set(answers):
        logits.append(_among(network("count", is_count, len(COUNTS)), COUNTS, answers))
    for takes in taken.values():
        is_other = ops.logical_and(is_other, ops.logical_not(takes))
    logits.append(network("other", is_other, len(answers)))
    return Outputs(_Merged()(list(taken.values()), logits), codes, routes=taken)


def _kinds(blueprint: Blueprint, tokens: Any) -> tuple[Any, Any]:
    """Whether each question asks yes or no, and whether it asks for a count."""

    ids = blueprint.vocabulary.ids
    opens_with = ops.equal(tokens[:, :1], np.array([ids[word] for word in YES_NO_PREFIXES], np.int32))
    if blueprint.settings.fit_routes:
        has_no_alternative = ops.all(ops.not_equal(tokens, ids[ALTERNATIVE]), axis=1, keepdims=True)
        in_use = _InUse(name=PREFIXES_IN_USE.partition("/")[0])(opens_with)
        opens_with = ops.logical_and(in_use, has_no_alternative)
    first_two = ops.pad(tokens, [[0, 0], [0, 1]])[:, :2]
    is_count = ops.all(ops.equal(first_two, np.array([ids[word] for word in COUNT_PREFIX], np.int32)), axis=1)
    return ops.any(opens_with, axis=1), is_count


def _among(logits: Any, own: Sequence[str], answers: Sequence[str]) -> Any:
    """From logits of a route's `own` answers to logits of all."""
    columns = np.array([own.index(answer) if answer in own else len(own) for answer in answers], np.int32)
    return ops.take(ops.pad(logits, [[0, 0], [0, 1]], constant_values=MASKED_LOGIT), columns, axis=1)


def _with_first(takes: tf.Tensor) -> tf.Tensor:
    """Every network also runs on the batch's first question, so that none meets an empty batch."""
    return takes | (tf.range(tf.size(takes)) == 0)


class _InUse(keras.layers.Layer):
    """Of (questions, openings), keeps the openings that ask yes or no in the training data."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.in_use = self.add_weight(input_shape[1:], "ones", trainable=False, name="in_use")

    def call(self, opens_with: tf.Tensor) -> tf.Tensor:
        return opens_with & (self.in_use.value > 0)


class _Taken(keras.layers.Layer):
    """A route's part of a batch: its tokens and, if given, its photos and their index."""

    def compute_output_spec(self, takes: Any, *batch: Any) -> Any:
        return [keras.KerasTensor(part.shape, part.dtype) for part in batch]

    def call(self, takes: tf.Tensor, tokens: tf.Tensor, photos: Any = None, index: Any = None) -> list[tf.Tensor]:
        if tokens.shape[0] != 1:  # shapes must stay fixed on a phone
            rows = tf.where(_with_first(takes))[:, 0]
            tokens = tf.gather(tokens, rows)
            if photos is not None:
                needed, index = tf.unique(tf.gather(index, rows))
                photos = tf.gather(photos, needed)
        return [tokens] if photos is None else [tokens, photos, index]


class _Merged(keras.layers.Layer):
    """From each route's mask (questions,) and logits (its questions, answers) to (questions, answers)."""

    def compute_output_spec(self, masks: list[Any], logits: list[Any]) -> Any:
        return keras.KerasTensor(logits[0].shape)

    def call(self, masks: list[tf.Tensor], logits: list[tf.Tensor]) -> tf.Tensor:
        if masks[0].shape[0] == 1:
            return tf.add_n([own * tf.cast(takes, own.dtype) for takes, own in zip(masks, logits, strict=True)])
        computed = tf.cast(tf.concat([_with_first(takes) for takes in masks], axis=0), tf.int32)
        row = tf.reshape(tf.cumsum(computed, exclusive=True), (len(masks), -1))
        return tf.gather(tf.concat(logits, axis=0), tf.reduce_sum(row * tf.cast(tf.stack(masks), tf.int32), axis=0))
