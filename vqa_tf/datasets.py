"""Options for every tf.data pipeline."""

from vqa_tf.tensorflow_setup import tf

without_autograph = tf.autograph.experimental.do_not_convert


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Closing an iterator waits for the autotuner's thread to wake, which can take a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
