import numpy as np

from vqa_tf.backbones.porting import loaded
from vqa_tf.backbones.siglip import FoldedLayerNormalization
from vqa_tf.tensorflow_setup import keras


def test_the_folded_layer_norm_agrees_with_the_stock_one():
    random = np.random.default_rng(0)
    x, gamma, beta = (random.normal(size=shape).astype(np.float32) for shape in ((2, 5, 16), 16, 16))
    folded, stock = (
        loaded(kind(epsilon=1e-6), x, gamma, beta)
        for kind in (FoldedLayerNormalization, keras.layers.LayerNormalization)
    )
    np.testing.assert_allclose(folded, stock, atol=1e-5)


def test_the_layer_norm_rounds_as_it_did_for_the_stored_features():
    """In a large, constant row the folded order loses a small beta, and centring first would keep it."""
    x, gamma, beta = np.full((1, 4), 4096, np.float32), np.ones(4, np.float32), np.full(4, 0.01, np.float32)
    assert not np.any(loaded(FoldedLayerNormalization(epsilon=1e-6), x, gamma, beta))
