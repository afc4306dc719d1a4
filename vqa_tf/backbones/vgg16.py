"""VGG-16 (Simonyan and Zisserman, 2015). The vector is fc7 after its ReLU; the grid is pool5."""

from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import VGG16
from vqa_tf.core.tensorflow_setup import keras

_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # positions in torchvision's list
_FC6_SIDE = 7


def build(size: int) -> keras.Model:
    """Build the pretrained network for square photos of `size` pixels."""
    tensors = VGG16.tensors()
    pixels, grid = porting.scaled_pixels(size, porting.IMAGENET_MEAN, porting.IMAGENET_DEVIATION)
    for block in _BLOCKS:
        for position in block:
            grid = porting.convolution(grid, *porting.weight_and_bias(tensors, f"features.{position}"), "relu")
        grid = keras.layers.MaxPooling2D()(grid)

    x = grid if grid.shape[1] == _FC6_SIDE else keras.layers.Resizing(_FC6_SIDE, _FC6_SIDE)(grid)
    weight, bias = porting.weight_and_bias(tensors, "pre_logits.fc1")
    x = porting.dense(keras.layers.Flatten()(x), weight.transpose(0, 2, 3, 1), bias, "relu")
    vector = porting.dense(x, *porting.weight_and_bias(tensors, "pre_logits.fc2"), "relu")
    return keras.Model(pixels, {"vector": vector, "grid": grid}, name="vgg16")
