"""A corpus of any size as a stream of tokenised sentences."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import TEXT_BLOCK_BYTES, exists, is_file, text_blocks
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.text.graph_tokenizer import spaced_words

with suppress_native_logs():
    import tensorflow_text

_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")
_INSIDE_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]+\S")
_ENDING_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]*$", re.MULTILINE)


def corpus_files(paths: Sequence[Path]) -> list[Path]:
    """Files as given, and the visible files of folders. Each is tried now, so that errors come early."""
    if not paths:
        raise UserError("This needs text to learn from; give --corpus.")
    files: list[Path] = []
    for path in paths:
        if not exists(path):
            raise UserError(f"{path} does not exist; correct --corpus.")
        inside = (
            file for file in sorted(path.rglob("*")) if is_file(file) and file.name.lower() not in _WINDOWS_LITTER
        )
        visible = (file for file in inside if not any(part[0] == "." for part in file.relative_to(path).parts))
        files += visible if path.is_dir() else [path]
    for file in files:
        if not _starts_as_text(file):
            raise UserError(f"{file} is not UTF-8 text; save it as UTF-8, or leave it out of --corpus.")
    return files


def _starts_as_text(file: Path) -> bool:
    try:
        return "\0" not in next(text_blocks(file, errors="strict"), "")
    except UnicodeDecodeError:
        return False


def passages(file: Path) -> Iterator[tuple[list[str], bool]]:
    """Lists of lines or of paragraphs, and whether they are prose that must still be broken into sentences."""
    blocks = text_blocks(file)
    start = next(blocks, "")
    is_prose = _is_prose(start)
    boundary = re.compile(r"\n\s*\n" if is_prose else "\n")
    rest = ""
    for block in itertools.chain([start], blocks):
        *whole, rest = boundary.split(rest + block)
        if len(rest) > TEXT_BLOCK_BYTES:  # a paragraph without end must not fill the memory
            cut = rest.rfind(". ") + 1 or len(rest)
            whole, rest = [*whole, rest[:cut]], rest[cut:]
        yield whole, is_prose
    yield [rest], is_prose


def _is_prose(text: str) -> bool:
    """In prose, many sentences end inside a line."""
    inside = len(_INSIDE_A_LINE.findall(text))
    return inside > max(len(_ENDING_A_LINE.findall(text)) / 4, text.count("\n") / 20)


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
        with progress_bar("reading the corpus", unit=" sentences", unit_scale=True) as bar:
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
            for some in chunked(files, _OPEN_FILES):
                for turn in itertools.zip_longest(*map(passages, some)):
                    for texts, is_prose in filter(None, turn):
                        if texts:
                            yield chance.sample(texts, len(texts)), is_prose

        return tf.data.Dataset.from_generator(mixed_passages, output_signature=PASSAGES, args=(seed,)).map(sentences_of)
