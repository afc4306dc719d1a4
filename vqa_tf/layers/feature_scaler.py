"""A layer that normalises any backbone's features to a common scale."""

from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf


class FeatureScaler(keras.layers.Layer):
    """A layer that scales features (..., channels) to unit length, and optionally centres them.

    Without centring, all photos look much alike, and a model learns little from a small data set.

    Args:
        reads: The name of the model input whose training values must be passed to `adapt`.
        centre: Whether to subtract the training photos' mean and rescale the result.
        spread: The root-mean-square length of the centred features.
        by_photo: Whether to give unit length to a whole grid instead of each cell, so that weak cells stay weak.

    Example:
        scaler = FeatureScaler("vector_0")
        scaled = scaler(vectors)  # builds the layer
        scaler.adapt(training_vectors)
    """

    def __init__(
        self, reads: str, centre: bool = True, spread: float = 1.0, by_photo: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.reads, self.centre, self.spread, self.by_photo = reads, centre, spread, by_photo

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in ("reads", "centre", "spread", "by_photo")}

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight((1,), "ones", trainable=False, name="scale")

    def adapt(self, features: np.ndarray) -> None:
        """Set the mean and the scale from the training photos' features."""
        if self.centre:
            unit = self._unit(features.astype(np.float32)).numpy().reshape(-1, features.shape[-1])
            self.mean.assign(unit.mean(axis=0))
            self.scale.assign([self.spread / max(np.sqrt(unit.var(axis=0).sum()), 0.05)])

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return (self._unit(features) - self.mean) * self.scale

    def _unit(self, features: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(features, axis=(1, 2, 3)) if self.by_photo else unit_length(features)


def unit_length(x: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(x, axis=-1)
