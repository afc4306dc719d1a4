"""Reading, writing and merging the metadata that a model or export holds besides its weights."""

import functools
import operator
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import check_zip_size, read_json
from vqa_tf.core.manifest import damaged
from vqa_tf.core.outputs import atomic, write_json
from vqa_tf.data.signatures import SIGNATURE
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.text.answers import AnswerGroups, answer_key
from vqa_tf.text.synonyms import SYNONYMS, Synonyms
from vqa_tf.text.tokenizer import Tokenizer, Vocabulary, tokenize

VOCABULARY, ANSWERS = "vocabulary.json", "answers.json"
_HASHES = "trained_on.npz"
_MAX_SYNONYMS = 100


@dataclass(frozen=True)
class ModelMetadata:
    """A model's vocabulary, its answers and the hashes of what it was trained on."""

    vocabulary: Vocabulary
    answers: list[str]
    trained_on: TrainingHashes
    groups: AnswerGroups = field(default_factory=AnswerGroups)
    """The sizes of the groups of answers. Only a grounded model has groups."""
    synonym_groups: list[list[str]] = field(default_factory=list)
    """Answers with one meaning, whose scores are added up. Only a grounded model with open answers has any."""

    @functools.cached_property
    def synonyms(self) -> Synonyms:
        return Synonyms(self.synonym_groups, self.answers)

    @property
    def trainable_answers(self) -> list[str]:
        """The answers that training can have as targets, without a grounded model's taught and general ones."""
        return self.answers[: self.groups.trained or None]

    @property
    def is_open(self) -> bool:
        """True for a grounded model that may also answer with general words."""
        return bool(self.groups.trained and self.groups.split(self.answers)[2])

    def save(self, folder: Path) -> None:
        write_json(folder / VOCABULARY, self.vocabulary.words, overwrite=True)
        write_json(folder / ANSWERS, self.answers, overwrite=True)
        if self.synonym_groups:
            write_json(folder / SYNONYMS, self.synonym_groups, overwrite=True)
        with atomic(folder / _HASHES) as scratch:
            np.savez(scratch, **vars(self.trained_on))

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> ModelMetadata:
        """Read the metadata of a folder whose manifest came from `load_manifest`."""
        # An autoencoder's manifest has no tokeniser.
        rule = manifest.get("tokenizer")
        tokenizer = (
            Tokenizer(*(tuple(map(tuple, rule[key])) for key in ("separators", "singles"))) if rule else tokenize
        )
        if any(first > last for first, last in (*tokenizer.separators, *tokenizer.singles)):
            raise damaged(folder, "a range of its tokeniser runs backwards")
        vocabulary, answers = Vocabulary(_read_texts(folder, VOCABULARY), tokenizer), _read_texts(folder, ANSWERS)
        groups = AnswerGroups(**manifest.get("answer_groups", {}))
        return cls(vocabulary, answers, _read_hashes(folder), groups, _read_synonyms(folder, answers))

    @classmethod
    def fused(cls, members: Sequence[ModelMetadata]) -> ModelMetadata:
        """Return a late fusion's metadata: the words that any member knows, and the answers that all can give."""
        keys = [set(map(answer_key, member.answers)) for member in members]
        shared = set.intersection(*keys)
        answers = [answer for answer in members[0].answers if answer_key(answer) in shared]
        if 2 * len(answers) <= min(map(len, keys)) or len(answers) < 2:
            raise UserError(f"These models share only {len(answers)} answers; fuse models trained on the same data.")
        tokenizer, *others = {member.vocabulary.tokenizer for member in members}
        if others:
            raise UserError(
                "These models split questions into words differently; train them with one version of vqa-tf."
            )
        vocabulary = Vocabulary((word for member in members for word in member.vocabulary.words), tokenizer)
        return cls(vocabulary, answers, functools.reduce(operator.or_, (member.trained_on for member in members)))


def _read_texts(folder: Path, name: str) -> list[str]:
    try:
        texts = read_json(folder / name)
    except UserError as error:
        raise damaged(folder, error) from None
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise damaged(folder, f"{name} is not a list of texts")
    return texts


def _read_synonyms(folder: Path, answers: Sequence[str]) -> list[list[str]]:
    if not (folder / SYNONYMS).exists():
        return []
    try:
        groups = TypeAdapter(list[list[str]]).validate_python(read_json(folder / SYNONYMS))
    except (UserError, ValueError) as error:
        raise damaged(folder, error) from None
    members = [answer for group in groups for answer in group]
    if len(set(members).intersection(answers)) < len(members) or any(len(group) > _MAX_SYNONYMS for group in groups):
        raise damaged(folder, f"{SYNONYMS} does not hold small groups of distinct answers")
    return groups


def _read_hashes(folder: Path) -> TrainingHashes:
    try:
        check_zip_size(folder / _HASHES)
        with np.load(folder / _HASHES, allow_pickle=False) as file:
            hashes = [file[name] for name in ("rows", "photos", "answers")]
            signatures = file.get("signatures", TrainingHashes().signatures)  # older models have none
    except (FileNotFoundError, KeyError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(folder, f"{_HASHES}: {error}") from None
    if any(getattr(array, "dtype", None) != np.uint64 for array in hashes):
        raise damaged(folder, f"{_HASHES} does not hold hashes")
    if getattr(signatures, "dtype", None) != SIGNATURE or signatures.ndim != 1:
        raise damaged(folder, f"{_HASHES} does not hold photo signatures")
    rows, photos, answers = hashes
    return TrainingHashes(rows, photos, answers, signatures)
