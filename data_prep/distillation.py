"""More rows for the ready model's training photos, from questions about other photos that we do not have.

Each question is moved to a training photo like the one that it describes. There it is either *borrowed*, with the
answer that it came with, or labelled by BLIP, which is right more often but takes hours.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import vqa_tf
from vqa_tf.answering.blip import Blip
from vqa_tf.answering.folder import SingleFolder
from vqa_tf.core.arrays import chunked
from vqa_tf.core.manifest import READY, load_manifest
from vqa_tf.core.outputs import atomic
from vqa_tf.data.answer_table import write_table
from vqa_tf.data.checking import distinct_images
from vqa_tf.data.example import Example, expected_answer
from vqa_tf.models.grounded import ABSENT_ANSWERS
from vqa_tf.text.things import ThingFinder
from vqa_tf.training.absence import things_shown

PHOTOS_PER_FILE = 250
BLIP_SIZE = 224  # COCO's photos are no larger here, and it costs a third as much as 384

_MIN_SCORE = 0.05  # the search for weaker runners-up would cost more than the rest
_MOVED, _GENERATED = 18, 3  # questions about each photo
_TRIED_SOURCES, _BEST_PHOTOS = 12_000, 3
_MAX_WORD_SHARE = 0.02  # a word about more of the photos than this says little about any one
_MIN_LIKENESS = 2.5  # roughly a z-score
_MIN_PEAK = 2.5  # the presence, in its best cell, of a thing that a moved question takes for granted
_CONFIDENT = 3.0
_WORDINGS = (
    *["how many {things} are there", "what color is the {thing}", "where is the {thing}"] * 2,
    *("how many {things} are in the picture", "what is the color of the {thing}", "what is the {thing} made of"),
    *("what is on the {thing}", "what is behind the {thing}", "what is next to the {thing}"),
    *("what is left of the {thing}", "what is right of the {thing}", "what is in front of the {thing}"),
    *("what is above the {thing}", "what is under the {thing}", "is the {thing} on the left or the right"),
    *("which is bigger, the {thing} or the {other}", "which is closer, the {thing} or the {other}"),
    *("is the {thing} behind the {other}", "are there more {things} than {others}"),
)


class QuestionChooser:
    """A callable that chooses new questions about some training photos. The ready model measures what they show.

    Args:
        training: The training rows.
        others: Rows about other photos. Their photos are not needed.
    """

    def __init__(self, training: Sequence[Example], others: Sequence[Example]) -> None:
        self._model = SingleFolder(READY, load_manifest(READY, "model")).keras_model
        self._vocabulary = self._model.metadata.vocabulary
        self._finder = ThingFinder(self._vocabulary, self._model.metadata.trainable_answers)
        self._training = _by_photo(training)
        self._sources = [rows for name, rows in _by_photo(others).items() if name not in self._training]
        self._descriptions = self._weighted_words()

    def _weighted_words(self) -> csr_array:
        """Return the inverse document frequency of the words that describe each source photo, (sources, words)."""
        ids, tokenizer = self._vocabulary.ids, self._vocabulary.tokenizer
        pairs = {
            (source, ids[word])
            for source, rows in enumerate(self._sources)
            for row in rows
            if (answer := expected_answer(row)) not in ABSENT_ANSWERS
            for word in tokenizer(f"{row.question} {answer}")
            if word in ids
        }
        sources, words = np.array(sorted(pairs)).T
        share = np.bincount(words)[words] / len(self._sources)
        weights = -np.log(share.clip(1e-3)) * (share <= _MAX_WORD_SHARE)
        weights /= np.sqrt(np.bincount(sources, weights**2))[sources].clip(1)
        return csr_array((weights.astype(np.float32), (sources, words)), shape=(len(self._sources), len(ids)))

    def __call__(self, photos: Sequence[Path], seed: int) -> list[tuple[Path, str]]:
        rng = random.Random(seed)
        rows = [self._training[photo.name] for photo in photos]
        encoded = self._model.encoded([photo_rows[0] for photo_rows in rows])
        presence, peak = self._model.presence(self._vocabulary.words, encoded, np.arange(len(photos)))
        shown = [[thing for row in photo_rows for thing in things_shown(row, self._finder)] for photo_rows in rows]
        chosen: list[dict[str, None]] = [{} for _ in photos]

        def seems_there(thing: str, photo: int) -> bool:
            return thing in shown[photo] or peak[self._vocabulary.ids[thing.split()[-1]], photo] >= _MIN_PEAK

        sources = rng.sample(range(len(self._sources)), min(_TRIED_SOURCES, len(self._sources)))
        likeness = self._descriptions[sources] @ presence.astype(np.float32)  # (sources, photos)
        for source, scores in zip(sources, likeness, strict=True):
            best = [photo for photo in np.argsort(-scores)[:_BEST_PHOTOS] if scores[photo] >= _MIN_LIKENESS]
            for row in self._sources[source]:
                if self._vocabulary.unknown_words(row.question):
                    continue
                things = [*things_shown(row, self._finder), *filter(None, [self._finder.subject(row.question)])]
                for photo in (photo for photo in best if len(chosen[photo]) < _MOVED):
                    if all(seems_there(thing, photo) for thing in things):
                        chosen[photo][row.question] = None
                        break
        for photo, questions in enumerate(chosen):
            seen = [
                thing for thing in shown[photo] if peak[self._vocabulary.ids[thing.split()[-1]], photo] >= _CONFIDENT
            ]
            questions |= dict.fromkeys(self._generated(list(dict.fromkeys(seen)), rng))
        return [(photo, question) for photo, questions in zip(photos, chosen, strict=True) for question in questions]

    def borrowed_rows(self, seed: int) -> Iterator[Example]:
        """Yield every row about another photo with its own answer, on one of the training photos most like it."""
        rng, firsts = random.Random(seed), [rows[0] for rows in self._training.values()]
        encoded, words = self._model.encoded(firsts), self._vocabulary.words
        presence = self._model.presence(words, encoded, np.arange(len(firsts)), in_cells=False)[0]
        presence = np.ascontiguousarray(presence, np.float32)
        for sources in chunked(np.arange(len(self._sources)), 2000):
            likeness = self._descriptions[sources] @ presence  # (sources, photos)
            best = np.argpartition(-likeness, _BEST_PHOTOS)[:, :_BEST_PHOTOS]
            for source, photos, scores in zip(sources, best, likeness, strict=True):
                photo = rng.choice(photos) if scores.any() else rng.randrange(len(firsts))
                yield from (row._replace(image=firsts[photo].image) for row in self._sources[source])

    def _generated(self, things: Sequence[str], rng: random.Random) -> Iterator[str]:
        """Yield questions on the counts, colours and places of things that are in a photo, and comparisons."""
        wordings = [wording for wording in _WORDINGS if len(things) > 1 or "{other" not in wording]
        for wording in rng.sample(wordings, _GENERATED) if things else ():
            first, second, *_ = rng.sample(things, len(things)) * 2
            (thing, several), (other, others) = map(self._finder.forms, (first, second))
            yield wording.format(thing=thing, things=several, other=other, others=others) + "?"


def _by_photo(examples: Sequence[Example]) -> dict[str, list[Example]]:
    rows = defaultdict(list)
    for example in examples:
        rows[example.image.name].append(example)
    return rows


def question_files(training: Sequence[Example], others: Sequence[Example], folder: Path, photos: int) -> list[Path]:
    """Write files of new questions about the first `photos` training photos, but for those that `folder` has."""
    parts = list(chunked(distinct_images(training)[:photos], PHOTOS_PER_FILE))
    files = [folder / f"questions-{number:02}.jsonl" for number in range(len(parts))]
    if missing := [number for number, file in enumerate(files) if not file.exists()]:
        choose = QuestionChooser(training, others)
        for number in missing:
            rows = [{"image": str(photo.resolve()), "question": text} for photo, text in choose(parts[number], number)]
            with atomic(files[number]) as scratch:
                write_table(scratch, rows, ("image", "question"))
    return files


def labelled(questions: Path) -> Path:
    """Return the table of BLIP's answers to a file of questions. A stopped job resumes."""
    table = questions.with_name(questions.name.replace("questions", "labels"))
    if not table.exists():
        vqa_tf.predict(questions, Blip(size=BLIP_SIZE, min_runner_up_score=_MIN_SCORE), out=table)
    return table
