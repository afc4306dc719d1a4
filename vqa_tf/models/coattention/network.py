"""Hierarchical co-attention (Lu et al., 2016), and Sharma et al.'s variant of it."""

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
    """The word vectors of a batch of questions, packed into a table without the padding."""

    table: Any  # (words, width)
    rows: Any  # (questions, steps), positions in `table`, -1 in the padding
    tokens: Any  # (questions, steps)

    def with_table(self, table: Any) -> Words:
        return dataclasses.replace(self, table=table)

    def pack(self, padded: Any) -> Any:
        """Remove the padding from (questions, steps, width), giving (words, width)."""
        return PackedWords()(padded, self.tokens)[0]

    def at(self, rows: Any) -> Any:
        """Return the table's vectors at `rows`, with zeros for -1."""
        return ops.take(ops.pad(self.table, [[1, 0], [0, 0]]), rows + 1, axis=0)

    def padded(self) -> Any:
        """Return the vectors as (questions, steps, width), with zeros in the padding."""
        return self.at(self.rows)

    def weights(self, scores: Any) -> Any:
        """Return the softmax of scores (questions, steps) over each question's words, ignoring the padding."""
        return ops.softmax(ops.where(ops.greater_equal(self.rows, 0), scores, MASKED_LOGIT))

    def weighted_sum(self, weights: Any) -> Any:
        return WeightedWords()(self.table, self.rows, weights)


class Cells(NamedTuple):
    """The grid cells of each question's photo, as attention values and keys."""

    values: Any  # (questions, cells, width)
    keys: Any  # (questions, cells, attention_size)

    def weighted_sum(self, weights: Any) -> Any:
        return ops.matmul(ops.expand_dims(weights, 1), self.values)[:, 0]


class Attended(NamedTuple):
    """The result of one level of co-attention: the attended vectors and their attention weights."""

    question: Any  # (questions, width)
    photo: Any  # (questions, width)
    word_weights: Any  # (questions, steps)
    cell_weights: Any  # (questions, cells)


def parallel(settings: ModelSettings, name: str, words: Words, cells: Cells) -> Attended:
    """Apply parallel co-attention, in which a word-by-cell affinity matrix passes each side's keys to the other."""
    word_keys = words.with_table(
        Dense(settings.attention_size, use_bias=False, name=f"{name}_keys")(words.table)
    ).padded()
    probes = words.with_table(Dense(settings.lstm_size, use_bias=False, name=f"{name}_affinity")(words.table)).padded()
    affinity = ops.tanh(blocks.Products()(probes, cells.values))  # zero in the padding
    on_cells = _Scores(settings.dropout, name=f"{name}_cell_scores")
    on_words = _Scores(settings.dropout, name=f"{name}_word_scores")
    cell_weights = ops.softmax(on_cells(cells.keys + ops.matmul(ops.transpose(affinity, (0, 2, 1)), word_keys)))
    word_weights = words.weights(on_words(word_keys + ops.matmul(affinity, cells.keys)))
    return Attended(words.weighted_sum(word_weights), cells.weighted_sum(cell_weights), word_weights, cell_weights)


def alternating(settings: ModelSettings, name: str, words: Words, cells: Cells) -> Attended:
    """Apply alternating co-attention: summarise the question, attend to the photo, then attend to the question."""

    def word_step(step: str) -> tuple[Any, _Scores]:
        keys = words.with_table(Dense(settings.attention_size, name=f"{name}_{step}_keys")(words.table)).padded()
        return keys, _Scores(settings.dropout, name=f"{name}_{step}_scores")

    def guidance(step: str, guide: Any) -> Any:
        return ops.expand_dims(Dense(settings.attention_size, use_bias=False, name=f"{name}_{step}_guide")(guide), 1)

    keys, on_words = word_step("first")
    summary = words.weighted_sum(words.weights(on_words(keys)))
    on_cells = _Scores(settings.dropout, name=f"{name}_cell_scores")
    cell_weights = ops.softmax(on_cells(cells.keys + guidance("cell", summary)))
    photo = cells.weighted_sum(cell_weights)
    if settings.attention != "report":  # Sharma et al. share weights between the two passes over the words
        keys, on_words = word_step("last")
    word_weights = words.weights(on_words(keys + guidance("last", photo)))
    return Attended(words.weighted_sum(word_weights), photo, word_weights, cell_weights)


