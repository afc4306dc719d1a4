"""Architecture 2 of the thesis (after Ren et al., 2015): the photo is the LSTM's first word."""

from typing import Any

from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.models import blocks
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.tokenizer import START


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    """Run the LSTM over the photo and the question, and classify its last hidden state."""
    state, image_embeddings = encode(blueprint.settings, blocks.word_embedding(blueprint), inputs)
    return Outputs(blocks.classifier(blueprint, state[:, -blueprint.settings.lstm_size :]), image_embeddings)


def embed(settings: ModelSettings, embedding: keras.Layer, words: Any) -> Any:
    """Return the LSTM's input vector for each word id."""
    return embedding(words)


def encode(settings: ModelSettings, embedding: keras.Layer, inputs: Inputs) -> tuple[Any, list[Any]]:
    """Return the LSTM's final state after the photo, START and the words, and the list of image embeddings.

    Photos and words are rows of one table, so questions about the same photo share their first steps.
    """
    tokens = keras.ops.pad(inputs.tokens, [[0, 0], [1, 0]], constant_values=START)
    words, rows = blocks.distinct_words(settings, tokens)
    table = embed(settings, embedding, words)
    if inputs.photos:
        features = blocks.dropout(settings, blocks.scaled_photos(settings, inputs))
        image_embeddings = [keras.layers.Dense(settings.embedding_size, name="photo")(features)]
        table, photo_row = (
            keras.ops.concatenate([table, *image_embeddings]),
            keras.ops.expand_dims(inputs.photo_index, 1),
        )
    else:  # zeros stand in for the photo
        image_embeddings, table, photo_row = (
            [],
            keras.ops.pad(table, [[0, 1], [0, 0]]),
            keras.ops.zeros_like(rows[:, :1]),
        )
    word_count = keras.ops.sum(keras.ops.ones_like(words))  # `ops.size` gives None for a length that varies
    rows = keras.ops.concatenate([photo_row + word_count, rows], axis=1)
    return blocks.lstm(settings)(table, rows)[1], image_embeddings
