"""The routed model of Sharma et al.: a question's first words send it to one of three networks like `mlp`."""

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
    """Build the yes/no, count and other routes, and merge their logits."""
    settings, vectors = blueprint.settings, mlp.stored_vectors(blueprint)
    image_embeddings = [blocks.scaled_photos(settings, inputs)] if inputs.photos else []
    answers = [answer_key(answer) for answer in blueprint.answers]
    route_masks: dict[str, Any] = {}

    def network(name: str, mask: Any, outputs: int) -> Any:
        """Build one route, and return the logits of the questions in `mask`."""
        route_masks[f"{name}_answers"] = mask
        tokens, *photos = _SelectRoute()(
            mask, inputs.tokens, *([*image_embeddings, inputs.photo_index] if image_embeddings else [])
        )
        joined = mlp.question_term(blueprint, tokens, vectors, f"{name}_")
        if photos:
            joined += ops.take(mlp.photo_term(settings, photos[0], f"{name}_"), photos[1], axis=0)
        hidden = blocks.dropout(settings, mlp.hidden_layers(settings, joined, f"{name}_"))
        return keras.layers.Dense(outputs, name=f"{name}_answers")(hidden)

    # A route whose answers the data never has is left out, and its questions go with the rest.
    is_yes_no, is_count = _question_kinds(blueprint, inputs.tokens)
    is_other, logits = ops.ones_like(is_count), []
    if set(YES_NO) <= set(answers):
        yes = ops.pad(network("yes_no", is_yes_no, 1), [[0, 0], [0, 1]])  # a softmax of (z, 0) is z's sigmoid
        logits.append(_expand_logits(yes, YES_NO, answers))
    if set(COUNTS) <= set(answers):
        logits.append(_expand_logits(network("count", is_count, len(COUNTS)), COUNTS, answers))
    for mask in route_masks.values():
        is_other = ops.logical_and(is_other, ops.logical_not(mask))
    logits.append(network("other", is_other, len(answers)))
    return Outputs(_MergeRoutes()(list(route_masks.values()), logits), image_embeddings, routes=route_masks)


def _question_kinds(blueprint: Blueprint, tokens: Any) -> tuple[Any, Any]:
    """Return two masks (questions,): the yes/no questions and the counting questions."""

    ids = blueprint.vocabulary.ids
    starts_with = ops.equal(tokens[:, :1], np.array([ids[word] for word in YES_NO_PREFIXES], np.int32))
    if blueprint.settings.fit_routes:
        has_no_alternative = ops.all(ops.not_equal(tokens, ids[ALTERNATIVE]), axis=1, keepdims=True)
        in_use = _InUse(name=PREFIXES_IN_USE.partition("/")[0])(starts_with)
        starts_with = ops.logical_and(in_use, has_no_alternative)
    first_two = ops.pad(tokens, [[0, 0], [0, 1]])[:, :2]
    is_count = ops.all(ops.equal(first_two, np.array([ids[word] for word in COUNT_PREFIX], np.int32)), axis=1)
    return ops.any(starts_with, axis=1), is_count


def _expand_logits(logits: Any, route_answers: Sequence[str], answers: Sequence[str]) -> Any:
    """Expand logits over `route_answers` to logits over all `answers`, masking the others."""
    columns = np.array(
        [route_answers.index(answer) if answer in route_answers else len(route_answers) for answer in answers], np.int32
    )
    return ops.take(ops.pad(logits, [[0, 0], [0, 1]], constant_values=MASKED_LOGIT), columns, axis=1)


def _with_first(mask: tf.Tensor) -> tf.Tensor:
    """Add the batch's first question to a route's mask, so that no route gets an empty batch."""
    return mask | (tf.range(tf.size(mask)) == 0)


class _InUse(keras.layers.Layer):
    """A layer that keeps, in a mask (questions, prefixes), the prefixes that start yes/no questions in training."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.in_use = self.add_weight(input_shape[1:], "ones", trainable=False, name="in_use")

    def call(self, starts_with: tf.Tensor) -> tf.Tensor:
        return starts_with & (self.in_use.value > 0)


class _SelectRoute(keras.layers.Layer):
    """A layer that selects a route's part of a batch: its tokens and, if given, its photos and photo index."""

    def compute_output_spec(self, mask: Any, *batch: Any) -> Any:
        return [keras.KerasTensor(part.shape, part.dtype) for part in batch]

    def call(self, mask: tf.Tensor, tokens: tf.Tensor, photos: Any = None, index: Any = None) -> list[tf.Tensor]:
        if tokens.shape[0] != 1:  # shapes must stay fixed in a TFLite export
            rows = tf.where(_with_first(mask))[:, 0]
            tokens = tf.gather(tokens, rows)
            if photos is not None:
                needed, index = tf.unique(tf.gather(index, rows))
                photos = tf.gather(photos, needed)
        return [tokens] if photos is None else [tokens, photos, index]


class _MergeRoutes(keras.layers.Layer):
    """A layer that merges each route's mask (questions,) and logits (its questions, answers) into one batch."""

    def compute_output_spec(self, masks: list[Any], logits: list[Any]) -> Any:
        return keras.KerasTensor(logits[0].shape)

    def call(self, masks: list[tf.Tensor], logits: list[tf.Tensor]) -> tf.Tensor:
        if masks[0].shape[0] == 1:
            return tf.add_n([part * tf.cast(mask, part.dtype) for mask, part in zip(masks, logits, strict=True)])
        computed = tf.cast(tf.concat([_with_first(mask) for mask in masks], axis=0), tf.int32)
        row = tf.reshape(tf.cumsum(computed, exclusive=True), (len(masks), -1))
        return tf.gather(tf.concat(logits, axis=0), tf.reduce_sum(row * tf.cast(tf.stack(masks), tf.int32), axis=0))
