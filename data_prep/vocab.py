"""The `vocab` command, which writes the thesis's word lists."""

from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import check_writable, write_text
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.reading import read_questions
from vqa_tf.settings.data import VocabSettings
from vqa_tf.settings.options import VocabOptions
from vqa_tf.text.english import plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases
from vqa_tf.text.word_vectors import check_gensim, word_vectors


def make_vocabulary(data: str | Path, out: str | Path, **options: Unpack[VocabOptions]) -> list[str]:
    """Write a word list for `pretrain_ae` and `train`, with one word on each line.

    Args:
        data: The file of training questions.
        out: The file to write.
        **options: The command's options. `setting` says which words: "train", "oracle", "general" or "corpus".

    Returns:
        The words.

    Example:
        >>> words = vqa_tf.make_vocabulary("train.csv", "words.txt", setting="corpus", corpus="corpus.txt")
    """
    settings = VocabSettings.of(options)
    check_writable(Path(out))
    if settings.setting == "general" and not settings.vectors:
        check_gensim("The general vocabulary")
    (examples,) = valid_examples([read_questions(Path(data), settings, ignore_answers=True)])
    words = sorted({word for example in examples for word in tokenize(example.question)})
    if settings.setting == "oracle":
        if not settings.novel_words:
            raise UserError("The oracle vocabulary is told the novel nouns; give --novel-words.")
        phrases = read_phrases(settings.novel_words)
        words += [word for phrase in phrases for word in f"{phrase} {plural(phrase)}".split()]
    elif settings.setting != "train":
        words = _from_corpus(words, settings)
    words = list(dict.fromkeys(words))
    write_text(Path(out), "\n".join(words) + "\n")
    return words


def _from_corpus(known: list[str], settings: VocabSettings) -> list[str]:
    from vqa_tf.text.corpus import Corpus  # brings in TensorFlow

    corpus = Corpus(settings.corpus)
    counts = corpus.word_counts()
    if settings.setting == "corpus":
        if words := [word for word, count in counts.most_common(settings.max_size) if count >= settings.min_count]:
            return words
        raise UserError(f"No word is used {settings.min_count} times in the corpus; lower --min-count.")
    vectors = word_vectors(settings.vectors, corpus, {*known, *counts}, settings.seed)
    return known + near_words(set(known), vectors, settings.similarity, settings.neighbours)


def near_words(known: Collection[str], vectors: dict[str, np.ndarray], similarity: float, neighbours: int) -> list[str]:
    """Return the other words among a known word's nearest `neighbours`, with a cosine of at least `similarity`."""
    anchors, others = ([word for word in sorted(vectors) if (word in known) == side] for side in (True, False))
    if not anchors:
        raise UserError("The word vectors hold none of the training words; give other --vectors.")
    if not others:
        return []
    anchor_rows, other_rows = (np.stack([vectors[word] for word in words]) for words in (anchors, others))
    for rows in (anchor_rows, other_rows):
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    count, selected = min(neighbours, len(others)), np.zeros(len(others), bool)
    for rows in chunked(anchor_rows, 128):
        cosines = rows @ other_rows.T
        nearest = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
        selected[nearest[np.take_along_axis(cosines, nearest, axis=1) >= similarity]] = True
    return [word for word, is_near in zip(others, selected, strict=True) if is_near]
