"""The grounded model: words, answers and photos share one pretrained space, so a new word needs no training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.layers.dropout import Dropout
from vqa_tf.layers.feature_scaler import FeatureScaler
from vqa_tf.layers.words import JoinedPhrases, PackedWords, TrimmedWords
from vqa_tf.models import blocks
from vqa_tf.models.grounded.text_embeddings import TextEmbeddings, answer_text, embedded_texts
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.settings.training import ModelSettings

ops, Dense = keras.ops, keras.layers.Dense

_GLIMPSES, _CELL_SIZE = 2, 128
_SPREAD = 3.0
_PRESENCE_LEVELS = (1.5, 3.0)  # z-scores above which a cell counts as showing a word


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    """Measure each word's presence in the photo, attend to the grid, and score the answers by their text embeddings.

    `TextEmbeddings` defines presence. A glimpse is one attention head's weighted sum of the grid's cells.
    """
    settings = blueprint.settings
    row_of = {text: row for row, text in enumerate(embedded_texts(blueprint.vocabulary, blueprint.answers))}
    text_embeddings = TextEmbeddings(len(row_of), inputs.photos["vector_0"].shape[-1], name="lexicon")
    tokens = TrimmedWords()(inputs.tokens)
    if settings.phrases:
        tokens = JoinedPhrases(_phrases(blueprint, row_of), len(blueprint.vocabulary), name="phrases")(tokens)
    words, factors = text_embeddings(tokens)  # (questions, steps, width), (questions, steps)
    image_embeddings = _encode_photos(settings, inputs, text_embeddings)
    regions, photo, cells = map(inputs.for_questions, image_embeddings)

    presence = blocks.Products()(words, regions) * ops.expand_dims(factors, -1)
    outputs, state = _read_question(settings, tokens, text_embeddings, presence)
    word_gates = Dense(_GLIMPSES, use_bias=False, name="picks")(outputs)  # (questions, steps, glimpses)
    attention = _attend(word_gates, state, presence[:, :, 1:], cells)
    glimpses = ops.reshape(ops.matmul(attention, cells), (-1, _GLIMPSES * _CELL_SIZE))

    question = Dense(settings.fusion_size, "tanh", name="question")(state)
    attended = Dense(settings.fusion_size, "tanh", name="glimpses")(blocks.dropout(settings, glimpses))
    fused = blocks.dropout(settings, ops.concatenate([question * (1 + photo), question * attended], axis=1))
    hidden = blocks.dropout(settings, Dense(settings.fusion_size, "gelu", name="hidden")(fused))

    # Presence is linear in the photo, so a gated sum of the whole photo and the glimpses is just one vector.
    gates = Dense(1 + _GLIMPSES, bias_initializer=keras.initializers.Constant(0.3), name="gates")(hidden)
    region_weights = ops.concatenate([gates[:, :1], ops.einsum("qg,qgr->qr", gates[:, 1:], attention)], axis=1)
    evidence = ops.matmul(ops.expand_dims(region_weights, 1), regions)[:, 0]
    answer_query = Dense(text_embeddings.width, name="wanted")(hidden) * text_embeddings.width**-0.5
    pointers = Dense(1, use_bias=False, name="word_pointer")(outputs)[:, :, 0] + Dense(1, name="pointer")(hidden)
    answer_rows = [row_of[answer_text(answer, blueprint.vocabulary)] for answer in blueprint.answers]
    head = GroundedAnswers(text_embeddings, answer_rows, blueprint.answer_groups.trained, name="grounded_answers")
    word_influence = ops.sum(ops.abs(word_gates), axis=-1)
    attention_maps = {
        "regions": ops.mean(attention, axis=1),
        "words": word_influence / (ops.sum(word_influence, axis=1, keepdims=True) + 1e-12),
    }
    return Outputs(head(answer_query, evidence, pointers, tokens), image_embeddings, attention_maps)


def _phrases(blueprint: Blueprint, row_of: dict[str, int]) -> dict[tuple[int, int], int]:
    """Return the rows of the trained and taught answers of two words, by those words' ids.

    A general answer may be one row's choice, which must not change how another row is read.
    """
    trained, taught, _ = blueprint.answer_groups.split(blueprint.answers)
    ids, phrases = blueprint.vocabulary.ids, map(blueprint.vocabulary.tokenizer, [*trained, *taught])
    return {
        (ids[words[0]], ids[words[1]]): row_of[" ".join(words)]
        for words in phrases
        if len(words) == 2 and ids.keys() >= set(words)
    }


def _encode_photos(settings: ModelSettings, inputs: Inputs, text_embeddings: TextEmbeddings) -> list[Any]:
    """Return the image embeddings: the regions in the text space, the photo's projection and the cells'."""
    whole = FeatureScaler("vector_0", spread=_SPREAD, name="scale_vector_0")
    vector = whole(inputs.photos["vector_0"])
    grid = FeatureScaler("grid_0", spread=_SPREAD, name="scale_grid_0")(inputs.photos["grid_0"])
    grid = ops.reshape(grid, (-1, grid.shape[1] * grid.shape[2], text_embeddings.width))
    return [
        _Regions(text_embeddings, whole)(vector, grid),
        Dense(settings.fusion_size, "tanh", name="photo")(blocks.dropout(settings, vector)),
        blocks.per_cell(Dense(_CELL_SIZE, "tanh", name="cells"), grid),
    ]


def _read_question(
    settings: ModelSettings, tokens: Any, text_embeddings: TextEmbeddings, presence: Any
) -> tuple[Any, Any]:
    """Run the LSTM over each word's embedding and its presence: overall, at its peak, and in how many cells."""
    in_cells = presence[:, :, 1:]
    extents = [5 * ops.mean(ops.sigmoid(3 * (in_cells - level)), -1) for level in _PRESENCE_LEVELS]
    presence_features, _ = PackedWords()(ops.stack([presence[:, :, 0], ops.max(in_cells, -1), *extents], -1), tokens)
    words, word_at = blocks.distinct_words(settings, tokens)
    vectors = Dropout(settings.dropout / 3)(text_embeddings(words)[0])
    word_index, rows = PackedWords()(ops.expand_dims(word_at, -1), tokens)
    table = ops.take(Dense(settings.embedding_size, name="words")(vectors), word_index[:, 0], axis=0)
    table += Dense(settings.embedding_size, use_bias=False, name="presence")(presence_features)
    outputs, state = blocks.lstm(settings)(blocks.dropout(settings, ops.tanh(table)), rows)
    return outputs, blocks.dropout(settings, state)


