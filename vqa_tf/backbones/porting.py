"""Building Keras layers from PyTorch weight tensors."""

from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras

Tensors = dict[str, np.ndarray]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def scaled_pixels(size: int, mean: Any = 0.5, deviation: Any = 0.5) -> tuple[Any, Any]:
    """Return a model's uint8 input, and that input scaled to [0, 1] and standardised."""
    pixels = keras.Input((size, size, 3), dtype="uint8", name="pixels")
    scale = (1 / (255 * np.array(deviation))).astype(np.float32)
    offset = (np.array(mean) / np.array(deviation)).astype(np.float32)
    if scale.ndim:  # LiteRT is ten times as quick with a whole row of constants as with three
        scale, offset = np.tile(scale, (size, 1)), np.tile(offset, (size, 1))
    return pixels, keras.ops.cast(pixels, "float32") * scale - offset


def with_weights(layer: keras.Layer, x: Any, *weights: np.ndarray) -> Any:
    """Apply `layer` to `x`, set its weights, and return its output."""
    output = layer(x)
    layer.set_weights(weights)
    return output


def weight_and_bias(tensors: Tensors, name: str) -> tuple[np.ndarray, np.ndarray]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def with_batch_norm(tensors: Tensors, name: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Fold a batch norm into the convolution before it, and return the resulting weight and bias."""
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + epsilon)
    bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    return tensors[f"{name}.weight"] * scale[:, None, None, None], bias


def dense(x: Any, weight: np.ndarray, bias: np.ndarray, activation: str | None = None) -> Any:
    """Apply a dense layer with PyTorch's (out, in) weights to `x`."""
    layer = keras.layers.Dense(len(weight), activation=activation, kernel_initializer="zeros")
    return with_weights(layer, x, weight.reshape(len(weight), -1).T, bias)


def convolution(
    x: Any,
    weight: np.ndarray,  # (out, in, height, width); in is 1 for a depthwise convolution
    bias: np.ndarray,
    activation: str | None = None,
    *,
    stride: int = 1,
    padded: bool = True,
) -> Any:
    """Apply a convolution with PyTorch's weights and padding to `x`."""
    filters, channels, *window = weight.shape
    if padded and stride > 1:  # PyTorch pads both sides; "same" would pad only the far one
        x, padded = keras.layers.ZeroPadding2D(window[0] // 2)(x), False
    options = {"strides": stride, "padding": "same" if padded else "valid", "activation": activation}
    if channels == 1:
        layer = keras.layers.DepthwiseConv2D(window, depthwise_initializer="zeros", **options)
        return with_weights(layer, x, weight.transpose(2, 3, 0, 1), bias)
    layer = keras.layers.Conv2D(filters, window, kernel_initializer="zeros", **options)
    return with_weights(layer, x, weight.transpose(2, 3, 1, 0), bias)
