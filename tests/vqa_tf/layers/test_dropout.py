import numpy as np
import pytest

from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.layers.dropout import Dropout

ONES = tf.ones((201, 3, 333))


@pytest.mark.parametrize("rate", [0.0, 0.01, 0.3, 0.9])
def test_it_drops_the_asked_share_and_keeps_the_mean(rate):
    layer = Dropout(rate, seed=0)
    dropped = layer(ONES, training=True).numpy()
    assert (dropped == 0).mean() == pytest.approx(rate, abs=0.005) and dropped.mean() == pytest.approx(1, abs=0.02)
    assert np.array_equal(layer(ONES), ONES)


def test_each_call_has_a_new_mask_which_an_axis_can_share():
    layer = Dropout(0.5, noise_shape=(None, 1, None), seed=0)
    first, second = (layer(ONES, training=True).numpy() for _ in range(2))
    assert (first == first[:, :1]).all() and (first != second).mean() == pytest.approx(0.5, abs=0.01)