class _Scores(keras.layers.Layer):
    """A layer that computes attention scores w . tanh(x), from (questions, positions, size) to (questions, positions).

    A question's positions share one dropout mask, so it can be applied to w at almost no cost.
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
    """Apply co-attention to words, phrases and the whole question, or only to words in Sharma et al.'s variant."""
    settings = blueprint.settings
    if len({grid.shape[1] for grid in inputs.photos.values()}) != 1:
        raise UserError("Co-attention needs photo grids of one size; give one backbone for --features.")
    grid = blocks.scaled_photos(settings, inputs, "grid", spread=2.0)
    grid = ops.reshape(grid, (-1, grid.shape[1] * grid.shape[2], grid.shape[3]))
    cells = blocks.per_cell(Dense(settings.lstm_size, name="cells"), _channel_dropout(settings, grid))
    cells = ops.tanh(_PositionEmbedding(name="places")(cells) if settings.cell_places else cells)
    values, image_embeddings = inputs.for_questions(cells), [cells]

    def attend(name: str, words: Words) -> Attended:
        image_embeddings.append(blocks.per_cell(Dense(settings.attention_size, name=f"{name}_cell_keys"), cells))
        method = parallel if settings.attention == "parallel" else alternating
        return method(settings, name, words, Cells(values, inputs.for_questions(image_embeddings[-1])))

    words = _embed_words(blueprint, TrimmedWords()(inputs.tokens))
    if settings.attention == "report":
        levels = [attend("word", words)]
        hidden = _read_weighted(settings, words, levels[0])
    else:
        phrases = _phrases(settings, words)
        encoded, _ = blocks.lstm(settings)(phrases.table, words.rows)
        levels = [
            attend("word", words),
            attend("phrase", phrases),
            attend("question", words.with_table(words.pack(encoded))),
        ]
        hidden = _recursive_head(settings, levels)
    regions = sum(level.cell_weights for level in levels) / len(levels)
    word_weights = sum(level.word_weights for level in levels) / len(levels)
    return Outputs(blocks.classifier(blueprint, hidden), image_embeddings, {"regions": regions, "words": word_weights})


def _channel_dropout(settings: ModelSettings, cells: Any) -> Any:
    """Drop the same channels in all of a photo's cells. Cells are alike, so this hides more, and costs less."""
    return Dropout(settings.dropout, noise_shape=(None, 1, None))(cells)


def _embed_words(blueprint: Blueprint, tokens: Any) -> Words:
    settings = blueprint.settings
    ids, rows = PackedWords()(ops.expand_dims(tokens, -1), tokens)
    table = blocks.word_embedding(blueprint)(ids[:, 0])
    if settings.embedding_size != settings.lstm_size:  # every level is added to the cells, so all share a width
        table = Dense(settings.lstm_size, name="widened_words")(table)
    return Words(blocks.dropout(settings, ops.tanh(table)), rows, tokens)


def _phrases(settings: ModelSettings, words: Words) -> Words:
    """Return phrase features: at each word, the maximum of convolutions over one, two and three words."""
    around = ops.pad(words.rows, [[0, 0], [1, 1]], constant_values=-1)
    neighbours = words.pack(ops.stack([around[:, :-2], around[:, 2:]], axis=-1))
    before, after = words.at(neighbours[:, 0]), words.at(neighbours[:, 1])
    one, two, three = (
        Dense(settings.lstm_size, name=f"phrase_{len(window)}")(ops.concatenate(window, axis=1))
        for window in ([words.table], [words.table, after], [before, words.table, after])
    )
    return words.with_table(blocks.dropout(settings, ops.tanh(ops.maximum(one, ops.maximum(two, three)))))


def _recursive_head(settings: ModelSettings, levels: list[Attended]) -> Any:
    hidden: list[Any] = []
    for depth, level in enumerate(levels, start=1):
        joined = ops.concatenate([level.question + level.photo, *hidden], axis=1)
        size = settings.fusion_size if depth == len(levels) else settings.lstm_size
        hidden = [Dense(size, "tanh", name=f"hidden_{depth}")(blocks.dropout(settings, joined))]
    return hidden[0]


def _read_weighted(settings: ModelSettings, words: Words, attended: Attended) -> Any:
    """Run an LSTM over the words times their attention weights (Sharma et al.), scaled here to average 1."""
    lengths = ops.sum(ops.cast(ops.greater_equal(words.rows, 0), "float32"), axis=1, keepdims=True)
    weights = words.pack(ops.expand_dims(attended.word_weights * lengths, -1))
    _, state = blocks.lstm(settings)(words.table * weights, words.rows)
    joined = ops.concatenate([state[:, -settings.lstm_size :], attended.photo], axis=1)
    return Dense(settings.fusion_size, "tanh", name="hidden")(blocks.dropout(settings, joined))


class _PositionEmbedding(keras.layers.Layer):
    """A layer that adds a learnt vector to each cell of (photos, cells, width), so a model can tell where."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.bias = self.add_weight(input_shape[1:], "zeros", name="bias")

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        return cells + self.bias
