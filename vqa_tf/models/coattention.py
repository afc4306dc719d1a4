"""Hierarchical co-attention (Lu et al., 2016), and the report's variant of it."""

from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.models import blocks
from vqa_tf.models.attending import Attended, Cells, Words, alternating, parallel
from vqa_tf.models.dropout import Dropout
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.models.packed_words import PackedWords
from vqa_tf.models.trimmed_words import TrimmedWords
from vqa_tf.settings.model import ModelSettings
from vqa_tf.tensorflow_setup import keras, tf

ops, Dense = keras.ops, keras.layers.Dense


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
    return Words(blocks.dropped(settings, ops.tanh(table)), rows, tokens)


def _phrases(settings: ModelSettings, words: Words) -> Words:
    """At each word, the greatest of three convolutions: over one word, two and three."""
    around = ops.pad(words.rows, [[0, 0], [1, 1]], constant_values=-1)
    neighbours = words.pack(ops.stack([around[:, :-2], around[:, 2:]], axis=-1))
    before, after = words.at(neighbours[:, 0]), words.at(neighbours[:, 1])
    one, two, three = (
        Dense(settings.lstm_size, name=f"phrase_{len(window)}")(ops.concatenate(window, axis=1))
        for window in ([words.table], [words.table, after], [before, words.table, after])
    )
    return words.holding(blocks.dropped(settings, ops.tanh(ops.maximum(one, ops.maximum(two, three)))))


def _recursive_head(settings: ModelSettings, levels: list[Attended]) -> Any:
    hidden: list[Any] = []
    for depth, level in enumerate(levels, start=1):
        joined = ops.concatenate([level.question + level.photo, *hidden], axis=1)
        size = settings.fusion_size if depth == len(levels) else settings.lstm_size
        hidden = [Dense(size, "tanh", name=f"hidden_{depth}")(blocks.dropped(settings, joined))]
    return hidden[0]


def _read_weighted(settings: ModelSettings, words: Words, attended: Attended) -> Any:
    """The report's variant: an LSTM reads the words times their weights, scaled here to average 1."""
    lengths = ops.sum(ops.cast(ops.greater_equal(words.rows, 0), "float32"), axis=1, keepdims=True)
    weights = words.pack(ops.expand_dims(attended.word_weights * lengths, -1))
    _, state = blocks.lstm(settings)(words.table * weights, words.rows)
    joined = ops.concatenate([state[:, -settings.lstm_size :], attended.photo], axis=1)
    return Dense(settings.fusion_size, "tanh", name="hidden")(blocks.dropped(settings, joined))


class _Places(keras.layers.Layer):
    """Adds a learnt vector for each place to (photos, cells, width). Without one, no model can say where."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.bias = self.add_weight(input_shape[1:], "zeros", name="bias")

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        return cells + self.bias
