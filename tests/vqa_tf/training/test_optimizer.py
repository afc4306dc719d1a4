import numpy as np
import pytest

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.settings.training import FitSettings
from vqa_tf.training.optimizer import Optimizer, learning_rate

STOCK = {
    "adamw": lambda: keras.optimizers.AdamW(0.1, weight_decay=0.2, epsilon=1e-8, clipvalue=1),
    "adam": lambda: keras.optimizers.Adam(0.1, epsilon=1e-8, clipvalue=1),
    "rmsprop": lambda: keras.optimizers.RMSprop(0.1, rho=0.99, epsilon=1e-16, clipvalue=1),
    "sgd": lambda: keras.optimizers.SGD(0.1, momentum=0.9, clipvalue=1),
}


@pytest.mark.parametrize("name", STOCK)
def test_updates_equal_those_of_keras_and_spare_untouched_rows(name):
    random = np.random.default_rng(0)
    start = random.normal(size=(3, 2)).astype(np.float32)
    dense, sparse, reference = (keras.Variable(start) for _ in range(3))
    settings = FitSettings(optimizer=name, weight_decay=0.2 * (name == "adamw"), clip_value=1)
    ours, stock = Optimizer(settings, [dense, sparse]), STOCK[name]()
    apply = tf.function(ours.apply, autograph=False)
    for step in (1.0, 2.0, 3.0):
        gradient = tf.constant(random.normal(size=(3, 2)), tf.float32)
        halves = tf.IndexedSlices(tf.gather(gradient, [2, 0, 2]) * [[0.5], [1], [0.5]], tf.constant([2, 0, 2]))
        apply([gradient, halves], tf.constant(0.1), tf.constant(step))
        stock.apply([gradient], [reference])
    np.testing.assert_allclose(dense.numpy(), reference.numpy(), atol=1e-4)
    np.testing.assert_allclose(sparse.numpy(), np.where([[1], [0], [1]], reference.numpy(), start), atol=1e-4)


def test_schedules():
    rates = [learning_rate(FitSettings(learning_rate=1), step, 1000) for step in range(1000)]
    assert (np.argmax(rates), max(rates), rates[0], rates[-1]) == pytest.approx((200, 1, 0, 0), abs=0.01)
    assert learning_rate(FitSettings(learning_rate=1, schedule="exponential"), 100_000, 150_000) == pytest.approx(0.09)
