"""The prefix trees of a batch of sequences: one node for each different opening."""

from typing import NamedTuple

import numpy as np

from vqa_tf.tensorflow_setup import tf

_MOST_STEPS = 260  # the limit on --max-words, and the few steps that an architecture puts before them


class Forest(NamedTuple):
    """Nodes are ordered by level. Node ids count the roots first, which are level 0."""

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


def grow_forest(rows: tf.Tensor, root_of: tf.Tensor, roots: tf.Tensor) -> Forest:
    """`rows` is (sequences, steps) with -1 as padding on the right; `root_of` gives each sequence's root."""
    # A running 64-bit hash names each opening, so that one `unique` finds all nodes without a loop.
    factors = np.random.default_rng(0).integers(-(2**63), 2**63, (1 + _MOST_STEPS, 1)) | 1
    by_step = tf.concat([root_of[None], tf.transpose(rows)], axis=0)  # (1 + steps, sequences)
    hashes = tf.cumsum((tf.cast(by_step, tf.int64) + 1) * tf.constant(factors)[: tf.shape(by_step)[0]])

    places = tf.cast(tf.where(by_step[1:] >= 0), tf.int32) + [1, 0]  # noqa: RUF005  (step, sequence), by step
    names, node_of_place = tf.unique(tf.gather_nd(hashes, places))
    first_place = tf.math.unsorted_segment_min(tf.range(tf.shape(places)[0]), node_of_place, tf.size(names))
    node_places = tf.gather(places, first_place)
    node_at = tf.tensor_scatter_nd_update(tf.maximum(by_step, 0), places, node_of_place + roots)

    parents, parent_slot = tf.unique(tf.gather_nd(node_at, node_places - [1, 0]))
    level_sizes = tf.math.bincount(node_places[:, 0], minlength=1)[1:]
    node_bounds = tf.cumsum(tf.concat([[0, roots], level_sizes], axis=0))
    is_below = parents[None] < node_bounds[:, None]
    parent_bounds = tf.reduce_sum(tf.cast(is_below, tf.int32), axis=1)
    input_row = tf.gather_nd(by_step, node_places)
    return Forest(tf.transpose(node_at), input_row, parent_slot, parents, node_bounds, parent_bounds)
