"""A corpus of any size as a stream of tokenised sentences."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.hashing import digest, file_digest
from vqa_tf.native_logs import silenced
from vqa_tf.parts import in_parts
from vqa_tf.progress import progress
from vqa_tf.tensorflow_setup import tf
from vqa_tf.text.corpus_files import corpus_files, passages
from vqa_tf.text.graph_tokenizer import spaced_words

with silenced():
    import tensorflow_text

_OPEN_FILES = 32
PASSAGES = (tf.TensorSpec((None,), tf.string), tf.TensorSpec((), tf.bool))


@tf.function(input_signature=PASSAGES, autograph=False)
def sentences_of(texts: tf.Tensor, is_prose: tf.Tensor) -> tf.Tensor:
    """Sentences as words with single spaces between them."""
    texts = tensorflow_text.normalize_utf8(texts, "NFC")

    def broken() -> tf.Tensor:
        unwrapped = tf.strings.regex_replace(texts, r"\s+", " ")
        untitled = tf.strings.regex_replace(unwrapped, r"\b(Mr|Mrs|Ms|Dr|St)\.", r"\1")  # these end no sentence
        return tensorflow_text.StateBasedSentenceBreaker().break_sentences(untitled).flat_values

    sentences = spaced_words(tf.cond(is_prose & (tf.size(texts) > 0), broken, lambda: texts))
    return tf.boolean_mask(sentences, sentences != "")


class Corpus:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = corpus_files(paths)

    @property
    def fingerprint(self) -> str:
        return digest([file_digest(file).hex() for file in self.files])

    def chunks(self) -> Iterator[tf.Tensor]:
        """All sentences in order, some hundreds at a time."""
        total = 0
        with progress("reading the corpus", unit=" sentences", unit_scale=True) as bar:
            for texts, is_prose in itertools.chain.from_iterable(map(passages, self.files)):
                chunk = sentences_of(tf.constant(texts, tf.string), is_prose)
                total += len(chunk)
                bar.update(len(chunk))
                yield chunk
        if not total:
            raise UserError("The corpus holds no words; correct --corpus.")

    def __iter__(self) -> Iterator[list[str]]:
        return (sentence.decode().split(" ") for chunk in self.chunks() for sentence in chunk.numpy())

    def word_counts(self) -> Counter[str]:
        return Counter(itertools.chain.from_iterable(self))

    def mixed(self, seed: tf.Tensor) -> tf.data.Dataset:
        """Chunks of sentences drawn in turn from several files, in an order that `seed` fixes."""

        def mixed_passages(seed: np.ndarray) -> Iterator[tuple[list[str], bool]]:
            chance = random.Random(int(seed))
            files = chance.sample(self.files, len(self.files))
            for some in in_parts(files, _OPEN_FILES):
                for turn in itertools.zip_longest(*map(passages, some)):
                    for texts, is_prose in filter(None, turn):
                        if texts:
                            yield chance.sample(texts, len(texts)), is_prose

        return tf.data.Dataset.from_generator(mixed_passages, output_signature=PASSAGES, args=(seed,)).map(sentences_of)
