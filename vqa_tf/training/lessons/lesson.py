"""One lesson: the rows of `train --init` or the photos of `teach`, added to a grounded model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from vqa_tf.answering.folder import ModelFolder, SingleFolder, TaughtFolder
from vqa_tf.answering.keras_model import SingleModel
from vqa_tf.answering.taught_model import TaughtModel
from vqa_tf.core.console import log
from vqa_tf.data.example import Example
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.models.taught.memory import NONE, Memory
from vqa_tf.training.answer_task import train_network, training_record
from vqa_tf.training.lessons import remembering
from vqa_tf.training.lessons.fitting import fitted
from vqa_tf.training.lessons.report import best_answers, log_things, spread_over
from vqa_tf.training.plan import Plan, plan_for
from vqa_tf.training.runs import Run
from vqa_tf.training.starting_point import StartingPoint

MAX_REMEMBERED_ROWS = 10_000  # of one lesson, besides those that name a thing
# A specialist is trained on this many rows with varied questions, or this many in all. Fewer would only be memorised.
_MIN_VARIED_ROWS, _MIN_ROWS = 100, 500
_COMPARED_ROWS = 300


@dataclass(frozen=True)
class ModelParts:
    """The parts of a grounded model that a lesson changes."""

    members: list[SingleModel]
    memory: Memory
    trained_on: TrainingHashes
    max_words: int

    @classmethod
    def of(cls, folder: ModelFolder) -> ModelParts:
        if isinstance(folder, TaughtFolder):
            return cls(folder.keras_model.members, folder.memory, folder.trained_on, folder.max_words)
        assert isinstance(folder, SingleFolder)
        base = folder.keras_model
        return cls([base], remembering.empty_memory(base), folder.trained_on, folder.max_words)

    def with_words(self, taught: Sequence[str] = (), texts: Sequence[str] = ()) -> ModelParts:
        """Give the base model the `taught` answers, and the words of `texts`."""
        base, *specialists = self.members
        if taught or any(map(base.metadata.vocabulary.unknown_words, texts)):
            base = base.with_answers(taught=taught, texts=texts)
        return replace(self, members=[base, *specialists])

    def without_things(self, names: Collection[str]) -> ModelParts:
        return replace(self, memory=remembering.without_things(self.memory, self.members[0], names))

    def with_rows(self, examples: Sequence[Example], was: Sequence[str] = (), **fields: np.ndarray) -> ModelParts:
        """Remember rows. By default, none is pinned or has a repeated question or a specialist."""
        plain = {name: np.zeros(len(examples), bool) for name in ("is_pinned", "is_repeated")}
        fields = plain | {"specialist": np.full(len(examples), NONE)} | fields
        was = was or [""] * len(examples)
        memory = remembering.with_rows(self.memory, self.members[0], self.max_words, examples, was, **fields)
        return replace(self, memory=memory, trained_on=self.trained_on | TrainingHashes.of(examples))

    def model(self, report_things: bool) -> SingleModel | TaughtModel:
        """Fit the memory, and return the whole model. With nothing in the memory, that is the base model."""
        if not len(self.memory["row_label"]):
            return self.members[0]
        # A specialist goes once later rounds have replaced all its rows.
        numbers, renumbered = np.unique([NONE, *self.memory["row_specialist"]], return_inverse=True)
        arrays = self.memory.arrays | {"row_specialist": renumbered[1:].astype(np.int32) - 1}
        memory, discriminant = fitted(replace(self.memory, arrays=arrays))
        if report_things and discriminant:
            log_things(memory, discriminant)
        return TaughtModel([self.members[1 + number] for number in numbers], memory, self.trained_on, self.max_words)


def learn_rows(plan: Plan, old: ModelFolder, run: Run) -> tuple[SingleModel | TaughtModel, dict[str, Any]]:
    """Add a plan's rows to the model `old`, and return the result with the record of its training."""
    settings, examples, record = plan.settings, plan.learnt, training_record(plan)
    parts = replace(ModelParts.of(old), max_words=max(old.max_words, settings.max_words))
    is_naming = np.array([remembering.is_naming(example, parts.members[0]) for example in examples])
    is_repeated, specialist = remembering.repeated_rows(examples, parts.members[0]), np.full(len(examples), NONE)
    is_pinned, others = np.array([not example.model for example in examples]), list(compress(examples, ~is_naming))

    is_many = np.count_nonzero(~is_naming & ~is_repeated) >= _MIN_VARIED_ROWS or len(others) >= _MIN_ROWS
    if is_many or (others and (settings.epochs or settings.steps)):
        log(f"training a specialist for questions and photos like those of these {len(others):,} rows")
        validation = plan.validation if settings.val else []
        network, record = train_network(
            plan_for(settings, _start(parts, others), plan.photo_inputs, others, validation), run
        )
        specialist[~is_naming], record = len(parts.members) - 1, record | training_record(plan)
        parts = replace(parts, members=[*parts.members, network])
    else:  # nothing else would learn a model's row whose question is not repeated
        is_pinned |= ~is_naming & ~is_repeated

    order = np.lexsort((np.random.default_rng(settings.seed).random(len(examples)), ~is_pinned, is_naming))
    kept = np.union1d(order[: min(len(others), MAX_REMEMBERED_ROWS)], np.flatnonzero(is_naming))
    if (left_out := is_pinned.sum() - is_pinned[kept].sum()) > 0:
        log(f"{left_out:,} rows are learnt but not pinned, as one round pins {MAX_REMEMBERED_ROWS:,} at most")
    rows = [examples[row] for row in kept]
    fields = {"specialist": specialist[kept], "is_pinned": is_pinned[kept], "is_repeated": is_repeated[kept]}
    listed = plan.metadata.vocabulary.words if settings.vocab else ()
    parts = parts.with_words(texts=[*dict.fromkeys(row.question for row in examples), *listed])
    return parts.with_rows(rows, best_answers(old, rows), **fields).model(report_things=bool(is_naming.any())), record


def _start(parts: ModelParts, examples: Sequence[Example]) -> StartingPoint:
    """Return the member that does best on some rows, so that a new specialist keeps what one of its field knows."""
    sample, best = spread_over(examples, _COMPARED_ROWS), parts.members[0]
    if len(parts.members) > 1:
        best = max(parts.members, key=lambda member: score_answers(sample, best_answers(member, sample)).sum())
    assert best.folder
    start = StartingPoint.load(best.folder, "model")
    return replace(start, metadata=replace(start.metadata, trained_on=parts.trained_on))
