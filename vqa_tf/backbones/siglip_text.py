"""SigLIP's vectors for texts."""

import functools
import string
from collections.abc import Callable, Sequence

import numpy as np

from vqa_tf.backbones.published import SIGLIP
from vqa_tf.backbones.siglip import TEXT_LENGTH, build_text_tower
from vqa_tf.native_logs import silenced
from vqa_tf.tensorflow_setup import tf

with silenced():
    import tensorflow_text

_END = 1  # ends a text, and pads it
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@functools.cache
def _tower() -> Callable[[tf.Tensor], tf.Tensor]:
    splitter, tower = (
        tensorflow_text.SentencepieceTokenizer(SIGLIP.file("spiece.model").read_bytes()),
        build_text_tower(),
    )

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.string)], autograph=False)
    def encode(texts: tf.Tensor) -> tf.Tensor:
        pieces = splitter.tokenize(texts).to_tensor(_END, shape=(None, TEXT_LENGTH - 1))
        return tower(tf.pad(pieces, [[0, 0], [0, 1]], constant_values=_END))["vector"]

    return encode


def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """Of shape (texts, 768). The tower was trained on lower case without punctuation."""
    return _tower()([" ".join(text.lower().translate(_NO_PUNCTUATION).split()) for text in texts]).numpy()
