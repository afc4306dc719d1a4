"""An LSTM that runs over a trie of sequences, level by level, with a hand-written gradient.

Each parent is multiplied by the recurrent kernel once, however many children it has. The kernel's gradient is one
matrix product after the backward loop, instead of one at each step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vqa_tf.core.tensorflow_setup import tf

_MAX_STEPS = 260  # the limit on --max-words, and the few steps that an architecture puts before them


class Trie(NamedTuple):
    """The prefix tree of a batch of sequences. Node ids are ordered by level, starting with the roots at level 0."""

    node_at: tf.Tensor
    """(sequences, 1 + steps): the node reached after each step; the root at 0, and 0 in the padding."""
    input_row: tf.Tensor
    """(nodes after the roots,): the row of the input table that leads to each."""
    parent_slot: tf.Tensor
    """(nodes after the roots,): each one's parent, as a position in `parents`."""
    parents: tf.Tensor
    """The ids of nodes that have children, ordered by level."""
    node_bounds: tf.Tensor
    """Level l holds the ids from node_bounds[l] up to node_bounds[l + 1]."""
    parent_bounds: tf.Tensor
    """The same for positions in `parents`."""


def build_trie(rows: tf.Tensor, root_of: tf.Tensor, roots: tf.Tensor) -> Trie:
    """Merge sequences into a trie, in which equal prefixes with the same root share their nodes.

    `rows` is (sequences, steps), with -1 as padding on the right. `root_of` gives each sequence's root, and `roots` is
    the number of roots.
    """
    # A running 64-bit hash identifies each prefix, so that one `unique` finds all nodes without a loop.
    factors = np.random.default_rng(0).integers(-(2**63), 2**63, (1 + _MAX_STEPS, 1)) | 1
    by_step = tf.concat([root_of[None], tf.transpose(rows)], axis=0)  # (1 + steps, sequences)
    hashes = tf.cumsum((tf.cast(by_step, tf.int64) + 1) * tf.constant(factors)[: tf.shape(by_step)[0]])

    positions = tf.cast(tf.where(by_step[1:] >= 0), tf.int32) + [1, 0]  # noqa: RUF005  (step, sequence) pairs
    node_hashes, node_of = tf.unique(tf.gather_nd(hashes, positions))
    first_position = tf.math.unsorted_segment_min(tf.range(tf.shape(positions)[0]), node_of, tf.size(node_hashes))
    node_positions = tf.gather(positions, first_position)
    node_at = tf.tensor_scatter_nd_update(tf.maximum(by_step, 0), positions, node_of + roots)

    parents, parent_slot = tf.unique(tf.gather_nd(node_at, node_positions - [1, 0]))
    level_sizes = tf.math.bincount(node_positions[:, 0], minlength=1)[1:]
    node_bounds = tf.cumsum(tf.concat([[0, roots], level_sizes], axis=0))
    is_below = parents[None] < node_bounds[:, None]
    parent_bounds = tf.reduce_sum(tf.cast(is_below, tf.int32), axis=1)
    input_row = tf.gather_nd(by_step, node_positions)
    return Trie(tf.transpose(node_at), input_row, parent_slot, parents, node_bounds, parent_bounds)


class Gates(NamedTuple):
    """The activations of one LSTM step, each of shape (nodes, units)."""

    input: tf.Tensor
    forget: tf.Tensor
    candidate: tf.Tensor
    output: tf.Tensor
    old_cell: tf.Tensor
    squashed_cell: tf.Tensor


def lstm_step(preactivation: tf.Tensor, old_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Gates]:
    """Return the hidden state, cell and activations. `preactivation` is (nodes, 4 * units) in Keras's gate order."""
    i, f, g, o = tf.split(preactivation, 4, axis=1)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    cell = f * old_cell + i * g
    squashed = tf.tanh(cell)
    return o * squashed, cell, Gates(i, f, g, o, old_cell, squashed)


