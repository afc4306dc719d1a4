"""BLIP for visual question answering (Li et al., 2022), as three Keras models.

The photo encoder is a ViT. The question encoder is a BERT that attends to the photo, and the answer decoder is a
BERT that attends to the question. Each encoder returns the keys and values that the next model's cross-attention
reads, so they are computed once. The text models take many sequences packed end to end, with masks and no padding.

`python -m vqa_tf.backbones.blip WEIGHTS PART SIZE PRECISION OUT` converts one of the three to a TFLite file.
"""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.backbones import porting
from vqa_tf.core.conversion import to_tflite
from vqa_tf.core.gpu import device_runner
from vqa_tf.core.tensorflow_setup import keras, tf

_MEAN = (0.48145466, 0.4578275, 0.40821073)
_DEVIATION = (0.26862954, 0.26130258, 0.27577711)
_HEAD_WIDTH = 64
_PHOTO_EPSILON, _TEXT_EPSILON = 1e-5, 1e-12
_ENCODER, _DECODER = "text_encoder", "text_decoder.bert"

Memory = dict[str, Any]  # for each layer, keys (heads, head width, tokens) and values (heads, tokens, head width)


def build_photo_encoder(tensors: porting.Tensors, size: int) -> keras.Model:
    """Build the model from one photo's uint8 `pixels` to the question encoder's keys and values."""
    weight, bias = porting.weight_and_bias(tensors, "vision_model.embeddings.patch_embedding")
    width, patch = len(weight), weight.shape[-1]
    pixels, x = porting.scaled_pixels(size, _MEAN, _DEVIATION)
    x = keras.ops.reshape(porting.convolution(x, weight, bias, stride=patch, padded=False), (-1, width))
    positions = _resize_positions(tensors["vision_model.embeddings.position_embedding"][0], size // patch)
    positions[0] += tensors["vision_model.embeddings.class_embedding"].ravel()
    x = keras.ops.pad(x, ((1, 0), (0, 0))) + positions  # (1 + patches, width), the class token first
    for name in _layer_names(tensors, "vision_model.encoder.layers"):
        normed = _norm(x, tensors, f"{name}.layer_norm1", _PHOTO_EPSILON)
        weights, biases = (np.split(part, 3) for part in porting.weight_and_bias(tensors, f"{name}.self_attn.qkv"))
        queries = _queries(normed, weights[0], biases[0])
        scores = keras.ops.matmul(queries, _keys(normed, weights[1], biases[1]))
        attended = keras.ops.matmul(keras.ops.softmax(scores), _heads(normed, weights[2], biases[2]))
        x = x + _dense(_merge_heads(attended), tensors, f"{name}.self_attn.projection")
        normed = _norm(x, tensors, f"{name}.layer_norm2", _PHOTO_EPSILON)
        x = x + _dense(_dense(normed, tensors, f"{name}.mlp.fc1", "gelu"), tensors, f"{name}.mlp.fc2")
    x = _norm(x, tensors, "vision_model.post_layernorm", _PHOTO_EPSILON)
    return keras.Model({"pixels": pixels}, _memory(x, tensors, _ENCODER), name="blip_photo")


def build_question_encoder(tensors: porting.Tensors) -> keras.Model:
    """Build the model from packed questions about one photo to the answer decoder's keys and values.

    Its inputs are the photo's keys and values, `tokens` and `positions` of shape (tokens,), and `mask` of shape
    (tokens, tokens), which is added to the self-attention's scores.
    """
    inputs = _text_inputs(tensors, _ENCODER)
    return keras.Model(inputs, _memory(_bert(inputs, tensors, _ENCODER), tensors, _DECODER), name="blip_question")


def build_answer_decoder(tensors: porting.Tensors) -> keras.Model:
    """Build the model from packed answer prefixes to the `logits` of the tokens that follow some of them.

    Its inputs are like the question encoder's. It also takes `memory_mask` of shape (tokens, question tokens), and
    `rows`, the indices of the tokens whose logits are wanted.
    """
    inputs = _text_inputs(tensors, _DECODER)
    inputs["memory_mask"] = keras.Input((None,), name="memory_mask")
    inputs["rows"] = keras.Input((), dtype="int32", name="rows")
    name = "text_decoder.cls.predictions"
    x = _dense(_bert(inputs, tensors, _DECODER), tensors, f"{name}.transform.dense", "gelu")
    x = _norm(keras.ops.take(x, inputs["rows"], axis=0), tensors, f"{name}.transform.LayerNorm", _TEXT_EPSILON)
    logits = porting.dense(x, tensors[f"{name}.decoder.weight"], tensors[f"{name}.bias"])
    return keras.Model(inputs, {"logits": logits}, name="blip_answer")


def build_part(tensors: porting.Tensors, part: str, size: int) -> tuple[keras.Model, dict[str, tf.TensorSpec]]:
    """Build the `photo encoder`, the `question encoder` or the `answer decoder`, and describe its inputs."""
    if part == "photo encoder":
        return build_photo_encoder(tensors, size), {"pixels": tf.TensorSpec((1, size, size, 3), tf.uint8)}
    model = build_question_encoder(tensors) if part == "question encoder" else build_answer_decoder(tensors)
    return model, {name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in model.input.items()}


def convert(weights: Path, part: str, size: int, precision: str) -> bytes:
    """Return one part's TFLite file."""
    model, inputs = build_part(safetensors.numpy.load_file(weights), part, size)
    return to_tflite(lambda **named: model(named), inputs, precision, model.name)


def part_runner(tensors: porting.Tensors, part: str, size: int, device: str) -> Callable[..., Any]:
    """Return a function that runs one part on a TensorFlow device, in float32."""
    with tf.device(device):
        model, inputs = build_part(tensors, part, size)
    return device_runner(lambda **named: model(named), inputs, device)


def _layer_names(tensors: porting.Tensors, prefix: str) -> list[str]:
    names = (f"{prefix}.{layer}" for layer in itertools.count())
    return list(itertools.takewhile(lambda name: any(key.startswith(f"{name}.") for key in tensors), names))


def _resize_positions(table: np.ndarray, side: int) -> np.ndarray:
    """Interpolate the patches' position embeddings to a grid of another size, as PyTorch's bicubic mode does."""
    old_side = round((len(table) - 1) ** 0.5)
    centres = (np.arange(side) + 0.5) * old_side / side - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)  # (side, 4)
    d = np.abs(taps - centres[:, None])
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)  # Keys, a = -0.75
    resize = np.einsum("nt,nto->no", shares, np.eye(old_side)[taps.clip(0, old_side - 1)])
    grid = np.einsum("ya,xb,abc->yxc", resize, resize, table[1:].reshape(old_side, old_side, -1), optimize=True)
    return np.vstack([table[:1], grid.reshape(side * side, -1)]).astype(np.float32)


