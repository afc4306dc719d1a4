"""Telling the user what a lesson gained, what it changed, and which things need more photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vqa_tf.answering.classifier import Classifier
from vqa_tf.core.console import log
from vqa_tf.data.checking import distinct_images
from vqa_tf.data.example import Example
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.models.taught.memory import Memory
from vqa_tf.text.answers import answer_key
from vqa_tf.training.lessons.discriminant import Discriminant
from vqa_tf.training.lessons.fitting import thing_rows

_OTHER_QUESTIONS = (
    *("What color is it?", "What is the main color?", "How many people are there?", "How many are there?"),
    *("Is there a person?", "Is there a table?", "Is it indoors?", "Is it daytime?"),
    *("Where is this?", "What is it made of?"),
)
_SCORED_ROWS, _PROBED_PHOTOS, _LISTED = 300, 20, 5
_ENOUGH_PHOTOS, _WELL_KNOWN = 3, 0.7


def best_answers(model: Classifier, examples: Sequence[Example]) -> list[str]:
    """Return a model's answer to each row, or an empty text if it declines."""
    answers = [""] * len(examples)
    for rows, rankings in model.answer_examples(examples, 1) if examples else ():
        for row, ranking in zip(rows.tolist(), rankings, strict=True):
            answers[row] = ranking.candidates[0].answer if ranking.candidates else ""
    return answers


def spread_over[Item](items: Sequence[Item], count: int) -> Sequence[Item]:
    """Return at most `count` items, evenly spaced."""
    return items[:: -(-len(items) // count) or 1]


def log_changes(old: Classifier, new: Classifier, learnt: Sequence[Example], held_out: Sequence[Example] = ()) -> None:
    """Compare two models on a sample of the rows, and on other questions about their photos."""
    for rows, name in ((learnt, "the rows that it learnt"), (held_out, "the validation rows")):
        if sample := spread_over(rows, _SCORED_ROWS):
            before, after = (100 * score_answers(sample, best_answers(model, sample)).mean() for model in (old, new))
            part = f"{len(sample):,} of " if len(sample) < len(rows) else ""
            log(f"on {part}{name}: {before:.0f}% before, {after:.0f}% now")
    asked = {answer_key(row.question) for row in learnt}
    questions = [text for text in _OTHER_QUESTIONS if answer_key(text) not in asked and not old.unknown_words(text)]
    photos = spread_over(distinct_images(learnt), _PROBED_PHOTOS)
    if probes := [Example(0, photo, question) for photo in photos for question in questions]:
        before, after = (list(map(answer_key, best_answers(model, probes))) for model in (old, new))
        changed = sum(map(str.__ne__, before, after, strict=True))
        log(f"{changed:,} of the old model's {len(probes):,} answers to other questions about these photos changed")


def log_things(memory: Memory, discriminant: Discriminant) -> None:
    """Report how well the things can be told apart, by cross-validation."""
    names, (_, things), guesses = list(memory.things), thing_rows(memory), discriminant.guesses
    counts, is_checked = np.bincount(things), guesses >= 0
    summary = f"the model knows {len(names):,} thing{'s' * (len(names) > 1)} from photos"
    if len(names) > 1 and is_checked.any():
        summary += (
            f"; it tells them apart on {np.mean(guesses[is_checked] == things[is_checked]):.0%} of held-out photos"
        )
    log(summary)

    is_wrong = is_checked & (guesses != things)
    pairs = Counter(map(tuple, np.sort(np.stack([things, guesses], axis=1)[is_wrong]).tolist()))
    singles = np.flatnonzero(counts == 1)  # these cannot be checked, so look for a close neighbour
    likeness = memory["thing_means"][singles] @ memory["thing_means"].T
    likeness[np.arange(len(singles)), singles] = -1
    for single, row in zip(singles.tolist(), likeness, strict=True):
        pairs[tuple(sorted((single, int(row.argmax()))))] += max(0, row.max() - 0.85)
    if confused := [f"{names[first]} and {names[second]}" for (first, second), _ in (+pairs).most_common()]:
        log(f"it may confuse {_listed(confused)}")
    right = 1 - np.bincount(things, is_wrong) / counts
    if weak := [
        names[thing]
        for thing in np.argsort(right, kind="stable")
        if right[thing] < _WELL_KNOWN or counts[thing] < _ENOUGH_PHOTOS
    ]:
        log(f"more photos would help for {_listed(weak)}")


def _listed(texts: Sequence[str]) -> str:
    return "; ".join(texts[:_LISTED]) + (f"; and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else "")
