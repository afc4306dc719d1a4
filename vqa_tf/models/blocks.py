"""Building blocks shared by the architectures and autoencoders. Weights transfer between layers of the same name."""

from typing import Any

from vqa_tf.core.tensorflow_setup import HAS_GPU, keras, tf
from vqa_tf.layers.dropout import Dropout
from vqa_tf.layers.feature_scaler import FeatureScaler
from vqa_tf.layers.prefix_lstm import PrefixLSTM
from vqa_tf.layers.words import DistinctQuestions, DistinctWords
from vqa_tf.models.network import Blueprint, Inputs
from vqa_tf.settings.training import ModelSettings


def word_embedding(blueprint: Blueprint) -> keras.layers.Embedding:
    """Return the trainable word embedding layer."""
    return keras.layers.Embedding(
        len(blueprint.vocabulary),
        blueprint.settings.embedding_size,
        embeddings_initializer=keras.initializers.RandomNormal(stddev=0.3),
        name="words",
    )


def distinct_words(settings: ModelSettings, tokens: Any) -> tuple[Any, Any]:
    """Return the batch's distinct word ids and each token's index among them. See `DistinctWords`."""
    return DistinctWords(settings.share_prefixes and not HAS_GPU)(tokens)


def distinct_questions(settings: ModelSettings, tokens: Any) -> tuple[Any, Any]:
    """Return the batch's distinct questions and each one's index among them. See `DistinctQuestions`."""
    return DistinctQuestions(settings.share_prefixes and not HAS_GPU)(tokens)


def lstm(settings: ModelSettings, name: str = "encoder") -> PrefixLSTM:
    return PrefixLSTM(settings.lstm_size, settings.lstm_layers, settings.dropout, settings.share_prefixes, name=name)


def dropout(settings: ModelSettings, x: Any) -> Any:
    return Dropout(settings.dropout)(x)


def scaled_photos(settings: ModelSettings, inputs: Inputs, part: str = "vector", spread: float = 1.0) -> Any:
    """Normalise each backbone's features, and concatenate them (early fusion)."""
    scaled = [
        FeatureScaler(name, settings.centre_features, spread, part == "grid", name=f"scale_{name}")(features)
        for name, features in inputs.photos.items()
        if name.startswith(part)
    ]
    return scaled[0] if len(scaled) == 1 else keras.layers.concatenate(scaled)


def per_cell(layer: keras.layers.Dense, cells: Any) -> Any:
    """Apply a dense layer to (photos, cells, width), flattened so that its gradient is one matrix product."""
    return keras.ops.reshape(layer(keras.ops.reshape(cells, (-1, cells.shape[2]))), (-1, cells.shape[1], layer.units))


class Products(keras.layers.Layer):
    """A layer that takes dot products of (questions, m, width) and (questions, n, width), giving (questions, m, n).

    It needs no einsum and no transposed copy.
    """

    def compute_output_spec(self, left: Any, right: Any) -> Any:
        return keras.KerasTensor((*left.shape[:2], right.shape[1]))

    def call(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.matmul(left, right, transpose_b=True)


def classifier(blueprint: Blueprint, x: Any) -> Any:
    """Apply dropout and the output layer, and return logits of shape (questions, answers)."""
    return keras.layers.Dense(len(blueprint.answers), name="answers")(dropout(blueprint.settings, x))
