"""Inception-v3 (Szegedy et al., 2016). The grid is the last feature map, and the vector is its average."""

from typing import Any

from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import INCEPTION
from vqa_tf.core.tensorflow_setup import keras


def build(size: int) -> keras.Model:
    """Build the pretrained network for square photos of `size` pixels."""
    tensors = INCEPTION.tensors()

    def conv_bn(x: Any, name: str, stride: int = 1, padded: bool = True) -> Any:
        weights = porting.with_batch_norm(tensors, f"{name}.conv", f"{name}.bn", epsilon=1e-3)
        return porting.convolution(x, *weights, "relu", stride=stride, padded=padded)

    def chain(x: Any, name: str, length: int) -> Any:
        for step in range(1, length + 1):
            x = conv_bn(x, f"{name}_{step}")
        return x

    def downsample(x: Any, name: str) -> Any:
        return conv_bn(x, name, stride=2, padded=False)

    def max_pool(x: Any) -> Any:
        return keras.layers.MaxPooling2D(3, strides=2)(x)

    def mixed(x: Any, block: str, *middle: Any) -> Any:
        # These weights were trained with average pools that count the padding.
        pooled = keras.layers.AveragePooling2D(3, strides=1)(keras.layers.ZeroPadding2D(1)(x))
        branches = [conv_bn(x, f"{block}.branch1x1"), *middle, conv_bn(pooled, f"{block}.branch_pool")]
        return keras.layers.concatenate(branches)

    pixels, x = porting.scaled_pixels(size)
    x = conv_bn(downsample(x, "Conv2d_1a_3x3"), "Conv2d_2a_3x3", padded=False)
    x = max_pool(conv_bn(x, "Conv2d_2b_3x3"))
    x = max_pool(conv_bn(conv_bn(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", padded=False))
    for block in ("Mixed_5b", "Mixed_5c", "Mixed_5d"):
        x = mixed(x, block, chain(x, f"{block}.branch5x5", 2), chain(x, f"{block}.branch3x3dbl", 3))
    deep = downsample(chain(x, "Mixed_6a.branch3x3dbl", 2), "Mixed_6a.branch3x3dbl_3")
    x = keras.layers.concatenate([downsample(x, "Mixed_6a.branch3x3"), deep, max_pool(x)])
    for block in ("Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e"):
        x = mixed(x, block, chain(x, f"{block}.branch7x7", 3), chain(x, f"{block}.branch7x7dbl", 5))
    shallow = downsample(chain(x, "Mixed_7a.branch3x3", 1), "Mixed_7a.branch3x3_2")
    deep = downsample(chain(x, "Mixed_7a.branch7x7x3", 3), "Mixed_7a.branch7x7x3_4")
    x = keras.layers.concatenate([shallow, deep, max_pool(x)])
    for block in ("Mixed_7b", "Mixed_7c"):
        shallow, deep = chain(x, f"{block}.branch3x3", 1), chain(x, f"{block}.branch3x3dbl", 2)
        forks = [conv_bn(shallow, f"{block}.branch3x3_2{side}") for side in "ab"]
        forks += [conv_bn(deep, f"{block}.branch3x3dbl_3{side}") for side in "ab"]
        x = mixed(x, block, *forks)
    return keras.Model(pixels, {"vector": keras.ops.mean(x, (1, 2)), "grid": x}, name="inception")
