"""Toy-sized random weights for BLIP, and a plain NumPy forward pass that caches and packs nothing."""

import math

import numpy as np
from PIL import Image
from scipy.special import erf, softmax

from vqa_tf.answering.blip import unsmoothed_log_softmax

WORDS = "what is this how many are there color the cat dog red blue two yes no".split()  # noqa: SIM905
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "##s", *"?.[]"]
FIRST, END, START = 2, 3, len(VOCABULARY)
SIZE, WIDTH, LAYERS = 32, 128, 2


def random_tensors():
    random, tensors = np.random.default_rng(0), {}

    def add(name, *shape, scale=1.0, mean=0.0):
        tensors[name] = random.normal(mean, scale, shape).astype(np.float32)

    def dense(name, outputs=WIDTH):
        add(f"{name}.weight", outputs, WIDTH, scale=WIDTH**-0.5)
        add(f"{name}.bias", outputs, scale=0.1)

    def norm(name):
        add(f"{name}.weight", WIDTH, scale=0.1, mean=1)
        add(f"{name}.bias", WIDTH, scale=0.1)

    add("vision_model.embeddings.patch_embedding.weight", WIDTH, 3, 16, 16, scale=0.05)
    add("vision_model.embeddings.patch_embedding.bias", WIDTH)
    add("vision_model.embeddings.class_embedding", 1, 1, WIDTH)
    add("vision_model.embeddings.position_embedding", 1, 5, WIDTH)
    name = "vision_model.encoder.layers.0"
    dense(f"{name}.self_attn.qkv", 3 * WIDTH)
    denses = [f"{name}.{part}" for part in ("self_attn.projection", "mlp.fc1", "mlp.fc2")]
    norms = [f"{name}.layer_norm1", f"{name}.layer_norm2", "vision_model.post_layernorm"]
    for tower in ("text_encoder", "text_decoder.bert"):
        add(f"{tower}.embeddings.word_embeddings.weight", START + 2, WIDTH)
        add(f"{tower}.embeddings.position_embeddings.weight", 80, WIDTH)
        norms.append(f"{tower}.embeddings.LayerNorm")
        for name in (f"{tower}.encoder.layer.{layer}" for layer in range(LAYERS)):
            parts = ("self.query", "self.key", "self.value", "output.dense")
            denses += [f"{name}.{kind}.{part}" for kind in ("attention", "crossattention") for part in parts]
            denses += [f"{name}.intermediate.dense", f"{name}.output.dense"]
            norms += [f"{name}.{kind}output.LayerNorm" for kind in ("attention.", "crossattention.", "")]
    head = "text_decoder.cls.predictions"
    for name in (*denses, f"{head}.transform.dense"):
        dense(name)
    for name in (*norms, f"{head}.transform.LayerNorm"):
        norm(name)
    add(f"{head}.decoder.weight", START + 2, WIDTH, scale=0.2)
    add(f"{head}.bias", START + 2)
    tensors[f"{head}.bias"][END] = 8  # keeps the answers short
    return tensors


TENSORS = random_tensors()


def plain_logits(photo, question, answer):
    """Return the logits after the start token and after each token of `answer`."""

    def dense(x, name):
        return x @ TENSORS[f"{name}.weight"].reshape(-1, x.shape[-1]).T + TENSORS[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return standard * TENSORS[f"{name}.weight"] + TENSORS[f"{name}.bias"]

    def gelu(x):
        return x * (1 + erf(x / 2**0.5)) / 2

    def attend(queries, keys, values, mask=0):
        heads = zip(*(np.split(x, 2, axis=1) for x in (queries, keys, values)), strict=True)
        return np.hstack([softmax(q @ k.T / 8 + mask, axis=1) @ v for q, k, v in heads])

    def bert(tower, tokens, memory, mask):
        x = TENSORS[f"{tower}.embeddings.word_embeddings.weight"][tokens]
        x = x + TENSORS[f"{tower}.embeddings.position_embeddings.weight"][: len(tokens)]
        x = norm(x, f"{tower}.embeddings.LayerNorm")
        for layer in (f"{tower}.encoder.layer.{number}" for number in range(LAYERS)):
            for name, cross in ((f"{layer}.attention", False), (f"{layer}.crossattention", True)):
                keys, values = (dense(memory if cross else x, f"{name}.self.{part}") for part in ("key", "value"))
                attended = attend(dense(x, f"{name}.self.query"), keys, values, 0 if cross else mask)
                x = norm(x + dense(attended, f"{name}.output.dense"), f"{name}.output.LayerNorm")
            hidden = gelu(dense(x, f"{layer}.intermediate.dense"))
            x = norm(x + dense(hidden, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
        return x

    pixels = np.asarray(Image.open(photo).resize((SIZE, SIZE), Image.Resampling.BICUBIC)) / 255
    pixels = (pixels - (0.48145466, 0.4578275, 0.40821073)) / (0.26862954, 0.26130258, 0.27577711)
    patches = pixels.reshape(2, 16, 2, 16, 3).transpose(0, 2, 4, 1, 3).reshape(4, -1)
    name = "vision_model.embeddings"
    x = np.vstack([TENSORS[f"{name}.class_embedding"][0], dense(patches, f"{name}.patch_embedding")])
    x, name = x + TENSORS[f"{name}.position_embedding"][0], "vision_model.encoder.layers.0"
    attended = attend(*np.split(dense(norm(x, f"{name}.layer_norm1"), f"{name}.self_attn.qkv"), 3, axis=1))
    x = x + dense(attended, f"{name}.self_attn.projection")
    x = x + dense(gelu(dense(norm(x, f"{name}.layer_norm2"), f"{name}.mlp.fc1")), f"{name}.mlp.fc2")
    x = bert("text_encoder", [FIRST, *ids(question), END], norm(x, "vision_model.post_layernorm"), 0)
    x = bert("text_decoder.bert", [START, *answer], x, np.where(np.tri(1 + len(answer)), 0, -np.inf))
    name = "text_decoder.cls.predictions"
    x = norm(gelu(dense(x, f"{name}.transform.dense")), f"{name}.transform.LayerNorm")
    return x @ TENSORS[f"{name}.decoder.weight"].T + TENSORS[f"{name}.bias"]


def ids(text):
    return [VOCABULARY.index(word) for word in text.split()]


def plain_probability(photo, question, answer):
    rows = zip(plain_logits(photo, question, answer), [*answer, END], strict=True)
    return math.exp(sum(unsmoothed_log_softmax(row)[token] for row, token in rows))
