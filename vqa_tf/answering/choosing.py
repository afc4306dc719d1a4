"""From scores to answers, for open-ended and multiple-choice questions."""

from collections.abc import Sequence

import numpy as np

from vqa_tf.progress import say
from vqa_tf.text.answers import answer_key

NOT_SURE = "not sure"
_MOST_NAMED = 10


class Chooser:
    def __init__(self, answers: Sequence[str]) -> None:
        self._answers = answers
        self._ids = {answer_key(answer): index for index, answer in enumerate(answers)}
        self._unscored: dict[str, None] = {}

    def unscored(self, choices: Sequence[str]) -> list[str]:
        return [choice for choice in choices if answer_key(choice) not in self._ids]

    def ranked(self, scores: np.ndarray, choices: Sequence[str], top: int) -> list[tuple[str, float]]:
        """The best answers and their scores. Choices that the model lacks are left out, never guessed."""
        names = self._answers
        if choices:
            lacking = self.unscored(choices)
            self._unscored |= dict.fromkeys(lacking)
            names = list({answer_key(choice): choice for choice in choices if choice not in lacking}.values())
            scores = scores[[self._ids[answer_key(name)] for name in names]].astype(np.float64)
            if not scores.any():  # the question's route rules them all out
                self._unscored |= dict.fromkeys(names)
                return []
            if not lacking:  # only then must the right answer be one of these
                scores = scores / scores.sum()
        order = np.argsort(-scores, kind="stable")[:top]
        return [(names[int(index)], float(scores[index])) for index in order]

    def name_unscored(self) -> None:
        if lacking := list(self._unscored):
            more = f" and {len(lacking) - _MOST_NAMED:,} more" if len(lacking) > _MOST_NAMED else ""
            say(f"the model cannot score these choices: {', '.join(map(repr, lacking[:_MOST_NAMED]))}{more}")
