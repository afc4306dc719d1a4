"""SigLIP B/16 (Zhai et al., 2023): an image tower and a text tower that embed into the same space."""

import functools
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import SIGLIP
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.text.pieces import PieceTokenizer

TEXT_LENGTH = 64  # the tower was trained on this padding, and reads its last position
_WIDTH, _HEADS, _LAYERS, _PATCH = 768, 12, 12, 16
_HEAD_WIDTH = _WIDTH // _HEADS

_END_TOKEN = 1  # ends a text, and pads it
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def build(size: int) -> keras.Model:
    """Build the image tower. Each grid cell is its attention pooling over 2 x 2 patches, so cells match text too."""
    tensors = SIGLIP.tensors()
    side = size // _PATCH
    pixels, x = porting.scaled_pixels(size)
    patches = porting.weight_and_bias(tensors, "vision_model.embeddings.patch_embedding")
    x = porting.convolution(x, *patches, stride=_PATCH, padded=False)
    x = _encoder(keras.ops.reshape(x, (-1, side * side, _WIDTH)), tensors, "vision_model")
    pooled = _attention_pool(_norm(x, tensors, "vision_model.post_layernorm"), tensors, side)
    grid = keras.ops.reshape(pooled[:, 1:], (-1, side // 2, side // 2, _WIDTH))
    return keras.Model(pixels, {"vector": pooled[:, 0], "grid": grid}, name="siglip")


def build_text_tower() -> keras.Model:
    """Build the text tower, which maps SentencePiece ids (texts, 64) to vectors (texts, 768)."""
    tensors = SIGLIP.tensors()
    table = tensors["text_model.embeddings.token_embedding.weight"]
    pieces = keras.Input((TEXT_LENGTH,), dtype="int32", name="pieces")
    x = porting.with_weights(keras.layers.Embedding(*table.shape, embeddings_initializer="zeros"), pieces, table)
    x = _norm(_encoder(x, tensors, "text_model")[:, -1], tensors, "text_model.final_layer_norm")
    vector = porting.dense(x, *porting.weight_and_bias(tensors, "text_model.head"))
    return keras.Model(pieces, {"vector": vector}, name="siglip_text")


class FoldedLayerNormalization(keras.layers.LayerNormalization):
    """Layer normalisation in one fixed order of operations: x * scale + (beta - mean * scale).

    Keras's own order changes between releases. The difference is only 1e-6, but it leads `quantize_kernels` to
    other weights, whose features no longer match the stored ones and change 3% of a model's answers.
    """

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(inputs, axes=[-1], keepdims=True)
        return tf.nn.batch_normalization(inputs, mean, variance, self.beta.value, self.gamma.value, self.epsilon)


def _norm(x: Any, tensors: porting.Tensors, name: str) -> Any:
    return porting.with_weights(FoldedLayerNormalization(epsilon=1e-6), x, *porting.weight_and_bias(tensors, name))


def _feed_forward(x: Any, tensors: porting.Tensors, norm: str, name: str) -> Any:
    hidden = porting.dense(_norm(x, tensors, norm), *porting.weight_and_bias(tensors, f"{name}.fc1"))
    hidden = keras.ops.gelu(hidden, approximate=True)
    return x + porting.dense(hidden, *porting.weight_and_bias(tensors, f"{name}.fc2"))


def _split_heads(x: Any) -> Any:
    """Reshape (batch, positions, width) to (batch, heads, positions, head width)."""
    return keras.ops.transpose(keras.ops.reshape(x, (-1, x.shape[1], _HEADS, _HEAD_WIDTH)), (0, 2, 1, 3))


def _attend(scores: Any, values: Any) -> Any:
    mixed = keras.ops.matmul(keras.ops.softmax(scores), _split_heads(values))
    return keras.ops.reshape(keras.ops.transpose(mixed, (0, 2, 1, 3)), (-1, mixed.shape[2], _WIDTH))


def _encoder(x: Any, tensors: porting.Tensors, tower: str) -> Any:
    x = x + tensors[f"{tower}.embeddings.position_embedding.weight"]
    for layer in range(_LAYERS):
        name = f"{tower}.encoder.layers.{layer}"
        normed = _norm(x, tensors, f"{name}.layer_norm1")
        queries, keys, values = (
            porting.dense(normed, *porting.weight_and_bias(tensors, f"{name}.self_attn.{part}_proj")) for part in "qkv"
        )
        keys = keras.ops.transpose(_split_heads(keys), (0, 1, 3, 2))
        attended = _attend(keras.ops.matmul(_split_heads(queries * _HEAD_WIDTH**-0.5), keys), values)
        x = x + porting.dense(attended, *porting.weight_and_bias(tensors, f"{name}.self_attn.out_proj"))
        x = _feed_forward(x, tensors, f"{name}.layer_norm2", f"{name}.mlp")
    return x


def _attention_pool(x: Any, tensors: porting.Tensors, side: int) -> Any:
    """Pool (batch, patches, width) to (batch, 1 + cells, width): the whole photo first, then each cell."""
    name = "vision_model.head"
    query_weight, key_weight, value_weight = np.split(tensors[f"{name}.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(tensors[f"{name}.attention.in_proj_bias"], 3)
    # The query is a constant, so it folds into the keys' weights; their bias cancels in the softmax.
    query = (query_weight @ tensors[f"{name}.probe"].ravel() + query_bias) * _HEAD_WIDTH**-0.5
    score_weight = (query[:, None] * key_weight).reshape(_HEADS, _HEAD_WIDTH, _WIDTH).sum(axis=1)
    scores = porting.dense(x, score_weight, np.zeros(_HEADS, np.float32))
    scores = keras.ops.expand_dims(keras.ops.transpose(scores, (0, 2, 1)), 2)  # (batch, heads, 1, patches)

    row, column = np.divmod(np.arange(side * side), side)
    cell = row // 2 * (side // 2) + column // 2
    visible = np.vstack([np.ones_like(cell), cell == np.arange(cell.max() + 1)[:, None]])
    scores = scores + np.where(visible, 0, -1e4).astype(np.float32)

    attended = _attend(scores, porting.dense(x, value_weight, value_bias))
    pooled = porting.dense(attended, *porting.weight_and_bias(tensors, f"{name}.attention.out_proj"))
    return _feed_forward(pooled, tensors, f"{name}.layernorm", f"{name}.mlp")


@functools.cache
def _tokenizer() -> PieceTokenizer:
    return PieceTokenizer(SIGLIP.file("spiece.model").read_bytes())


@functools.cache
def _text_encoder() -> Callable[[np.ndarray], tf.Tensor]:
    tower, spec = build_text_tower(), tf.TensorSpec((None, TEXT_LENGTH), tf.int32)
    return tf.function(lambda pieces: tower(pieces)["vector"], input_signature=[spec], autograph=False)


def piece_ids(texts: Sequence[str]) -> np.ndarray:
    """Return padded ids (texts, 64). Texts are lower-cased and stripped of punctuation, as in SigLIP's training."""
    ids = np.full((len(texts), TEXT_LENGTH), _END_TOKEN, np.int32)
    for row, text in zip(ids, texts, strict=True):
        pieces = _tokenizer()(" ".join(text.lower().translate(_NO_PUNCTUATION).split()))[: TEXT_LENGTH - 1]
        row[: len(pieces)] = pieces
    return ids


def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """Return embeddings of shape (texts, 768)."""
    return _text_encoder()(piece_ids(texts)).numpy()
