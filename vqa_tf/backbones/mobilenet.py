"""MobileNetV3-Large (Howard et al., 2019). The vector is the layer before the classifier."""

from typing import Any

from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import MOBILENET
from vqa_tf.core.tensorflow_setup import keras

_STAGES = (  # blocks, stride of the first, activation
    (2, 2, "relu"),
    (3, 2, "relu"),
    (4, 2, "hard_swish"),
    (2, 1, "hard_swish"),
    (3, 2, "hard_swish"),
)


def build(size: int) -> keras.Model:
    """Build the pretrained network for square photos of `size` pixels."""
    tensors = MOBILENET.tensors()

    def conv_bn(x: Any, name: str, norm: str, activation: str | None, stride: int = 1) -> Any:
        weights = porting.with_batch_norm(tensors, name, norm, epsilon=1e-5)
        return porting.convolution(x, *weights, activation, stride=stride)

    def conv(x: Any, name: str, activation: str) -> Any:
        return porting.convolution(x, *porting.weight_and_bias(tensors, name), activation)

    def inverted_residual(x: Any, name: str, stride: int, activation: str) -> Any:
        y = conv_bn(x, f"{name}.conv_pw", f"{name}.bn1", activation)
        y = conv_bn(y, f"{name}.conv_dw", f"{name}.bn2", activation, stride)
        if f"{name}.se.conv_reduce.weight" in tensors:
            gate = conv(keras.ops.mean(y, (1, 2), keepdims=True), f"{name}.se.conv_reduce", "relu")
            y = y * conv(gate, f"{name}.se.conv_expand", "hard_sigmoid")
        y = conv_bn(y, f"{name}.conv_pwl", f"{name}.bn3", None)
        return x + y if x.shape == y.shape else y

    pixels, x = porting.scaled_pixels(size, porting.IMAGENET_MEAN, porting.IMAGENET_DEVIATION)
    x = conv_bn(x, "conv_stem", "bn1", "hard_swish", stride=2)
    y = conv_bn(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", "relu")
    x = x + conv_bn(y, "blocks.0.0.conv_pw", "blocks.0.0.bn2", None)
    for stage, (blocks, stride, activation) in enumerate(_STAGES, start=1):
        for block in range(blocks):
            x = inverted_residual(x, f"blocks.{stage}.{block}", 1 if block else stride, activation)
    grid = conv_bn(x, "blocks.6.0.conv", "blocks.6.0.bn1", "hard_swish")
    pooled = keras.ops.mean(grid, (1, 2))
    vector = porting.dense(pooled, *porting.weight_and_bias(tensors, "conv_head"), "hard_swish")
    return keras.Model(pixels, {"vector": vector, "grid": grid}, name="mobilenet")
