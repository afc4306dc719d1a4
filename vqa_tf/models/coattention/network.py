"""Hierarchical co-attention (Lu et al., 2016), and the report's variant of it."""

import dataclasses
from typing import Any, NamedTuple

from vqa_tf.core.errors import UserError
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.layers.dropout import Dropout
from vqa_tf.layers.words import PackedWords, TrimmedWords, WeightedWords
from vqa_tf.models import blocks
from vqa_tf.models.network import MASKED_LOGIT, Blueprint, Inputs, Outputs
from vqa_tf.settings.training import ModelSettings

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
        return ops.softmax(ops.where(ops.greater_equal(self.rows, 0), scores, MASKED_LOGIT))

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


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    settings = blueprint.settings
    if len({grid.shape[1] for grid in inputs.photos.values()}) != 1:
        raise UserError("Co-attention needs photo grids of one size; give one backbone for --features.")
    grid = blocks.scaled_photos(settings, inputs, "grid", spread=2.0)
    grid = ops.reshape(grid, (-1, grid.shape[1] * grid.shape[2], grid.shape[3]))
    cells = blocks.per_cell(Dense(settings.lstm_size, name="cells"), _dropped_by_channel(settings, grid))
    cells = ops.tanh(_Places(name="places")(cells) if settings.cell_places else cells)
    values, codes = inputs.for_questions(cells), [cells]

    def attend(name: str, words: Words) -> Attended:
        codes.append(blocks.per_cell(Dense(settings.attention_size, name=f"{name}_cell_keys"), cells))
        method = parallel if settings.attention == "parallel" else alternating
        return method(settings, name, words, Cells(values, inputs.for_questions(codes[-1])))

    words = _embedded(blueprint, TrimmedWords()(inputs.tokens))
    if settings.attention == "report":
        levels = [attend("word", words)]
        hidden = _read_weighted(settings, words, levels[0])
    else:
        phrases = _phrases(settings, words)
        read, _ = blocks.lstm(settings)(phrases.table, words.rows)
        levels = [attend("word", words), attend("phrase", phrases), attend("question", words.holding(words.pack(read)))]
        hidden = _recursive_head(settings, levels)
    regions = sum(level.cell_weights for level in levels) / len(levels)
    weighed = sum(level.word_weights for level in levels) / len(levels)
    return Outputs(blocks.classifier(blueprint, hidden), codes, {"regions": regions, "words": weighed})


def _dropped_by_channel(settings: ModelSettings, cells: Any) -> Any:
    """Neighbouring cells are alike, so one mask for all of a photo's hides more, and costs less."""
    return Dropout(settings.dropout, noise_shape=(None, 1, None))(cells)


def _embedded(blueprint: Blueprint, tokens: Any) -> Words:
    settings = blueprint.settings
    ids, rows = PackedWords()(ops.expand_dims(tokens, -1), tokens)
    table = blocks.word_embedding(blueprint)(ids[:, 0])
    if settings.embedding_size != settings.lstm_size:  # every level is added to the cells, so all share a width
        table = Dense(settings.lstm_size, name="widened_words")(table)
    return Words(blocks.dropout(settings, ops.tanh(table)), rows, tokens)


def _phrases(settings: ModelSettings, words: Words) -> Words:
    """At each word, the greatest of three convolutions: over one word, two and three."""
    around = ops.pad(words.rows, [[0, 0], [1, 1]], constant_values=-1)
    neighbours = words.pack(ops.stack([around[:, :-2], around[:, 2:]], axis=-1))
    before, after = words.at(neighbours[:, 0]), words.at(neighbours[:, 1])
    one, two, three = (
        Dense(settings.lstm_size, name=f"phrase_{len(window)}")(ops.concatenate(window, axis=1))
        for window in ([words.table], [words.table, after], [before, words.table, after])
    )
    return words.holding(blocks.dropout(settings, ops.tanh(ops.maximum(one, ops.maximum(two, three)))))


def _recursive_head(settings: ModelSettings, levels: list[Attended]) -> Any:
    hidden: list[Any] = []
    for depth, level in enumerate(levels, start=1):
        joined = ops.concatenate([level.question + level.photo, *hidden], axis=1)
        size = settings.fusion_size if depth == len(levels) else settings.lstm_size
        hidden = [Dense(size, "tanh", name=f"hidden_{depth}")(blocks.dropout(settings, joined))]
    return hidden[0]


def _read_weighted(settings: ModelSettings, words: Words, attended: Attended) -> Any:
    """The report's variant: an LSTM reads the words times their weights, scaled here to average 1."""
    lengths = ops.sum(ops.cast(ops.greater_equal(words.rows, 0), "float32"), axis=1, keepdims=True)
    weights = words.pack(ops.expand_dims(attended.word_weights * lengths, -1))
    _, state = blocks.lstm(settings)(words.table * weights, words.rows)
    joined = ops.concatenate([state[:, -settings.lstm_size :], attended.photo], axis=1)
    return Dense(settings.fusion_size, "tanh", name="hidden")(blocks.dropout(settings, joined))


class _Places(keras.layers.Layer):
    """Adds a learnt vector for each place to (photos, cells, width). Without one, no model can say where."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.bias = self.add_weight(input_shape[1:], "zeros", name="bias")

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        return cells + self.bias