def _step_gradient(gates: Gates, d_hidden: tf.Tensor, d_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the gradients of the preactivation and of the previous cell."""
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_cell += through_tanh(y=gates.squashed_cell, dy=d_hidden * gates.output)
    d_gates = [
        through_sigmoid(y=gates.input, dy=d_cell * gates.candidate),
        through_sigmoid(y=gates.forget, dy=d_cell * gates.old_cell),
        through_tanh(y=gates.candidate, dy=d_cell * gates.input),
        through_sigmoid(y=gates.output, dy=d_hidden * gates.squashed_cell),
    ]
    return tf.concat(d_gates, axis=1), d_cell * gates.forget


def _level(trie: Trie, level: tf.Tensor) -> tuple[slice, tf.Tensor, tf.Tensor]:
    """Return a level's nodes (not counting roots), their parents in the level above, and each node's parent slot."""
    bounds, roots = trie.node_bounds, trie.node_bounds[1]
    nodes = slice(bounds[level] - roots, bounds[level + 1] - roots)
    first, last = trie.parent_bounds[level - 1], trie.parent_bounds[level]
    return nodes, trie.parents[first:last] - bounds[level - 1], trie.parent_slot[nodes] - first


def _by_level(size: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, size, infer_shape=False, element_shape=(None, width), clear_after_read=False)


def _forward(
    trie: Trie, inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, saved: int
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    """Return every node's hidden state and cell, and the first `saved` fields of `Gates` for every level."""
    levels, units = tf.size(trie.node_bounds) - 1, kernel.shape[0]

    def descend(level: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
        nodes, parents, slot = _level(trie, level)
        recurrent = tf.gather(tf.gather(hidden, parents) @ kernel, slot)
        preactivation = tf.gather(inputs, trie.input_row[nodes]) + recurrent
        hidden, cell, gates = lstm_step(preactivation, tf.gather(cell, tf.gather(parents, slot)))
        values = (hidden, cell, *gates)
        return (level + 1, hidden, cell, [array.write(level, x) for array, x in zip(arrays, values, strict=False)])

    hidden, cell = (tf.ensure_shape(state, (None, units)) for state in (hidden, cell))
    arrays = [_by_level(levels, units).write(0, state) for state in (hidden, cell)]
    arrays += [_by_level(levels, units) for _ in range(saved)]
    any_nodes = tf.TensorShape((None, units))
    *_, arrays = tf.while_loop(
        lambda level, *_: level < levels,
        descend,
        (1, hidden, cell, arrays),
        shape_invariants=(tf.TensorShape(()), any_nodes, any_nodes, [tf.TensorShape(None)] * len(arrays)),
        parallel_iterations=1,  # each level needs the last, so looking ahead only costs time
    )
    return arrays[0].concat(), arrays[1].concat(), arrays[2:]


def trie_lstm(
    trie: Trie, inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the hidden state and the cell of every node, each of shape (roots + nodes, units).

    `inputs` is the input table, already projected to (rows, 4 * units). `hidden` and `cell` are the roots' states.
    """
    if not training:  # a hand-written gradient could not be saved in an export
        return _forward(trie, inputs, kernel, hidden, cell, saved=0)[:2]

    @tf.custom_gradient
    def run(inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor) -> tuple[tuple, Callable]:
        hiddens, cells, saved = _forward(trie, inputs, kernel, hidden, cell, saved=len(Gates._fields))

        def gradient(d_hiddens: tf.Tensor, d_cells: tf.Tensor) -> tuple[tf.Tensor, ...]:
            d_states = tf.convert_to_tensor(d_hiddens), tf.convert_to_tensor(d_cells)
            d_nodes, d_parents, d_roots = _backward(trie, kernel, saved, *d_states)
            d_inputs = tf.math.unsorted_segment_sum(d_nodes, trie.input_row, tf.shape(inputs)[0])
            d_kernel = tf.matmul(tf.gather(hiddens, trie.parents), d_parents, transpose_a=True)
            return d_inputs, d_kernel, *d_roots

        return (hiddens, cells), gradient

    return run(inputs, kernel, hidden, cell)


def _backward(
    trie: Trie, kernel: tf.Tensor, saved: list[tf.TensorArray], d_hiddens: tf.Tensor, d_cells: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
    """Return the preactivations' gradients by node and summed by parent, and those of the roots' states."""
    bounds, units = trie.node_bounds, kernel.shape[0]
    deepest = tf.size(bounds) - 2
    transposed = tf.transpose(kernel)

    def d_outputs(level: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return d_hiddens[bounds[level] : bounds[level + 1]], d_cells[bounds[level] : bounds[level + 1]]

    def ascend(level: tf.Tensor, d_state: tuple, by_node: tf.TensorArray, by_parent: tf.TensorArray) -> tuple:
        _, parents, slot = _level(trie, level)
        d_nodes, d_old_cell = _step_gradient(Gates(*(array.read(level) for array in saved)), *d_state)
        d_parents = tf.math.unsorted_segment_sum(d_nodes, slot, tf.size(parents))
        d_hidden, d_cell = d_outputs(level - 1)
        d_hidden = tf.tensor_scatter_nd_add(d_hidden, parents[:, None], d_parents @ transposed)
        d_cell = tf.tensor_scatter_nd_add(d_cell, tf.gather(parents, slot)[:, None], d_old_cell)
        return (level - 1, (d_hidden, d_cell), by_node.write(level - 1, d_nodes), by_parent.write(level - 1, d_parents))

    any_nodes = tf.TensorShape((None, units))
    _, d_roots, by_node, by_parent = tf.while_loop(
        lambda level, *_: level > 0,
        ascend,
        (deepest, d_outputs(deepest), _by_level(deepest, 4 * units), _by_level(deepest, 4 * units)),
        shape_invariants=(tf.TensorShape(()), (any_nodes, any_nodes), tf.TensorShape(None), tf.TensorShape(None)),
        parallel_iterations=1,
    )
    return by_node.concat(), by_parent.concat(), d_roots
