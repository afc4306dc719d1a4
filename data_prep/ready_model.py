"""A script that makes the ready model, and resumes if it is stopped. recipes/ready.toml has its command."""

import argparse
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

import vqa_tf
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.manifest import load_manifest, write_manifest
from vqa_tf.core.outputs import new_folder, write_text
from vqa_tf.core.weights import WEIGHTS, read_arrays, write_arrays
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example, expected_answer
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.data.writing import examples_as_json_lines
from vqa_tf.data_prep.distillation import QuestionChooser, labelled, question_files
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import general_list

_MIN_ANSWER_COUNT, _MIN_WORD_COUNT = 12, 4  # rarer ones are mostly typos, names and the text on one sign
_NOT_ANSWERS = ("not sure", "unsure", "unknown", "don't know", "i don't know", "can't tell", "no idea", "not possible")


def row_filter(examples: Sequence[Example]) -> Callable[[Example], bool]:
    """Return a test of whether a row's answer and words are worth a place in the model, judged by `examples`."""
    things, general = set(general_list("things")), set(general_list("words"))
    answers = Counter(map(expected_answer, examples))
    words = Counter(word for example in examples for word in tokenize(example.question))

    def is_kept(example: Example) -> bool:
        answer = expected_answer(example)
        is_common = answers[answer] >= _MIN_ANSWER_COUNT and (len(answer) > 1 or answer.isdecimal())
        return (answer in things or (is_common and answer not in _NOT_ANSWERS)) and all(
            words[word] >= _MIN_WORD_COUNT or word in things or word in general for word in tokenize(example.question)
        )

    return is_kept


def write_rows(path: Path, examples: Iterable[Example]) -> Path:
    numbered = (example._replace(id=number) for number, example in enumerate(examples))
    write_text(path, examples_as_json_lines(numbered, path.parent), overwrite=True)
    return path


def pack(model: Path, out: Path, trained_on: TrainingHashes | None = None) -> None:
    """Copy a model folder without its logs, with its learnt matrices at half precision, and with other hashes."""
    with new_folder(out) as scratch:
        manifest = load_manifest(model, "model")
        metadata = ModelMetadata.load(model, manifest)
        dataclasses.replace(metadata, trained_on=trained_on or metadata.trained_on).save(scratch)
        arrays = read_arrays(model / WEIGHTS)
        write_arrays(
            scratch / WEIGHTS,
            arrays | {name: arrays[name].astype(np.float16) for name in arrays if name.endswith("kernel")},
        )
        write_manifest(scratch, "model", {key: value for key, value in manifest.items() if key != "digest"})


def _examples(path: Path) -> list[Example]:
    return valid_examples([read_questions(path, need_answers=True)])[0]


def make_ready_model(train: Path, val: Path, questions: Path, work: Path, out: Path, photos: int) -> None:
    """Train on borrowed rows, then on the real and BLIP's rows, and pack the result. `work` keeps each step."""
    training, others = _examples(train), _examples(questions)
    is_kept = row_filter([*training, *others])
    if not (borrowed := work / "borrowed.jsonl").exists():
        write_rows(borrowed, filter(is_kept, QuestionChooser(training, others).borrowed_rows(seed=0)))
    first = vqa_tf.train(borrowed, val=val, recipe="ready", runs=work)
    labels = [row for file in question_files(training, others, work, photos) for row in _examples(labelled(file))]
    rows = list(filter(is_kept, [*training, *labels]))
    final = vqa_tf.train(write_rows(work / "train.jsonl", rows), val=val, recipe="ready", init=first, runs=work)
    pack(final, out, TrainingHashes.of(rows))  # a borrowed row is not about its photo, so it cannot leak into a test


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "val", "questions", "work", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--photos", type=int, default=1250, help="The number of photos that BLIP is asked about.")
    make_ready_model(**vars(parser.parse_args()))
