"""Quantising a backbone's weights to int8 so that rounding errors cancel (GPTQ, Frantar et al., 2023).

With plain rounding, Inception's features have a cosine of only 0.997 to the float ones. Here each weight also
compensates for the errors of those rounded before it, as far as their inputs are correlated. The correlations are
measured on generated pictures.
"""

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.images import generated_picture

_PICTURES = 16
_MIN_KERNEL_SIZE = 1024  # the converter leaves smaller ones in float
_MAX_INPUTS = 5000  # the cost is cubic in a filter's inputs
_MAX_SAMPLES = 8192
_BLOCK = 64


def quantize_kernels(backbone: keras.Model) -> None:
    """Round the kernels in place to values that the TFLite converter's int8 quantisation leaves unchanged."""
    layers = [
        layer
        for layer in backbone.layers
        if isinstance(layer, keras.layers.Conv2D | keras.layers.Dense)
        and np.prod(layer.kernel.shape) >= _MIN_KERNEL_SIZE
        and np.prod(layer.kernel.shape[:-1]) <= _MAX_INPUTS
    ]
    if not layers:
        return
    size = backbone.input.shape[1]
    pixels = np.stack([np.asarray(generated_picture(seed, size)) for seed in range(_PICTURES)])
    with tf.device("/device:CPU:0"):  # a GPU's arithmetic differs slightly, and would lead to other weights
        _smooth_channels(backbone, pixels)
        inputs = keras.Model(backbone.input, [layer.input for layer in layers])(pixels)
        for layer, x in zip(layers, inputs, strict=True):
            kernel = layer.kernel.numpy()
            samples = _filter_inputs(layer, x)
            correlation = tf.matmul(samples, samples, transpose_a=True).numpy()
            layer.kernel.assign(round_jointly(kernel.reshape(len(correlation), -1), correlation).reshape(kernel.shape))


def _smooth_channels(backbone: keras.Model, pixels: np.ndarray) -> None:
    """Move the scale of layer norms' outlier channels into the dense layers that follow (SmoothQuant).

    The float result is the same, but int8 activations no longer spend their range on a few channels.
    """
    norms = [layer for layer in backbone.layers if isinstance(layer, keras.layers.LayerNormalization)]
    if not norms:
        return
    dense_layers = [layer for layer in backbone.layers if isinstance(layer, keras.layers.Dense)]
    outputs = keras.Model(backbone.input, [norm.output for norm in norms])(pixels)
    for norm, output in zip(norms, outputs, strict=True):
        mean, deviation = np.mean(output, axis=(0, 1)), np.std(output, axis=(0, 1))
        scale = (deviation / np.median(deviation)).clip(1) ** 0.75
        norm.gamma.assign(norm.gamma / scale)
        norm.beta.assign((norm.beta - mean) / scale)
        for reader in (layer for layer in dense_layers if layer.input is norm.output):
            reader.bias.assign_add(mean @ reader.kernel.numpy())
            reader.kernel.assign(reader.kernel * scale[:, None])


def _filter_inputs(layer: keras.Layer, x: tf.Tensor) -> tf.Tensor:
    """Return samples of the input to one of the layer's filters, of shape (samples, inputs)."""
    if isinstance(layer, keras.layers.Conv2D):
        step = 1 + int(np.sqrt(np.prod(x.shape[:-1]) / _MAX_SAMPLES))
        x = tf.image.extract_patches(x, (1, *layer.kernel_size, 1), (1, step, step, 1), (1, 1, 1, 1), "SAME")
    return tf.reshape(x, (-1, x.shape[-1]))


def round_jointly(kernel: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Round (inputs, filters) weights to 255 levels a filter, keeping the filters' outputs close."""
    scale = np.abs(kernel).max(axis=0).clip(1e-20) / 127
    exact = kernel / scale
    # Damping keeps the result from fitting the few pictures too closely.
    damping = 0.1 * np.diag(correlation) + 0.05 * np.diag(correlation).mean() + 1e-12
    factor = np.linalg.cholesky(correlation + np.diag(damping))
    feedback = np.ascontiguousarray((factor / np.diag(factor)).T)  # (input, input rounded earlier)
    error = np.zeros_like(exact)
    for end in range(len(exact), 0, -_BLOCK):
        start = max(end - _BLOCK, 0)
        target = exact[start:end] + feedback[start:end, end:] @ error[end:]
        for row in reversed(range(start, end)):
            value = target[row - start] + feedback[row, start:end] @ error[start:end]
            value = np.where(np.abs(exact[row]) > 126.99, exact[row], value)  # the largest sets the scale
            error[row] = exact[row] - np.rint(value).clip(-127, 127)
    return (exact - error) * scale
