"""Generating training questions about things that are, and are not, in each photo.

People who write a question see the photo, so they rarely ask about what it lacks. A model that learns only from them
says "yes" to half of all absent things. Here each wording is put to one photo that shows the thing and to one that
does not, so that only the photo can tell the two apart.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqa_tf.answering.batches import EncodedQuestions
from vqa_tf.answering.keras_model import SingleModel
from vqa_tf.core.arrays import factorize
from vqa_tf.data.example import Example, expected_answer
from vqa_tf.models.grounded import ABSENT_ANSWERS
from vqa_tf.text.things import ThingFinder
from vqa_tf.text.word_lists import general_list

NO, ZERO, NONE = ABSENT_ANSWERS

# The only nouns here are vague ones, which `split` never holds out.
_PLACES = (
    "",
    "",
    "",
    " in the picture",
    " in the photo",
    " in this image",
    " in this picture",
    " in the scene",
    " here",
)
_EXISTENCE = (
    *["is there {a}{place}", "are there any {things}{place}"] * 3,
    *("are there {things}{place}", "is there any {thing}{place}", "any {things}{place}", "is {a} visible{place}"),
    *("do you see {a}{place}", "can you see {a}{place}", "can you see any {things}{place}", "can you spot {a}{place}"),
    *("does the photo show {a}", "does this image contain {a}", "does the picture have any {things}"),
    *("is {a} present{place}", "can {a} be seen{place}", "is the {thing} in the photo", "are {things} shown{place}"),
    *("tell me if there is {a}{place}", "could you find {a}{place}", "is this {a}", "is that a picture of {a}"),
)
_COUNT = (
    *("how many {things}{place}", "how many {things} are there{place}", "how many {things} are{place}"),
    *("how many {things} can you see{place}", "how many {things} are visible", "count the {things}{place}"),
    *("what is the number of {things}{place}", "how many {things} does the photo show"),
)
_ABOUT = (
    *["what color is the {thing}", "where is the {thing}{place}"] * 2,
    *("what color are the {things}", "what is the color of the {thing}", "where are the {things}{place}"),
    *("what is the {thing} doing", "what is the {thing} made of", "what kind of {thing} is this"),
    *("what is on the {thing}", "what is next to the {thing}", "what is behind the {thing}", "who has the {thing}"),
)
# A count or a colour is not known for a thing that is present, so such a row only rules the absent answer out.
_KINDS = ((_EXISTENCE, NO, 0.5), (_COUNT, ZERO, 0.1), (_ABOUT, NONE, 0.15))  # wordings, answer if absent, share
_MOVED_SHARE = 0.25  # real questions, put to a photo that lacks their subject
_HARD_SHARE = 0.4  # of the "no" rows: the absent thing is a look-alike or a usual companion of what is there

_MAX_PHOTOS = 8192
_MIN_THINGS = 300  # if the rows name fewer, general things are added
_CANDIDATES = 24  # photos drawn to find one that lacks a thing
# Levels of presence. They only choose the training rows; the model learns its own decision.
_SEEN, _CONFIDENT = 3.0, 4.0


class GeneratedRow(NamedTuple):
    """A generated question about one of the training photos."""

    photo: int
    question: str
    answer: str
    is_ruled_out: bool = False
    """If True, the right answer is anything but `answer`."""


@dataclass(frozen=True)
class _Sightings:
    """What is known of some things in some photos. Each array is (things, photos)."""

    things: list[str]
    presence: np.ndarray
    is_present: np.ndarray
    is_absent: np.ndarray

    def photos_without(self, things: np.ndarray, is_hard: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a photo that lacks each thing, or -1. A hard one is the most like the thing among those drawn."""
        drawn = rng.integers(self.presence.shape[1], size=(len(things), _CANDIDATES))
        is_absent = self.is_absent[things[:, None], drawn]
        appeal = np.where(is_absent, self.presence[things[:, None], drawn] * is_hard[:, None], -np.inf)
        return np.where(is_absent.any(axis=1), drawn[np.arange(len(drawn)), appeal.argmax(axis=1)], -1)


