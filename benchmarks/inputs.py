"""What the benchmarks run on: the user's questions and text, or generated ones."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import vqa_tf.data
from vqa_tf.backbones import catalogue
from vqa_tf.core.arrays import factorize
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.data.writing import examples_as_json_lines
from vqa_tf.features.inputs import feature_source

QUESTIONS, GRID_QUESTIONS, FEATURE_SIZE, ANSWERS = 60_000, 20_000, 4096, 1000
V1_QUESTIONS, V1_PHOTOS = 339_356, 120_000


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


def _generated_questions(count: int) -> list[Example]:
    """VQA's openings, then Zipf words: as long as real questions, three to a photo."""
    random = np.random.default_rng(0)
    prefixes = Path(vqa_tf.data.__file__).with_name("question_types.txt").read_text().splitlines()
    columns = zip(
        zipf(random, len(prefixes), count),
        zipf(random, 8000, 7 * count).reshape(-1, 7),
        zipf(random, ANSWERS, count),
        strict=True,
    )
    return [
        Example(
            index,
            Path(f"{index // 3}.jpg"),
            " ".join([prefixes[prefix], *(f"w{word}" for word in words[: random.integers(1, 8)])]),
            (str(answer - 2) if answer > 1 else ("yes", "no")[answer],),
        )
        for index, (prefix, words, answer) in enumerate(columns)
    ]


def write_questions(path: Path, examples: list[Example], images: list[Path]) -> Path:
    """The examples, spread evenly over other photos."""
    moved = [
        Example(row, images[row * len(images) // len(examples)], old.question, old.answers)
        for row, old in enumerate(examples)
    ]
    path.write_text(examples_as_json_lines(moved, path.parent))
    return path


def write_photos(folder: Path, count: int, size: tuple[int, int] = (640, 480)) -> list[Path]:
    """Smooth colours with grain, which cost about as much to decode as a camera's JPEG files."""
    folder.mkdir()
    random = np.random.default_rng(0)
    grain = random.integers(0, 24, (size[1], size[0], 3), np.uint8)
    for index in range(count):
        colours = Image.fromarray(random.integers(0, 232, (12, 16, 3), np.uint8)).resize(
            size, Image.Resampling.BILINEAR
        )
        Image.fromarray(np.asarray(colours) + grain).save(folder / f"{index}.jpg", quality=90)
    return [folder / f"{index}.jpg" for index in range(count)]


@dataclass(frozen=True)
class Inputs:
    scratch: Path
    data: Path | None
    corpus: Path | None

    @functools.cached_property
    def questions(self) -> tuple[Path, Path]:
        return self.questions_and_vectors(QUESTIONS)

    def examples(self, count: int) -> list[Example]:
        """A short file is filled up with generated questions: repeats would flatter us, who compute each once."""
        real = read_questions(self.data).examples[:count] if self.data else []
        return real + _generated_questions(count - len(real))

    def questions_and_vectors(self, count: int) -> tuple[Path, Path]:
        """A file of questions, with as many to a photo as VQA v1 has, and a file of made-up vectors for the photos."""
        folder, photos = self.scratch / f"{count}-questions", round(count * V1_PHOTOS / V1_QUESTIONS)
        folder.mkdir()
        images = [folder / f"{index}.jpg" for index in range(photos)]
        vectors = np.random.default_rng(0).random((photos, FEATURE_SIZE), np.float32)
        np.savez(folder / "vectors.npz", names=[image.name for image in images], features=vectors)
        return write_questions(folder / "questions.jsonl", self.examples(count), images), folder / "vectors.npz"

    def questions_with_grids(self, backbone: str) -> Path:
        """Fewer questions, whose photos have made-up features in the backbone's store. Texts get made-up ones too."""
        random, source = np.random.default_rng(0), feature_source(backbone)
        examples = read_questions(self.questions[0]).examples[:GRID_QUESTIONS]
        images = factorize(example.image for example in examples)[0]
        for image in images:
            image.write_text(image.name)

        def made_up(photos: list[Path]) -> dict[str, np.ndarray]:
            return {part: random.random((len(photos), *shape), np.float32) for part, shape in source.shapes.items()}

        source.encode = made_up
        source.stored(images, ("vector", "grid"))
        catalogue.TEXT_TOWERS["siglip"] = lambda texts: random.normal(size=(len(texts), 768))
        (self.scratch / "grids.jsonl").write_text(examples_as_json_lines(examples, self.scratch))
        return self.scratch / "grids.jsonl"