def _attend(word_gates: Any, state: Any, in_cells: Any, cells: Any) -> Any:
    """Return attention (questions, glimpses, cells), from the presence of words, the cells' content and position."""
    count = cells.shape[1]
    by_words = ops.einsum("qtg,qtr->qgr", word_gates, in_cells)
    queries = ops.reshape(Dense(_GLIMPSES * _CELL_SIZE, name="queries")(state), (-1, _GLIMPSES, _CELL_SIZE))
    by_content = blocks.Products()(queries, cells) * _CELL_SIZE**-0.5
    by_position = Dense(_GLIMPSES * count, kernel_initializer="zeros", name="places")(state)
    return ops.softmax(by_words + by_content + ops.reshape(by_position, (-1, _GLIMPSES, count)))


class _Regions(keras.layers.Layer):
    """A layer that stacks a photo and its cells as (photos, 1 + cells, width), scaled for products with texts."""

    def __init__(self, text_embeddings: TextEmbeddings, scaler: FeatureScaler, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_embeddings, self.scaler = text_embeddings, scaler

    def compute_output_spec(self, vector: Any, grid: Any) -> Any:
        return keras.KerasTensor((grid.shape[0], 1 + grid.shape[1], grid.shape[2]))

    def call(self, vector: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
        return tf.concat([vector[:, None], grid], axis=1) * (self.text_embeddings.text_deviation / self.scaler.scale)


class GroundedAnswers(keras.layers.Layer):
    """The output layer, which scores answers by their text embeddings.

    An answer's logit is the sum of its match with `answer_query`, its presence in the attended regions, a pointer score
    if the question contains it, and a fixed bonus if it was taught.

    Args:
        text_embeddings: The table of text embeddings.
        rows: Each answer's row in that table.
        trained: The number of answers, from the first, that get logits in training. The rest would only ever be wrong,
            so the model would learn to avoid them.

    Call arguments:
        answer_query: (questions, width), the kind of answer that the question calls for.
        evidence: (questions, width), a photo vector whose product with a text's vector gives that text's presence.
        pointers: (questions, steps), the score for copying each word of the question as the answer.
        tokens: (questions, steps), the word ids.
    """

    def __init__(self, text_embeddings: TextEmbeddings, rows: Sequence[int], trained: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_embeddings, self.rows, self.trained = text_embeddings, np.array(rows, np.int32), trained

    def build(self, answer_query_shape: tuple[int, ...]) -> None:
        self.bonus = self.add_weight((len(self.rows),), "zeros", trainable=False, name="bonus")

    def compute_output_spec(self, answer_query: Any, *_: Any, training: bool = False) -> Any:
        return keras.KerasTensor((answer_query.shape[0], len(self.rows)))

    def call(
        self,
        answer_query: tf.Tensor,
        evidence: tf.Tensor,
        pointers: tf.Tensor,
        tokens: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        rows = self.rows[: self.trained] if training else self.rows
        vectors, factors = self.text_embeddings(tf.constant(rows))
        # One product for both, so that an export holds the answers' vectors once.
        match, presence = tf.split(tf.matmul(tf.concat([answer_query, evidence], axis=0), vectors, transpose_b=True), 2)

        question = tf.broadcast_to(tf.range(tf.shape(tokens)[0])[:, None], tf.shape(tokens))
        column_of = np.full(self.text_embeddings.texts, -1, np.int32)  # for words that are no answer
        column_of[rows] = np.arange(len(rows))
        columns = tf.gather(column_of, tokens)
        positions = tf.stack([question, tf.maximum(columns, 0)], axis=-1)
        pointed = tf.scatter_nd(positions, tf.where(columns < 0, 0.0, pointers), tf.shape(match))

        logits = match + presence * factors + pointed
        return logits if training else logits + self.bonus
