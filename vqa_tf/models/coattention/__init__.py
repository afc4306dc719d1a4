"""Hierarchical co-attention (Lu et al., 2016), and Sharma et al.'s variant of it."""

from vqa_tf.models import Architecture

ARCHITECTURE = Architecture(
    defaults={"embedding_size": 128, "lstm_size": 128, "dropout": 0.2, "learning_rate": 3e-3},
    parts=("grid",),
    extra_settings=("attention", "attention_size", "cell_places"),
    default_batch_size=128,
)
