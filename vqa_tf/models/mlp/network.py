"""The basic model of Sharma et al.: the photo's vector joined to the question's, then two hidden layers."""

from typing import Any

from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.core.weights import WORD_VECTORS
from vqa_tf.layers.words import WeightedWords
from vqa_tf.models import blocks
from vqa_tf.models.network import Blueprint, Inputs, Outputs
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.tokenizer import UNKNOWN

ops, Dense = keras.ops, keras.layers.Dense


def build(blueprint: Blueprint, inputs: Inputs) -> Outputs:
    """Join the question and the photo, and classify them with two hidden layers."""
    # A dense layer on a concatenation is the sum of one on each part, so the photo's term is computed once per photo.
    joined, image_embeddings = question_term(blueprint, inputs.tokens, stored_vectors(blueprint)), []
    if inputs.photos:
        image_embeddings = [photo_term(blueprint.settings, blocks.scaled_photos(blueprint.settings, inputs))]
        joined += inputs.for_questions(image_embeddings[0])
    return Outputs(blocks.classifier(blueprint, hidden_layers(blueprint.settings, joined)), image_embeddings)


def stored_vectors(blueprint: Blueprint) -> keras.layers.Embedding:
    """Return the frozen embedding layer that holds `--vectors`. The bag-of-words encoder does not use it."""
    size, name = blueprint.settings.embedding_size, WORD_VECTORS.partition("/")[0]
    return keras.layers.Embedding(len(blueprint.vocabulary), size, "zeros", trainable=False, name=name)


def question_term(blueprint: Blueprint, tokens: Any, vectors: keras.Layer, prefix: str = "") -> Any:
    """Return the question's term in the first hidden layer, of shape (questions, fusion_size)."""
    settings = blueprint.settings
    words, rows = blocks.distinct_words(settings, tokens)
    known = ops.cast(ops.greater(tokens, UNKNOWN), "float32")
    if settings.encoder == "bow":  # counts times a kernel is a sum of the kernel's rows
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        kernel = keras.layers.Embedding(
            len(blueprint.vocabulary), settings.fusion_size, initializer, name=f"{prefix}words"
        )
        return WeightedWords()(blocks.dropout(settings, kernel(words)), rows, known)
    if settings.encoder == "mean":
        question = WeightedWords()(vectors(words), rows, known / ops.maximum(ops.sum(known, 1, keepdims=True), 1))
    else:
        _, state = blocks.lstm(settings, f"{prefix}encoder")(vectors(words), rows)
        question = blocks.dropout(settings, state[:, -settings.lstm_size :])
    return Dense(settings.fusion_size, name=f"{prefix}question")(question)


def photo_term(settings: ModelSettings, features: Any, prefix: str = "") -> Any:
    """Return the photo's term in the first hidden layer, of shape (photos, fusion_size)."""
    return Dense(settings.fusion_size, use_bias=False, name=f"{prefix}photo")(blocks.dropout(settings, features))


def hidden_layers(settings: ModelSettings, joined: Any, prefix: str = "") -> Any:
    """Activate the first hidden layer, whose summed terms are `joined`, and apply the second."""
    return Dense(settings.fusion_size, "relu", name=f"{prefix}hidden")(blocks.dropout(settings, ops.relu(joined)))
