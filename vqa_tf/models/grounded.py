"""The grounded model: words, answers and photos share one pretrained space, so a new word needs no training."""

from typing import Any

from vqa_tf.models import blocks
from vqa_tf.models.grounded_answers import GroundedAnswers
from vqa_tf.models.lexicon import Lexicon, answer_text, lexicon_texts
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.models.packed_words import PackedWords
from vqa_tf.models.photo_scaler import PhotoScaler
from vqa_tf.tensorflow_setup import keras, tf

GLIMPSES = 2
CELL_SIZE = 128
SPREAD = 3.0
USE_PRESENCE = 1.0
USE_CELLS = 1.0
WORD_INPUT_DROPOUT = 0.1


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    settings, ops, dense = blueprint.settings, keras.ops, keras.layers.Dense
    texts = {text: row for row, text in enumerate(lexicon_texts(blueprint.vocabulary, blueprint.answers))}
    lexicon = Lexicon(len(texts), inputs.photos["vector_0"].shape[-1], name="lexicon")
    words, factors = lexicon(inputs.tokens)  # (questions, steps, width), (questions, steps)

    # Once a photo. Region 0 is the whole photo, and the rest are the grid's cells.
    whole = PhotoScaler("vector_0", spread=SPREAD, name="scale_vector_0")
    cell = PhotoScaler("grid_0", spread=SPREAD, name="scale_grid_0")
    vector, grid = whole(inputs.photos["vector_0"]), cell(inputs.photos["grid_0"])
    grid = ops.reshape(grid, (-1, grid.shape[1] * grid.shape[2], lexicon.width))
    codes = [
        _Regions(lexicon, whole)(vector, grid * USE_CELLS),
        dense(settings.fusion_size, "tanh", name="photo")(blocks.dropped(settings, vector)),
        dense(CELL_SIZE, "tanh", name="cells")(grid * USE_CELLS),
    ]
    regions, photo, cells = map(inputs.for_questions, codes)

    # The LSTM reads each word's vector beside how present it is: overall, at most, and in how many cells.
    presence = ops.einsum("qtd,qrd->qtr", words, regions) * ops.expand_dims(factors, -1) * USE_PRESENCE
    in_cells = presence[:, :, 1:]
    seen = ops.stack(
        [
            presence[:, :, 0],
            ops.max(in_cells, -1),
            *(ops.mean(ops.sigmoid(3 * (in_cells - level)), -1) * 5 for level in (1.5, 3)),
        ],
        -1,
    )
    table, rows = PackedWords()(words, inputs.tokens)
    table = dense(settings.embedding_size, name="words")(keras.layers.Dropout(WORD_INPUT_DROPOUT)(table))
    table += dense(settings.embedding_size, use_bias=False, name="presence")(PackedWords()(seen, inputs.tokens)[0])
    outputs, state = blocks.lstm(settings)(blocks.dropped(settings, ops.tanh(table)), rows)
    state = blocks.dropped(settings, state)

    # Each glimpse looks where the words that it picks are present, at cells that suit the question, or at a place.
    picks = dense(GLIMPSES + 1, use_bias=False, name="picks")(outputs)  # (questions, steps, glimpses + pointer)
    queries = ops.reshape(dense(GLIMPSES * CELL_SIZE, name="queries")(state), (-1, GLIMPSES, CELL_SIZE))
    places = ops.reshape(
        dense(GLIMPSES * cells.shape[1], kernel_initializer="zeros", name="places")(state),
        (-1, GLIMPSES, cells.shape[1]),
    )
    by_words = ops.einsum("qtg,qtr->qgr", picks[:, :, :GLIMPSES], in_cells)
    attention = ops.softmax(by_words + ops.einsum("qgk,qrk->qgr", queries, cells) * CELL_SIZE**-0.5 + places)
    glimpses = ops.reshape(ops.matmul(attention, cells), (-1, GLIMPSES * CELL_SIZE))

    question = dense(settings.fusion_size, "tanh", name="question")(state)
    looked = dense(settings.fusion_size, "tanh", name="glimpses")(blocks.dropped(settings, glimpses))
    fused = ops.concatenate([question * (1 + photo), question * looked], axis=1)
    hidden = blocks.dropped(
        settings, dense(settings.fusion_size, "gelu", name="hidden")(blocks.dropped(settings, fused))
    )

    # Presence is linear in the photo, so the gated sum of the whole and the glimpses is one vector.
    gates = dense(1 + GLIMPSES, bias_initializer=keras.initializers.Constant(0.3), name="gates")(hidden) * USE_PRESENCE
    weights = ops.concatenate([gates[:, :1], ops.einsum("qg,qgr->qr", gates[:, 1:], attention)], axis=1)
    evidence = ops.einsum("qr,qrd->qd", weights, regions)
    pointers = picks[:, :, GLIMPSES] + dense(1, name="pointer")(hidden)
    answer_rows = [texts[answer_text(answer, blueprint.vocabulary)] for answer in blueprint.answers]
    groups = blueprint.answer_groups
    head = GroundedAnswers(lexicon, answer_rows, groups.common, groups.common + groups.rare, name="grounded_answers")
    return Outputs(head(hidden, evidence, pointers, inputs.tokens), codes)


class _Regions(keras.layers.Layer):
    """The whole photo and its cells, (photos, 1 + cells, width), ready for products with text vectors."""

    def __init__(self, lexicon: Lexicon, whole: PhotoScaler, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lexicon, self.whole = lexicon, whole

    def compute_output_spec(self, vector: Any, grid: Any) -> Any:
        return keras.KerasTensor((grid.shape[0], 1 + grid.shape[1], grid.shape[2]))

    def call(self, vector: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
        return tf.concat([vector[:, None], grid], axis=1) * (self.lexicon.text_deviation / self.whole.scale)