def _dense(x: Any, tensors: porting.Tensors, name: str, activation: str | None = None) -> Any:
    return porting.dense(x, *porting.weight_and_bias(tensors, name), activation)


def _norm(x: Any, tensors: porting.Tensors, name: str, epsilon: float) -> Any:
    layer = keras.layers.LayerNormalization(epsilon=epsilon)
    return porting.with_weights(layer, x, *porting.weight_and_bias(tensors, name))


def _heads(x: Any, weight: np.ndarray, bias: np.ndarray, order: tuple[int, ...] = (1, 0, 2)) -> Any:
    """Project (tokens, width) to (heads, tokens, head width)."""
    split = keras.ops.reshape(porting.dense(x, weight, bias), (-1, len(weight) // _HEAD_WIDTH, _HEAD_WIDTH))
    return keras.ops.transpose(split, order)


def _queries(x: Any, weight: np.ndarray, bias: np.ndarray) -> Any:
    return _heads(x, weight * _HEAD_WIDTH**-0.5, bias * _HEAD_WIDTH**-0.5)


def _keys(x: Any, weight: np.ndarray, bias: np.ndarray) -> Any:
    return _heads(x, weight, bias, order=(1, 2, 0))


def _merge_heads(x: Any) -> Any:
    return keras.ops.reshape(keras.ops.transpose(x, (1, 0, 2)), (-1, x.shape[0] * _HEAD_WIDTH))


def _keys_and_values(x: Any, tensors: porting.Tensors, name: str) -> tuple[Any, Any]:
    keys = _keys(x, *porting.weight_and_bias(tensors, f"{name}.self.key"))
    return keys, _heads(x, *porting.weight_and_bias(tensors, f"{name}.self.value"))


def _memory(x: Any, tensors: porting.Tensors, reader: str) -> Memory:
    """Project an encoder's output to the keys and values of each cross-attention layer of `reader`."""
    memory = {}
    for layer, name in enumerate(_layer_names(tensors, f"{reader}.encoder.layer")):
        memory[f"keys_{layer}"], memory[f"values_{layer}"] = _keys_and_values(x, tensors, f"{name}.crossattention")
    return memory


def _text_inputs(tensors: porting.Tensors, tower: str) -> dict[str, Any]:
    heads = len(tensors[f"{tower}.embeddings.LayerNorm.bias"]) // _HEAD_WIDTH
    inputs = [keras.Input((), dtype="int32", name=name) for name in ("tokens", "positions")]
    inputs.append(keras.Input((None,), name="mask"))
    for layer in range(len(_layer_names(tensors, f"{tower}.encoder.layer"))):
        inputs.append(keras.Input(batch_shape=(heads, _HEAD_WIDTH, None), name=f"keys_{layer}"))
        inputs.append(keras.Input(batch_shape=(heads, None, _HEAD_WIDTH), name=f"values_{layer}"))
    return {tensor.name: tensor for tensor in inputs}


def _embed(indices: Any, table: np.ndarray) -> Any:
    """Look rows up in an int16 copy of `table`. The converter would round a float table to int8 with one scale."""
    step = np.abs(table).max() / np.iinfo(np.int16).max
    whole = np.rint(table / step).astype(np.int16)
    look_up = keras.layers.Lambda(lambda rows: tf.cast(tf.gather(whole, rows), tf.float32), table.shape[1:])
    return look_up(indices) * step


def _attend(queries: Any, keys: Any, values: Any, mask: Any | None) -> Any:
    scores = keras.ops.matmul(queries, keys)  # (heads, tokens, keys)
    if mask is None:
        return keras.ops.matmul(keras.ops.softmax(scores), values)
    # Softmax adds up in SIMD lanes, so its last bit depends on where a sequence lies in the pack, and int8 rounding
    # magnifies that bit. A matrix product adds up in order, so the masked zeros around a sequence change nothing.
    scores = scores + mask
    weights = keras.ops.exp(scores - keras.ops.max(scores, axis=-1, keepdims=True))
    ones = keras.ops.clip(values, 1, 1)  # unlike `ones_like`, this stays inside XNNPACK
    return keras.ops.matmul(weights, values) / keras.ops.matmul(weights, ones)


def _bert(inputs: dict[str, Any], tensors: porting.Tensors, tower: str) -> Any:
    def add_and_norm(x: Any, branch: Any, name: str) -> Any:
        return _norm(x + _dense(branch, tensors, f"{name}.dense"), tensors, f"{name}.LayerNorm", _TEXT_EPSILON)

    def attention(x: Any, name: str, keys: Any, values: Any, mask: Any | None) -> Any:
        queries = _queries(x, *porting.weight_and_bias(tensors, f"{name}.self.query"))
        return add_and_norm(x, _merge_heads(_attend(queries, keys, values, mask)), f"{name}.output")

    x = _embed(inputs["tokens"], tensors[f"{tower}.embeddings.word_embeddings.weight"])
    x = x + _embed(inputs["positions"], tensors[f"{tower}.embeddings.position_embeddings.weight"])
    x = _norm(x, tensors, f"{tower}.embeddings.LayerNorm", _TEXT_EPSILON)  # (tokens, width)
    for layer, name in enumerate(_layer_names(tensors, f"{tower}.encoder.layer")):
        x = attention(x, f"{name}.attention", *_keys_and_values(x, tensors, f"{name}.attention"), inputs["mask"])
        memory = inputs[f"keys_{layer}"], inputs[f"values_{layer}"]
        x = attention(x, f"{name}.crossattention", *memory, inputs.get("memory_mask"))
        x = add_and_norm(x, _dense(x, tensors, f"{name}.intermediate.dense", "gelu"), f"{name}.output")
    return x


if __name__ == "__main__":
    weights_file, part_name, pixel_size, precision_name, out_file = sys.argv[1:]
    Path(out_file).write_bytes(convert(Path(weights_file), part_name, int(pixel_size), precision_name))
