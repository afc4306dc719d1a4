import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.layers.prefix_lstm import PrefixLSTM
from vqa_tf.layers.trie_lstm import build_trie

STEPS, UNITS, WORDS = 5, 3, 3
batches = st.lists(st.lists(st.integers(0, WORDS - 1), max_size=STEPS), min_size=1, max_size=9).filter(any)


def padded(sequences):
    return np.array([[*sequence, *[-1] * (STEPS - len(sequence))] for sequence in sequences], np.int32)


def layer_pair(layers):
    fast, stock = (PrefixLSTM(UNITS, layers, share_prefixes=share) for share in (True, False))
    for layer in (fast, stock):
        layer.build((None, 4))
    stock.set_weights(fast.get_weights())
    return fast, stock


@functools.cache
def outputs_and_gradients(layers, with_state):
    def traced(layer):
        @tf.function(
            input_signature=[
                tf.TensorSpec((WORDS, 4)),
                tf.TensorSpec((None, STEPS), tf.int32),
                tf.TensorSpec((None, 2 * layers * UNITS)),
            ],
            autograph=False,
        )
        def run(table, rows, state):
            watched = [table, *(weight.value for weight in layer.weights), *([state] if with_state else [])]
            with tf.GradientTape() as tape:
                tape.watch(watched)
                results = layer(table, rows, state if with_state else None, training=True)
                loss = sum(tf.reduce_sum(x * tf.random.stateless_normal(tf.shape(x), (1, 2))) for x in results)
            return [*results, *map(tf.convert_to_tensor, tape.gradient(loss, watched))]

        return run

    return [traced(layer) for layer in layer_pair(layers)]


@pytest.mark.parametrize(("layers", "with_state"), [(1, False), (2, False), (2, True)])
@given(batches)
def test_outputs_and_gradients_equal_the_stock_layers(layers, with_state, sequences):
    random = np.random.default_rng(0)
    table, state = random.normal(size=(WORDS, 4)), random.normal(size=(len(sequences), 2 * layers * UNITS))
    fast, stock = (
        run(np.float32(table), padded(sequences), np.float32(state))
        for run in outputs_and_gradients(layers, with_state)
    )
    for ours, theirs in zip(fast, stock, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.parametrize("sequences", [[[1]], [[0, 2, 1]], [[2] * STEPS], [[0, 1], [0, 1, 2]]])
def test_prediction_equals_the_stock_layers_for_one_sequence_and_for_several(sequences):
    table, rows = tf.random.stateless_normal((WORDS, 4), (0, 0)), tf.constant(padded(sequences))
    fast, stock = layer_pair(2)
    for ours, theirs in zip(fast(table, rows), stock(table, tf.tile(rows, (2, 1))), strict=True):
        np.testing.assert_allclose(ours, theirs[: len(sequences)], atol=1e-5)


@given(batches)
def test_the_forest_has_one_node_for_each_different_opening(sequences):
    trie = build_trie(tf.constant(padded(sequences)), tf.zeros(len(sequences), tf.int32), tf.constant(1))
    prefixes = {tuple(sequence[: end + 1]) for sequence in sequences for end in range(len(sequence))}
    assert len(trie.input_row) == len(prefixes)
