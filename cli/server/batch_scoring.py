"""Scoring rows from many clients at once, so that a bad row spoils only itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.errors import UserError
from vqa_tf.images.photos import Photo, open_photo
from vqa_tf.text.tokenizer import question_problem

Outcome = np.ndarray | Exception  # a row's scores, or why it has none


@dataclass(frozen=True, eq=False)
class Row:
    """A question, with a photo or else with its features."""

    question: str
    photo: Photo = b""
    features: Mapping[str, np.ndarray] | None = None


class BatchScorer:
    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        # A question-only model never opens a photo, and must answer the same alone and in a batch.
        self._opens_photos = isinstance(self._attempt([Row("what")])[0], Exception)

    def __call__(self, rows: Sequence[Row]) -> list[Outcome]:
        outcomes: dict[Row, Outcome] = {}
        by_photo: dict[Photo, list[Row]] = defaultdict(list)
        with_features = []
        for row in rows:
            if problem := question_problem(row.question):
                outcomes[row] = UserError(problem)
            elif row.features is None:
                by_photo[row.photo].append(row)
            elif all(np.isfinite(array).all() for array in row.features.values()):
                with_features.append(row)
            else:
                outcomes[row] = UserError("The features are not finite.")

        # A quick look at each photo costs less than running the backbone again on its neighbours.
        if len(by_photo) > 1 and self._opens_photos:
            for photo in list(by_photo):
                try:
                    open_photo(photo, least_side=1)
                except Exception as error:
                    outcomes |= dict.fromkeys(by_photo.pop(photo), _light(error))

        for group in filter(None, ([row for same in by_photo.values() for row in same], with_features)):
            outcomes.update(zip(group, self._attempt(group), strict=True))
        return [outcomes[row] for row in rows]

    def _attempt(self, rows: Sequence[Row]) -> list[Outcome]:
        """One call for rows of one kind. If it fails, each half gets its own, until the culprit is alone."""
        try:
            scores = self._score(rows)
        except Exception as error:
            one_photo = rows[0].features is None and len({row.photo for row in rows}) == 1
            if len(rows) == 1 or (one_photo and isinstance(error, UserError)):
                return [_light(error)] * len(rows)
        else:
            return [row if np.isfinite(row).all() else UserError("The scores are not finite.") for row in scores]
        return self._attempt(rows[: len(rows) // 2]) + self._attempt(rows[len(rows) // 2 :])

    def _score(self, rows: Sequence[Row]) -> np.ndarray:
        questions = [row.question for row in rows]
        if features := [row.features for row in rows if row.features]:
            stacked = {name: np.stack([one[name] for one in features]) for name in features[0]}
            return self._answerer.score_features(stacked, questions)
        return self._answerer.score([row.photo for row in rows], questions)


def _light(error: Exception) -> Exception:
    """A user's mistake needs no traceback, whose frames would keep the whole batch's photos alive."""
    return UserError(str(error)) if isinstance(error, UserError) else error
