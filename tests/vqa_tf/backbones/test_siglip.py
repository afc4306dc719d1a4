import numpy as np

from vqa_tf.backbones import porting, siglip
from vqa_tf.core.tensorflow_setup import keras


def norm(x, gamma, beta):
    return siglip._norm(x, {"norm.weight": gamma, "norm.bias": beta}, "norm")


def test_the_layer_norm_agrees_with_the_stock_one():
    random = np.random.default_rng(0)
    x, gamma, beta = (random.normal(size=shape).astype(np.float32) for shape in ((2, 5, 16), 16, 16))
    stock = porting.with_weights(keras.layers.LayerNormalization(epsilon=1e-6), x, gamma, beta)
    np.testing.assert_allclose(norm(x, gamma, beta), stock, atol=1e-5)


def test_the_layer_norm_rounds_as_it_did_for_the_stored_features():
    """In a large, constant row the folded order loses a small beta, and centring first would keep it."""
    assert not np.any(norm(np.full((1, 4), 4096, np.float32), np.ones(4, np.float32), np.full(4, 0.01, np.float32)))
