"""An LSTM over a forest, level by level, with its gradient written out.

Each parent meets the recurrent kernel once however many children it has, and the kernel's gradient is one
product after the backward loop instead of one a step.
"""

from collections.abc import Callable
from typing import NamedTuple

from vqa_tf.models.forest import Forest
from vqa_tf.tensorflow_setup import tf


class Gates(NamedTuple):
    """One step's activations, each of shape (nodes, units)."""

    input: tf.Tensor
    forget: tf.Tensor
    candidate: tf.Tensor
    output: tf.Tensor
    old_cell: tf.Tensor
    squashed_cell: tf.Tensor


def lstm_step(preactivation: tf.Tensor, old_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Gates]:
    """Hidden state, cell and activations, from (nodes, 4 * units) in Keras's order of gates."""
    i, f, g, o = tf.split(preactivation, 4, axis=1)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    cell = f * old_cell + i * g
    squashed = tf.tanh(cell)
    return o * squashed, cell, Gates(i, f, g, o, old_cell, squashed)


def _step_gradient(gates: Gates, d_hidden: tf.Tensor, d_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Gradients of the preactivation and of the old cell."""
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_cell += through_tanh(y=gates.squashed_cell, dy=d_hidden * gates.output)
    d_gates = [
        through_sigmoid(y=gates.input, dy=d_cell * gates.candidate),
        through_sigmoid(y=gates.forget, dy=d_cell * gates.old_cell),
        through_tanh(y=gates.candidate, dy=d_cell * gates.input),
        through_sigmoid(y=gates.output, dy=d_hidden * gates.squashed_cell),
    ]
    return tf.concat(d_gates, axis=1), d_cell * gates.forget


def _level(forest: Forest, level: tf.Tensor) -> tuple[slice, tf.Tensor, tf.Tensor]:
    """A level's nodes (not counting roots), their parents within the level above, and each node's parent."""
    bounds, roots = forest.node_bounds, forest.node_bounds[1]
    nodes = slice(bounds[level] - roots, bounds[level + 1] - roots)
    first, last = forest.parent_bounds[level - 1], forest.parent_bounds[level]
    return nodes, forest.parents[first:last] - bounds[level - 1], forest.parent_slot[nodes] - first


def _by_level(size: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, size, infer_shape=False, element_shape=(None, width), clear_after_read=False)


def _forward(
    forest: Forest, inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, kept: int
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    """Every node's states and, if `kept` is not 0, every level's activations."""
    levels, units = tf.size(forest.node_bounds) - 1, kernel.shape[0]

    def descend(level: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
        nodes, parents, slot = _level(forest, level)
        recurrent = tf.gather(tf.gather(hidden, parents) @ kernel, slot)
        preactivation = tf.gather(inputs, forest.input_row[nodes]) + recurrent
        hidden, cell, gates = lstm_step(preactivation, tf.gather(cell, tf.gather(parents, slot)))
        values = (hidden, cell, *gates)
        return (level + 1, hidden, cell, [array.write(level, x) for array, x in zip(arrays, values, strict=False)])

    hidden, cell = (tf.ensure_shape(state, (None, units)) for state in (hidden, cell))
    arrays = [_by_level(levels, units).write(0, state) for state in (hidden, cell)]
    arrays += [_by_level(levels, units) for _ in range(kept)]
    any_nodes = tf.TensorShape((None, units))
    *_, arrays = tf.while_loop(
        lambda level, *_: level < levels,
        descend,
        (1, hidden, cell, arrays),
        shape_invariants=(tf.TensorShape(()), any_nodes, any_nodes, [tf.TensorShape(None)] * len(arrays)),
        parallel_iterations=1,  # each level needs the last, so looking ahead only costs time
    )
    return arrays[0].concat(), arrays[1].concat(), arrays[2:]


def forest_lstm(
    forest: Forest, inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The hidden state and cell of every node, each of shape (roots + nodes, units).

    `inputs` is the input table already projected to (rows, 4 * units); `hidden` and `cell` are the roots'.
    """
    if not training:  # a hand-written gradient could not be saved in an export
        return _forward(forest, inputs, kernel, hidden, cell, kept=0)[:2]

    @tf.custom_gradient
    def run(inputs: tf.Tensor, kernel: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor) -> tuple[tuple, Callable]:
        hiddens, cells, kept = _forward(forest, inputs, kernel, hidden, cell, kept=len(Gates._fields))

        def gradient(d_hiddens: tf.Tensor, d_cells: tf.Tensor) -> tuple[tf.Tensor, ...]:
            d_states = tf.convert_to_tensor(d_hiddens), tf.convert_to_tensor(d_cells)
            d_nodes, d_parents, d_roots = _backward(forest, kernel, kept, *d_states)
            d_inputs = tf.math.unsorted_segment_sum(d_nodes, forest.input_row, tf.shape(inputs)[0])
            d_kernel = tf.matmul(tf.gather(hiddens, forest.parents), d_parents, transpose_a=True)
            return d_inputs, d_kernel, *d_roots

        return (hiddens, cells), gradient

    return run(inputs, kernel, hidden, cell)


def _backward(
    forest: Forest, kernel: tf.Tensor, kept: list[tf.TensorArray], d_hiddens: tf.Tensor, d_cells: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
    """Gradients of the preactivations by node and summed by parent, and of the roots' states."""
    bounds, units = forest.node_bounds, kernel.shape[0]
    deepest = tf.size(bounds) - 2
    transposed = tf.transpose(kernel)

    def own(level: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return d_hiddens[bounds[level] : bounds[level + 1]], d_cells[bounds[level] : bounds[level + 1]]

    def ascend(level: tf.Tensor, d_state: tuple, by_node: tf.TensorArray, by_parent: tf.TensorArray) -> tuple:
        _, parents, slot = _level(forest, level)
        d_nodes, d_old_cell = _step_gradient(Gates(*(array.read(level) for array in kept)), *d_state)
        d_parents = tf.math.unsorted_segment_sum(d_nodes, slot, tf.size(parents))
        d_hidden, d_cell = own(level - 1)
        d_hidden = tf.tensor_scatter_nd_add(d_hidden, parents[:, None], d_parents @ transposed)
        d_cell = tf.tensor_scatter_nd_add(d_cell, tf.gather(parents, slot)[:, None], d_old_cell)
        return (level - 1, (d_hidden, d_cell), by_node.write(level - 1, d_nodes), by_parent.write(level - 1, d_parents))

    any_nodes = tf.TensorShape((None, units))
    _, d_roots, by_node, by_parent = tf.while_loop(
        lambda level, *_: level > 0,
        ascend,
        (deepest, own(deepest), _by_level(deepest, 4 * units), _by_level(deepest, 4 * units)),
        shape_invariants=(tf.TensorShape(()), (any_nodes, any_nodes), tf.TensorShape(None), tf.TensorShape(None)),
        parallel_iterations=1,
    )
    return by_node.concat(), by_parent.concat(), d_roots
