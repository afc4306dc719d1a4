"""The layers that turn photos and questions into a memory's vectors, and find taught names in a question."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.layers.feature_scaler import unit_length
from vqa_tf.models.taught.memory import Thing
from vqa_tf.models.taught.wording import AFTER_ANY_CUE, ANYWHERE, KINDS, is_content, word_classes
from vqa_tf.text.tokenizer import PAD, UNKNOWN, Vocabulary

_CELLS_WEIGHT = 0.5
_WORD_WIDTH = 256  # of the text vectors' first channels; they are standardised, so any would do
_WORDING_WIDTH, _WORDING_LENGTH = 32, 0.2
_KIND_LENGTH = 2.0  # questions of two kinds are then at a squared distance of 8 or more
_MAX_NAME_WORDS = 8


class PhotoVectors(keras.layers.Layer):
    """A layer that describes each photo by one unit vector: its own and its cells' mean, as `base` centres them."""

    def __init__(self, base: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.means = [base.get_layer(f"scale_{part}_0").mean.numpy() for part in ("vector", "grid")]

    def compute_output_spec(self, vector: Any, grid: Any) -> Any:
        return keras.KerasTensor(vector.shape)

    def call(self, vector: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
        whole, cells = unit_length(vector), unit_length(tf.reduce_mean(unit_length(grid), axis=(1, 2)))
        return unit_length(unit_length(whole - self.means[0]) + _CELLS_WEIGHT * unit_length(cells - self.means[1]))


class QuestionVectors(keras.layers.Layer):
    """A layer that describes each question by its content, its wording and its kind, one after the other.

    The content is the sum of the content words' unit vectors, which rewording hardly changes. The wording is a short
    hash of all the words in order, so that no two questions are quite the same.
    """

    def __init__(self, base: keras.Model, vocabulary: Vocabulary, base_words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, known = word_classes(vocabulary.words), base.get_layer("lexicon").vectors.numpy()[:, :_WORD_WIDTH]
        self.table = _hashes(vocabulary.words, known.shape[1] + _WORDING_WIDTH)
        # The text tower cannot tell numbers apart, or the words of other scripts, so those keep their hashes.
        plain = [row for row, word in enumerate(vocabulary.words[:base_words]) if word.isascii() and word.isalpha()]
        self.table[plain, _WORDING_WIDTH:], self.table[PAD] = known[plain], 0

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((tokens.shape[0], self.table.shape[1] + KINDS))

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        words = tf.cast(tf.gather(self.table, tokens), tf.float32)
        is_content = tf.gather(self.classes["is_content"], tokens)[..., None]
        content = tf.reduce_sum(unit_length(words[..., _WORDING_WIDTH:]) * is_content, axis=1)
        places = _hashes(map(str, range(tokens.shape[1])), _WORDING_WIDTH).astype(np.float32)
        wording = unit_length(tf.reduce_sum(words[..., :_WORDING_WIDTH] * places, axis=1))
        kind = tf.one_hot(tf.reduce_max(tf.gather(self.classes["kind"], tokens), axis=1), KINDS)
        return tf.concat([content, _WORDING_LENGTH * wording, _KIND_LENGTH * kind], axis=1)


def _hashes(texts: Iterable[str], width: int) -> np.ndarray:
    digests = (hashlib.shake_128(text.encode(errors="replace")).digest(width) for text in texts)
    return np.frombuffer(bytearray().join(digests), np.int8).reshape(-1, width)


def name_words(name: str, vocabulary: Vocabulary) -> list[str]:
    """Return the words by which a question names a thing, or none if they could not be told from the question."""
    words = vocabulary.tokenizer(name)
    return words if len(words) <= _MAX_NAME_WORDS and any(map(is_content, words)) else []


class Names(keras.layers.Layer):
    """A layer that finds the longest taught name in each question, and puts the thing's ordinary name in its place.

    Returns a dict of tensors (questions,), but for `tokens`:
        tokens: The question for the networks, with "what color is dog" for "What color is Biscuit?".
        thing: The thing's position, which means nothing unless `is_named`.
        kind: The kind of question that the words outside the name make it.
        is_named: 1 if a name's words occur.
        is_meant: 1 if they surely mean the thing, and not an ordinary word.
        is_alone: 1 if the question has no other content word.
    """

    def __init__(self, things: Mapping[str, Thing], vocabulary: Vocabulary, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        ids = [[vocabulary.ids[word] for word in name_words(name, vocabulary)] for name in things]
        self.lengths = np.array(list(map(len, ids)), np.int32)
        self.names = np.array([row + [PAD] * (max(1, *self.lengths) - len(row)) for row in ids], np.int32)
        self.ordinary = np.array(
            [vocabulary.ids.get(thing["ordinary_names"][0], UNKNOWN) for thing in things.values()], np.int32
        )
        self.cues = np.array([thing["cue"] for thing in things.values()], np.int32)
        self.classes, self.the = word_classes(vocabulary.words), vocabulary.ids.get("the", UNKNOWN)

    def compute_output_spec(self, tokens: Any) -> Any:
        flags = {name: keras.KerasTensor(tokens.shape[:1]) for name in ("is_named", "is_meant", "is_alone")}
        ids = {"tokens": tokens.shape, "thing": tokens.shape[:1], "kind": tokens.shape[:1]}
        return flags | {name: keras.KerasTensor(shape, "int32") for name, shape in ids.items()}

    def call(self, tokens: tf.Tensor) -> dict[str, tf.Tensor]:
        steps, longest = tokens.shape[1], self.names.shape[1]
        padded = tf.pad(tokens, [[0, 0], [1, longest]])
        starts = tf.constant(self.lengths)  # (questions, steps, things): a name's length where it starts, or 0
        for offset, words in enumerate(self.names.T, start=1):
            starts *= tf.cast((padded[:, offset : offset + steps, None] == words) | (words == PAD), tf.int32)
        thing = tf.argmax(tf.reduce_max(starts, axis=1), axis=1, output_type=tf.int32)
        lengths = tf.reduce_max(starts, axis=2)
        start, length = tf.argmax(lengths, axis=1, output_type=tf.int32)[:, None], tf.reduce_max(lengths, axis=1)

        place = tf.range(steps)[None]
        in_name = (place >= start) & (place < start + length[:, None])
        cue = tf.reduce_max(tf.where(place == start, tf.gather(self.classes["cue"], padded[:, :steps]), 0), axis=1)
        others = tf.reduce_max(tf.where(in_name, 0.0, tf.gather(self.classes["is_content"], tokens)), axis=1)
        cue = tf.where((cue == AFTER_ANY_CUE) & (others > 0), ANYWHERE, cue)  # "a glass of milk" names no one
        is_meant = (length > 0) & (cue >= tf.gather(self.cues, thing))
        # Every word keeps its place, so that the attention still lines up with the question.
        takes_article = (place == start) & ((length > 1) & (cue > 0))[:, None]
        ordinary = tf.where(takes_article, self.the, tf.gather(self.ordinary, thing)[:, None])
        return {
            "tokens": tf.where(in_name & is_meant[:, None], ordinary, tokens),
            "thing": thing,
            "kind": tf.reduce_max(tf.where(in_name, 0, tf.gather(self.classes["kind"], tokens)), axis=1),
            "is_named": tf.cast(length > 0, tf.float32),
            "is_meant": tf.cast(is_meant, tf.float32),
            "is_alone": 1 - others,
        }
