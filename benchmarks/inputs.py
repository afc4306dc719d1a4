"""What the benchmarks run on: the user's questions and text, or generated ones."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import vqa_tf.examples
from vqa_tf.answering.answerer import number_photos
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.examples.writing import examples_as_json_lines

QUESTIONS, FEATURE_SIZE, ANSWERS = 60_000, 4096, 1000


def zipf(random: np.random.Generator, words: int, count: int) -> np.ndarray:
    chances = 1 / np.arange(1, words + 1)
    return random.choice(words, count, p=chances / chances.sum())


def write_zipf_text(path: Path, words: int, sentences: int) -> Path:
    """Sentences of 6 to 16 words."""
    random = np.random.default_rng(0)
    lengths = random.integers(6, 17, sentences)
    rows = np.split(zipf(random, words, lengths.sum()), np.cumsum(lengths)[:-1])
    path.write_text("".join(" ".join(f"w{word}" for word in row) + "\n" for row in rows))
    return path


def _generated_questions() -> list[Example]:
    """VQA's openings, then Zipf words: as long as real questions, three to a photo."""
    random = np.random.default_rng(0)
    openings = Path(vqa_tf.examples.__file__).with_name("question_types.txt").read_text().splitlines()
    columns = zip(
        zipf(random, len(openings), QUESTIONS),
        zipf(random, 8000, 7 * QUESTIONS).reshape(-1, 7),
        zipf(random, ANSWERS, QUESTIONS),
        strict=True,
    )
    return [
        Example(
            index,
            Path(f"{index // 3}.jpg"),
            " ".join([openings[opening], *(f"w{word}" for word in words[: random.integers(1, 8)])]),
            (f"a{answer}",),
        )
        for index, (opening, words, answer) in enumerate(columns)
    ]


@dataclass(frozen=True)
class Inputs:
    scratch: Path
    data: Path | None
    corpus: Path | None

    @functools.cached_property
    def questions(self) -> tuple[Path, Path]:
        """A file of questions, and a file of made-up vectors for its photos."""
        examples = read_questions(self.data).examples[:QUESTIONS] if self.data else _generated_questions()
        images, photo = number_photos([example.image for example in examples])
        names = [f"{index}.jpg" for index in range(len(images))]
        renamed = [
            Example(row, self.scratch / names[photo[row]], old.question, old.answers)
            for row, old in enumerate(examples)
        ]
        (self.scratch / "questions.jsonl").write_text(examples_as_json_lines(renamed, self.scratch))
        np.savez(
            self.scratch / "vectors.npz",
            names=names,
            features=np.random.default_rng(0).random((len(names), FEATURE_SIZE), np.float32),
        )
        return self.scratch / "questions.jsonl", self.scratch / "vectors.npz"
