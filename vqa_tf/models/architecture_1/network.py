"""Architecture 1 of the thesis (after Lu et al., 2015): an LSTM's last state times the photo's vector."""

import dataclasses
from typing import Any

from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.models import blocks
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.settings.training import ModelSettings

# A photo factor that starts near a constant lets the question be learnt first. On small data, a plain
# product of two random branches scores below a model that never sees the photo. The skip connection
# has the same effect.
_PHOTO_BIAS = 0.7


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    """Encode the question and the photo separately, multiply them, and classify the product."""
    settings = blueprint.settings
    tokens, index = blocks.distinct_questions(settings, inputs.tokens)
    state, _ = encode(settings, blocks.word_embedding(blueprint), dataclasses.replace(inputs, tokens=tokens))
    question = keras.ops.take(project_question(settings, state), index, axis=0)
    if not inputs.photos:
        return Outputs(blocks.classifier(blueprint, question))
    photo = project_photo(settings, inputs)
    product = question * inputs.for_questions(photo)
    logits = blocks.classifier(blueprint, question + product if settings.skip_connection else product)
    return Outputs(logits, [photo], photo_comes_last=True)


def embed(settings: ModelSettings, embedding: keras.Layer, words: Any) -> Any:
    """Return the LSTM's input vector for each word id."""
    return keras.ops.tanh(blocks.dropout(settings, embedding(words)))


def encode(settings: ModelSettings, embedding: keras.Layer, inputs: Inputs) -> tuple[Any, list[Any]]:
    """Return the LSTM's final state (questions, 2 * layers * lstm_size) and an empty list of image embeddings."""
    words, rows = blocks.distinct_words(settings, inputs.tokens)
    return blocks.lstm(settings)(embed(settings, embedding, words), rows)[1], []


def project_question(settings: ModelSettings, state: Any) -> Any:
    """Project the LSTM's state to (questions, fusion_size)."""
    return keras.layers.Dense(settings.fusion_size, "tanh", name="question")(blocks.dropout(settings, state))


def project_photo(settings: ModelSettings, inputs: Inputs) -> Any:
    """Project the image features to (photos, fusion_size)."""
    bias = keras.initializers.Constant(0 if settings.skip_connection else _PHOTO_BIAS)
    layer = keras.layers.Dense(settings.fusion_size, "tanh", bias_initializer=bias, name="photo")
    return layer(blocks.dropout(settings, blocks.scaled_photos(settings, inputs)))
