"""Lu et al.'s two ways for a question and a photo to attend to each other."""

import dataclasses
from typing import Any, NamedTuple

from vqa_tf.models import blocks
from vqa_tf.models.dropout import Dropout
from vqa_tf.models.network import RULED_OUT
from vqa_tf.models.packed_words import PackedWords
from vqa_tf.models.weighted_words import WeightedWords
from vqa_tf.settings.model import ModelSettings
from vqa_tf.tensorflow_setup import keras, tf

ops, Dense = keras.ops, keras.layers.Dense


@dataclasses.dataclass(frozen=True)
class Words:
    """A vector for each word of a batch, with none for the padding."""

    table: Any  # (words, width)
    rows: Any  # (questions, steps), positions in `table`, -1 in the padding
    tokens: Any  # (questions, steps)

    def holding(self, table: Any) -> Words:
        return dataclasses.replace(self, table=table)

    def pack(self, padded: Any) -> Any:
        """From (questions, steps, width) to (words, width)."""
        return PackedWords()(padded, self.tokens)[0]

    def at(self, rows: Any) -> Any:
        """The table's rows, and zeros for -1."""
        return ops.take(ops.pad(self.table, [[1, 0], [0, 0]]), rows + 1, axis=0)

    def padded(self) -> Any:
        return self.at(self.rows)

    def weights(self, scores: Any) -> Any:
        """From (questions, steps) to each question's softmax, in which padding gets none."""
        return ops.softmax(ops.where(ops.greater_equal(self.rows, 0), scores, RULED_OUT))

    def summed(self, weights: Any) -> Any:
        return WeightedWords()(self.table, self.rows, weights)


class Cells(NamedTuple):
    values: Any  # (questions, cells, width)
    keys: Any  # (questions, cells, attention_size)

    def summed(self, weights: Any) -> Any:
        return ops.matmul(ops.expand_dims(weights, 1), self.values)[:, 0]


class Attended(NamedTuple):
    question: Any  # (questions, width)
    photo: Any  # (questions, width)
    word_weights: Any  # (questions, steps)
    cell_weights: Any  # (questions, cells)


def parallel(settings: ModelSettings, name: str, words: Words, cells: Cells) -> Attended:
    """An affinity between every word and every cell carries each side's keys over to the other."""
    word_keys = words.holding(Dense(settings.attention_size, use_bias=False, name=f"{name}_keys")(words.table)).padded()
    probes = words.holding(Dense(settings.lstm_size, use_bias=False, name=f"{name}_affinity")(words.table)).padded()
    affinity = ops.tanh(blocks.Products()(probes, cells.values))  # zero in the padding
    on_cells = _Scores(settings.dropout, name=f"{name}_cell_scores")
    on_words = _Scores(settings.dropout, name=f"{name}_word_scores")
    cell_weights = ops.softmax(on_cells(cells.keys + ops.matmul(ops.transpose(affinity, (0, 2, 1)), word_keys)))
    word_weights = words.weights(on_words(word_keys + ops.matmul(affinity, cells.keys)))
    return Attended(words.summed(word_weights), cells.summed(cell_weights), word_weights, cell_weights)


def alternating(settings: ModelSettings, name: str, words: Words, cells: Cells) -> Attended:
    """The question's summary guides attention to the photo, and what that finds guides attention to the question."""

    def word_step(step: str) -> tuple[Any, _Scores]:
        keys = words.holding(Dense(settings.attention_size, name=f"{name}_{step}_keys")(words.table)).padded()
        return keys, _Scores(settings.dropout, name=f"{name}_{step}_scores")

    def guidance(step: str, guide: Any) -> Any:
        return ops.expand_dims(Dense(settings.attention_size, use_bias=False, name=f"{name}_{step}_guide")(guide), 1)

    keys, on_words = word_step("first")
    summary = words.summed(words.weights(on_words(keys)))
    on_cells = _Scores(settings.dropout, name=f"{name}_cell_scores")
    cell_weights = ops.softmax(on_cells(cells.keys + guidance("cell", summary)))
    photo = cells.summed(cell_weights)
    if settings.attention != "report":  # whose two passes over the words share their weights
        keys, on_words = word_step("last")
    word_weights = words.weights(on_words(keys + guidance("last", photo)))
    return Attended(words.summed(word_weights), photo, word_weights, cell_weights)


class _Scores(keras.layers.Layer):
    """w . tanh(x), from (questions, places, size) to (questions, places).

    A question's places share one dropout mask, which can then be put on w at almost no cost.
    """

    def __init__(self, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = Dropout(dropout)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dropout": self.dropout.rate}

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((input_shape[-1], 1), name="kernel")

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[:-1]

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        kernel = self.kernel.value
        if training:
            kernel = self.dropout(tf.tile(kernel[None], (tf.shape(x)[0], 1, 1)), training=True)
        return tf.matmul(tf.tanh(x), kernel)[..., 0]
