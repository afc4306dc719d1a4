"""Options for every tf.data pipeline."""

from vqa_tf.tensorflow_setup import tf

without_autograph = tf.autograph.experimental.do_not_convert


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Without the autotuner, whose thread can keep an iterator from closing for a minute, and without graph
    rewrites, which cost our simple pipelines more than they save."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)
