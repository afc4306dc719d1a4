"""Pretrained image networks as Keras models: uint8 pixels in, a `vector` and a `grid` of regions out."""
