"""Streaming a text corpus of any size as tokenised sentences."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import TEXT_BLOCK_BYTES, exists, is_file, text_blocks
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.text.graph_tokenizer import spaced_words

_WINDOWS_SYSTEM_FILES = ("desktop.ini", "thumbs.db")
_SENTENCE_END_MID_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]+\S")
_SENTENCE_END_AT_LINE_END = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]*$", re.MULTILINE)

_MAX_OPEN_FILES = 32
PASSAGES = (tf.TensorSpec((None,), tf.string), tf.TensorSpec((), tf.bool))


def import_tensorflow_text() -> ModuleType:
    """Return the tensorflow-text module, or raise `UserError` where it is not installed, as on Windows."""
    try:
        with suppress_native_logs():
            import tensorflow_text
    except ModuleNotFoundError:
        raise UserError(
            "Reading a corpus needs tensorflow-text, which has no Windows build; "
            "run this on Linux, macOS or WSL, after pip install tensorflow-text."
        ) from None
    return tensorflow_text


def corpus_files(paths: Sequence[Path]) -> list[Path]:
    """Return the given files and the visible files in the given folders, after checking that each is text."""
    if not paths:
        raise UserError("This needs text to learn from; give --corpus.")
    files: list[Path] = []
    for path in paths:
        if not exists(path):
            raise UserError(f"{path} does not exist; correct --corpus.")
        inside = (
            file for file in sorted(path.rglob("*")) if is_file(file) and file.name.lower() not in _WINDOWS_SYSTEM_FILES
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
    """Yield batches of a file's lines or paragraphs, each with a flag that is True for paragraphs of prose."""
    blocks = text_blocks(file)
    start = next(blocks, "")
    is_prose = _is_prose(start)
    boundary = re.compile(r"\n\s*\n" if is_prose else "\n")
    rest = ""
    for block in itertools.chain([start], blocks):
        *whole, rest = boundary.split(rest + block)
        if len(rest) > TEXT_BLOCK_BYTES:  # a very long paragraph must not fill the memory
            cut = rest.rfind(". ") + 1 or len(rest)
            whole, rest = [*whole, rest[:cut]], rest[cut:]
        yield whole, is_prose
    yield [rest], is_prose


def _is_prose(text: str) -> bool:
    """Return True if many sentences end in the middle of a line, so that lines are not sentences."""
    inside = len(_SENTENCE_END_MID_LINE.findall(text))
    return inside > max(len(_SENTENCE_END_AT_LINE_END.findall(text)) / 4, text.count("\n") / 20)


@tf.function(input_signature=PASSAGES, autograph=False)
def sentences_of(texts: tf.Tensor, is_prose: tf.Tensor) -> tf.Tensor:
    """Return the sentences of a batch from `passages`, each as words separated by single spaces."""
    tensorflow_text = import_tensorflow_text()
    texts = tensorflow_text.normalize_utf8(texts, "NFC")

    def split_sentences() -> tf.Tensor:
        unwrapped = tf.strings.regex_replace(texts, r"\s+", " ")
        untitled = tf.strings.regex_replace(unwrapped, r"\b(Mr|Mrs|Ms|Dr|St)\.", r"\1")  # these end no sentence
        return tensorflow_text.StateBasedSentenceBreaker().break_sentences(untitled).flat_values

    sentences = spaced_words(tf.cond(is_prose & (tf.size(texts) > 0), split_sentences, lambda: texts))
    return tf.boolean_mask(sentences, sentences != "")


class Corpus:
    """A set of text files. Iterating over it yields each sentence as a list of words."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = corpus_files(paths)
        import_tensorflow_text()  # now, so that the refusal comes before any slow work

    @property
    def fingerprint(self) -> str:
        return digest([file_digest(file).hex() for file in self.files])

    def chunks(self) -> Iterator[tf.Tensor]:
        """Yield all sentences in order, as string tensors of some hundreds each."""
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
        """Return a dataset of shuffled chunks of sentences, interleaved from the files in an order set by `seed`."""

        def mixed_passages(seed: np.ndarray) -> Iterator[tuple[list[str], bool]]:
            rng = random.Random(int(seed))
            files = rng.sample(self.files, len(self.files))
            for open_files in chunked(files, _MAX_OPEN_FILES):
                for turn in itertools.zip_longest(*map(passages, open_files)):
                    for texts, is_prose in filter(None, turn):
                        if texts:
                            yield rng.sample(texts, len(texts)), is_prose

        return tf.data.Dataset.from_generator(mixed_passages, output_signature=PASSAGES, args=(seed,)).map(sentences_of)
