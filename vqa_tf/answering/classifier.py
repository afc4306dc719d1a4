"""Answerers that score a fixed list of answers, and the ranking of those scores."""

import copy
import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vqa_tf.answering.answerer import Answerer, Candidate, Query, Ranking, batches_by_photo
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.answering.question_reader import QuestionReader, Reading
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.images import Photo
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.text.answers import answer_key

if TYPE_CHECKING:
    from vqa_tf.answering.attention import Attention

ScoreBatches = Iterator[tuple[np.ndarray, np.ndarray]]  # positions among the examples, and their scores

_MAX_READINGS = 4096


class Classifier(Answerer):
    """An answerer with a probability for each answer of a fixed list: a model folder or an export.

    A subclass needs only `metadata`, `max_words` and `score`.
    """

    metadata: ModelMetadata
    max_words: int
    _is_literal = False

    @abstractmethod
    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        """Return probabilities of shape (questions, answers). There is a photo for each question; repeats are free."""

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        """Return what `score` would, from float32 features that have a row for each question."""
        raise UserError("This export takes photos, not their features.")

    def score_examples(self, examples: Sequence[Example]) -> ScoreBatches:
        """Score a whole file, in batches and in any order."""
        for rows in batches_by_photo(examples, self.photos_per_batch):
            batch = [examples[row] for row in rows]
            yield rows, self.score([row.image for row in batch], [row.question for row in batch])

    def explain(self, photos: Sequence[Photo], questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        """Return the scores and each question's attention. It needs `has_attention`."""
        raise NotImplementedError

    def with_choices(self, choices: Sequence[str]) -> Classifier:
        """Return a classifier that also scores these new answers, or this one if it cannot learn any on the spot."""
        return self

    @property
    def answers(self) -> Sequence[str]:
        return self.metadata.answers

    @property
    def trained_on(self) -> TrainingHashes:
        return self.metadata.trained_on

    def as_written(self) -> Classifier:
        literal = copy.copy(self)
        literal._is_literal = True
        return literal

    def read(self, question: str) -> Reading:
        """Return what this model makes of a question."""
        return Reading(question) if self._is_literal else self._reader(question)

    @functools.cached_property
    def _reader(self) -> Callable[[str], Reading]:
        """The reader remembers recent questions, since a job asks the same ones about every photo."""
        return functools.lru_cache(_MAX_READINGS)(QuestionReader(self.metadata, self.max_words))

    def unknown_words(self, question: str) -> list[str]:
        return self.metadata.vocabulary.unknown_words(self.read(question).text)

    def answer(self, queries: Sequence[Query], top: int, *, explain: bool = False) -> list[Ranking]:
        readings = [self.read(query.question) for query in queries]
        queries = [replace(query, question=reading.text) for query, reading in zip(queries, readings, strict=True)]
        rankings: dict[int, Ranking] = {}
        for model, rows in self._split_by_choices(queries):
            with_features = [row for row in rows if queries[row].features is not None]
            for group in filter(None, ([row for row in rows if queries[row].features is None], with_features)):
                rankings.update(zip(group, model._answer([queries[row] for row in group], top, explain), strict=True))
        return [_with_note(rankings[row], reading) for row, reading in enumerate(readings)]

    def answer_examples(self, examples: Sequence[Example], top: int) -> Iterator[tuple[np.ndarray, list[Ranking]]]:
        questions = dict.fromkeys(example.question for example in examples)
        if noted := {text: reading for text in questions if (reading := self.read(text)).note}:
            readings = {row: noted[each.question] for row, each in enumerate(examples) if each.question in noted}
            examples = list(examples)
            for row, reading in readings.items():
                examples[row] = examples[row]._replace(question=reading.text)
        for model, rows in self._split_by_choices(examples):
            group, positions = [examples[row] for row in rows], np.array(rows)
            for batch, scores in model.score_examples(group):
                rankings = model.rank(scores, [group[row].choices for row in batch.tolist()], top)
                if noted:
                    rankings = list(
                        map(_with_note, rankings, map(readings.get, positions[batch].tolist()), strict=True)
                    )
                yield positions[batch], rankings

    def rank(self, scores: np.ndarray, choices: Sequence[Sequence[str]], top: int) -> list[Ranking]:
        """Rank each row of `scores` (questions, answers), among that row's `choices` if it has any."""
        merged = self.metadata.synonyms.merged(scores)
        best = _best_columns(merged, top)
        rows = zip(best.tolist(), np.take_along_axis(merged, best, axis=1).tolist(), choices, strict=True)
        name_of = self.answers.__getitem__
        return [
            self._rank_choices(scores[row], row_choices, top)
            if row_choices
            else Ranking(list(map(Candidate, map(name_of, columns), values, strict=True)))
            for row, (columns, values, row_choices) in enumerate(rows)
        ]

    def _rank_choices(self, scores: np.ndarray, choices: Sequence[str], top: int) -> Ranking:
        """Rank a question's choices. Those that the model lacks are left out, never guessed."""
        unscored = self._unknown(choices)
        known = {answer_key(choice): choice for choice in choices if choice not in unscored}
        scores = np.bincount(self._key_columns, scores)[[self.columns[key] for key in known]]
        if not scores.any():  # none is known, or the question's route rules them all out
            return Ranking([], choices)
        if not unscored:  # only then must the right answer be one of these
            scores /= scores.sum()
        names, best = list(known.values()), _best_columns(scores[None], top)[0].tolist()
        return Ranking([Candidate(names[column], float(scores[column])) for column in best], unscored)

    def _answer(self, queries: Sequence[Query], top: int, explain: bool) -> list[Ranking]:
        """Answer queries that all have features, or all have photos."""
        photos, questions = [query.photo for query in queries], [query.question for query in queries]
        attentions: Sequence[Attention | None] = [None] * len(queries)
        if features := [query.features for query in queries if query.features]:
            stacked = {name: np.stack([row[name] for row in features]) for name in features[0]}
            scores = self.score_features(stacked, questions)
        elif explain:
            scores, attentions = self.explain(photos, questions)
        else:
            scores = self.score(photos, questions)
        rankings = self.rank(scores, [query.choices for query in queries], top)
        for ranking, row, attention in zip(rankings, scores, attentions, strict=True):
            ranking.all_scores, ranking.attention = row, attention
        return rankings

    def _split_by_choices(self, rows: Sequence[Query | Example]) -> Iterator[tuple[Classifier, list[int]]]:
        """Send only rows with new choices to a model that has them, or others could be answered with those."""
        new = {
            index: unknown for index, row in enumerate(rows) if row.choices and (unknown := self._unknown(row.choices))
        }
        if usual := [index for index in range(len(rows)) if index not in new]:
            yield self, usual
        if new:
            yield self.with_choices([choice for unknown in new.values() for choice in unknown]), list(new)

    def _unknown(self, choices: Sequence[str]) -> list[str]:
        return [choice for choice in choices if answer_key(choice) not in self.columns]

    @functools.cached_property
    def columns(self) -> dict[str, int]:
        """Each answer's column in the scores, by its `answer_key`."""
        return {answer_key(answer): column for column, answer in enumerate(self.answers)}

    @functools.cached_property
    def _key_columns(self) -> np.ndarray:
        """The entry of `columns` for each answer. A taught name may share its key with an ordinary word."""
        return np.array([self.columns[answer_key(answer)] for answer in self.answers])


def _with_note(ranking: Ranking, reading: Reading | None) -> Ranking:
    """Return the ranking with its reading's note, and with no answer if the question was declined."""
    if reading and reading.is_declined:
        all_scores = None if ranking.all_scores is None else np.zeros_like(ranking.all_scores)
        return Ranking([], all_scores=all_scores, note=reading.note, is_declined=True)
    ranking.note = reading.note if reading else None
    return ranking


def _best_columns(scores: np.ndarray, top: int) -> np.ndarray:
    """Return the columns of each row's `top` scores, best first. A tie goes to the earlier column."""
    return scores.argmax(axis=1)[:, None] if top == 1 else np.argsort(-scores, kind="stable")[:, :top]
