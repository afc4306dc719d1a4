"""What a model or export knows besides its weights: its words, its answers and what it was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.trained_on import TrainedOn
from vqa_tf.files import atomic, read_json, write_json
from vqa_tf.text.answer_groups import AnswerGroups
from vqa_tf.text.vocabulary import Vocabulary
from vqa_tf.unpacking import require_modest_zip

VOCABULARY, ANSWERS = "vocabulary.json", "answers.json"
_HISTORY = "trained_on.npz"


@dataclass(frozen=True)
class Knowledge:
    vocabulary: Vocabulary
    answers: list[str]
    trained_on: TrainedOn
    groups: AnswerGroups = field(default_factory=AnswerGroups)
    """Only a grounded model has any."""

    @property
    def trainable_answers(self) -> list[str]:
        return self.answers[: self.groups.trained or None]

    def save(self, folder: Path) -> None:
        write_json(folder / VOCABULARY, self.vocabulary.words, overwrite=True)
        write_json(folder / ANSWERS, self.answers, overwrite=True)
        with atomic(folder / _HISTORY) as scratch:
            np.savez(scratch, **vars(self.trained_on))

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> Knowledge:
        require_modest_zip(folder / _HISTORY)
        with np.load(folder / _HISTORY, allow_pickle=False) as hashes:
            trained_on = TrainedOn(**{name: hashes[name].astype("<u8", casting="equiv") for name in hashes})
        return cls(
            Vocabulary(_texts(folder / VOCABULARY)),
            _texts(folder / ANSWERS),
            trained_on,
            AnswerGroups(**manifest.get("answer_groups", {})),
        )


def _texts(path: Path) -> list[str]:
    texts = read_json(path)
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{path.name} is not a list of texts")
    return texts