def generate_rows(
    model: SingleModel,
    examples: Sequence[Example],
    encoded: EncodedQuestions,
    count: int,
    rng: np.random.Generator,
    is_held_out: Callable[[str], object],
) -> list[GeneratedRow]:
    """Return about `count` rows, in random order, about the photos of the `examples` that `encoded` holds.

    `is_held_out` is true of a text that names a held-out thing, and of no row's question.
    """
    finder = ThingFinder(model.metadata.vocabulary, model.metadata.trainable_answers)
    photos = np.sort(rng.permutation(encoded.photo.max() + 1)[:_MAX_PHOTOS])
    column_of = {photo: column for column, photo in enumerate(photos.tolist())}
    mentions = [
        (thing, column_of[photo])
        for example, photo in zip(examples, encoded.photo.tolist(), strict=True)
        if photo in column_of
        for thing in things_shown(example, finder)
    ]
    things = list(dict.fromkeys(thing for thing, _ in mentions))
    if len(things) < _MIN_THINGS:
        things = list(dict.fromkeys([*things, *general_list("things")]))
    things = [thing for thing in things if not is_held_out(thing)]
    sightings = _sightings(things, mentions, *model.presence(things, encoded, photos))
    if not sightings.things:
        return []
    rows = [
        *(row for kind in _KINDS for row in _paired_rows(sightings, finder, *kind[:2], int(kind[2] * count / 2), rng)),
        *_moved_rows(sightings, finder, examples, int(_MOVED_SHARE * count), rng),
    ]
    barred = set(filter(is_held_out, {row.question for row in rows}))  # a real question may have one as a verb
    rows = [row for row in rows if row.question not in barred]
    return [rows[index]._replace(photo=photos[rows[index].photo]) for index in rng.permutation(len(rows))]


def things_shown(example: Example, finder: ThingFinder) -> list[str]:
    """Return the things that a row takes to be in its photo."""
    answer = expected_answer(example)
    if answer in (*ABSENT_ANSWERS, "nothing"):
        return []
    # A model answers any question about any photo, so only its answer is evidence.
    is_evidence = not example.model and " or " not in example.question
    return [*finder(answer), *(finder(example.question) if is_evidence else ())]


def _sightings(
    things: list[str], mentions: Sequence[tuple[str, int]], presence: np.ndarray, peak: np.ndarray
) -> _Sightings:
    """Decide where each thing is and is not, and keep the things that the backbone can be seen to recognise.

    `presence` is that in the whole photo, and `peak` the highest among that and its cells.
    """
    row_of = {thing: row for row, thing in enumerate(things)}
    is_present = np.zeros(presence.shape, bool)
    for thing, photo in mentions:
        if thing in row_of:
            is_present[row_of[thing], photo] = True
    is_present |= (presence >= _CONFIDENT) & (presence >= presence.max(axis=0) - 1)
    quartiles = np.array(
        [
            np.percentile(row[mask], (25, 50)) if mask.any() else (0, 0)
            for row, mask in zip(peak, is_present, strict=True)
        ]
    )
    # Rows name only some of what is there, so an absent thing must also look weaker than it does where it is present.
    is_absent = ~is_present & (peak < quartiles[:, :1].clip(max=_CONFIDENT))
    kept = np.flatnonzero((quartiles[:, 1] >= _SEEN) & is_absent.any(axis=1))
    return _Sightings([things[row] for row in kept], presence[kept], is_present[kept], is_absent[kept])


def _paired_rows(
    sightings: _Sightings,
    finder: ThingFinder,
    wordings: Sequence[str],
    answer: str,
    pairs: int,
    rng: np.random.Generator,
) -> Iterator[GeneratedRow]:
    """Yield pairs of rows with one question: about a photo that shows its thing, and about one that does not."""
    things, photos = np.nonzero(sightings.is_present)
    weights = np.bincount(things)[things] ** -0.5  # so that common things do not crowd out the rest
    drawn = rng.choice(len(things), pairs, p=weights / weights.sum())
    others = sightings.photos_without(things[drawn], rng.random(pairs) < _HARD_SHARE * (answer == NO), rng)
    choices = zip(rng.integers(len(wordings), size=pairs), rng.integers(len(_PLACES), size=pairs), strict=True)
    for thing, photo, other, (wording, place) in zip(things[drawn], photos[drawn], others, choices, strict=True):
        if other >= 0:
            one, several = finder.forms(sightings.things[thing])
            a = f"{'an' if one[0] in 'aeiou' else 'a'} {one}"
            question = wordings[wording].format(a=a, thing=one, things=several, place=_PLACES[place])
            yield GeneratedRow(photo, question, "yes") if answer == NO else GeneratedRow(photo, question, answer, True)
            yield GeneratedRow(other, question, answer)


def _moved_rows(
    sightings: _Sightings, finder: ThingFinder, examples: Sequence[Example], count: int, rng: np.random.Generator
) -> Iterator[GeneratedRow]:
    """Yield real questions about photos that lack the thing which they take for granted."""
    row_of = {thing: row for row, thing in enumerate(sightings.things)}
    questions, index = factorize(example.question for example in examples)
    subjects = np.array([row_of.get(finder.subject(question), -1) for question in questions])[index]
    if not len(usable := np.flatnonzero(subjects >= 0)):
        return
    drawn = rng.choice(usable, count)
    for row, photo in zip(drawn, sightings.photos_without(subjects[drawn], np.zeros(count, bool), rng), strict=True):
        if photo >= 0:
            example = examples[row]
            is_count, is_yes_no = "how many" in example.question.lower(), expected_answer(example) in ("yes", NO)
            yield GeneratedRow(photo, example.question, ZERO if is_count else NO if is_yes_no else NONE)
