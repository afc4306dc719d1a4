"""Planning a training run: its settings, checked rows, vocabulary and answers, before any slow work starts."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest, digest
from vqa_tf.core.weights import WORD_VECTORS, Arrays
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import (
    TrainingHashes,
    overruled_labels,
    row_hashes,
    split_off_validation,
    validation_size,
    without_training_rows,
)
from vqa_tf.features.backbone import text_backbone
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.models import get_architecture
from vqa_tf.models.grounded import grounded_answers, synonym_groups
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.training import MAX_WORDS, TrainSettings
from vqa_tf.text.answers import AnswerGroups, answer_key, commonest_answer, count_answers
from vqa_tf.text.tokenizer import SPECIAL_WORDS, Vocabulary, tokenize
from vqa_tf.text.word_lists import general_list, read_phrases
from vqa_tf.text.word_vectors import read_vectors
from vqa_tf.training.starting_point import StartingPoint, resolve_photo_inputs, resolve_settings

MIN_VALIDATION_ROWS = 50  # a score on fewer chooses nothing
_MAX_RELEARNT_ROWS = 100_000  # beyond it, under 5% of the rows are held out, which is not worth training twice for


@dataclass(frozen=True)
class Plan:
    """Everything that a training run needs, decided and checked before the model is built."""

    settings: TrainSettings
    start: StartingPoint | None
    photo_inputs: PhotoInputs
    training: list[Example]
    validation: list[Example]
    metadata: ModelMetadata
    word_vectors: np.ndarray | None
    novel_words: list[str]
    learns_validation: bool = False
    """True if the validation rows were held out of the data, and a final stage learns from them too."""

    @property
    def is_lesson(self) -> bool:
        """True if the rows are added to a grounded model, whose own weights stay as they are."""
        return bool(self.start and self.start.metadata.groups.trained and not self.settings.answers)

    @property
    def learnt(self) -> list[Example]:
        """The rows that the finished model has learnt from."""
        return self.training + self.validation if self.learns_validation else self.training

    @property
    def tolerance(self) -> float:
        """The points of validation accuracy that may be noise: one standard error of a sample of the data."""
        if len(self.validation) < MIN_VALIDATION_ROWS:
            return math.inf
        return 0 if self.settings.val else 50 / len(self.validation) ** 0.5

    def initial_weights(self) -> Arrays:
        """Return the weights that do not start at random: from `--init`, the architecture and the word vectors."""
        from_architecture = get_architecture(self.settings.arch).initial_weights(self.training)
        weights = (self.start.weights if self.start else {}) | {
            name: np.asarray(from_architecture[name]) for name in from_architecture
        }
        return weights if self.word_vectors is None else weights | {WORD_VECTORS: self.word_vectors}

    @property
    def job(self) -> str:
        """A digest of everything that affects the result, by which a repeated run is recognised."""
        rows = [
            [bytes_digest(row_hashes(examples).tobytes()), [example.answers for example in examples]]
            for examples in (self.training, self.validation)
        ]
        if (weights := row_weights(self.training, self.settings.person_weight)).min() < weights.max():
            rows.append([bytes_digest(weights.tobytes())])
        if self.is_lesson:  # a person's rows are pinned
            rows.append([[bool(example.model) for example in self.learnt]])
        if any(example.scores for example in self.training):
            rows.append([[example.scores for example in self.training]])
        settings = self.settings.without_paths() | {"features": None, "recipe": None}
        del settings["question"], settings["first_index"], settings["person_weight"]  # they act through the rows
        if get_architecture(self.settings.arch).is_grounded:
            settings["novel_words"] = self.novel_words
        else:
            del settings["phrases"], settings["absence"]
        features = [source.fingerprint for source in self.photo_inputs.sources]
        return digest(
            [
                settings,
                features,
                rows,
                self.metadata.vocabulary.words,
                self.metadata.answers,
                self.start and self.start.fingerprint,
                self.word_vectors is not None and bytes_digest(self.word_vectors.tobytes()),
            ]
        )


def plan_training(data: Path, options: Mapping[str, Any]) -> Plan:
    """Resolve the options, read and check the data, and choose the vocabulary and the answers."""
    settings, start = resolve_settings(TrainSettings, "train", options, ("model", "taught", "autoencoder"))
    architecture = get_architecture(settings.arch)
    needs_vectors(settings)
    photo_inputs = resolve_photo_inputs(settings.features, architecture.parts, start, options)
    files = [read_questions(data, settings, need_answers=True, group=settings.group)]
    if settings.val:
        for_validation = DataSettings.within(settings).model_copy(update={"annotations": None})
        files.append(read_questions(settings.val, for_validation, need_answers=True))
    if architecture.is_grounded:
        text_backbone(photo_inputs.sources)
    elif settings.answers == "open":
        raise UserError("Only --arch grounded can answer with words that training never had; leave --answers out.")
    elif "grid" in architecture.parts and not photo_inputs.sources:
        raise UserError(f"--arch {settings.arch} must see the photo; give a backbone for --features.")
    examples, *held_out = valid_examples(files, photo_inputs.bad_photos)
    is_overruled = overruled_labels([*examples, *itertools.chain(*held_out)])
    if is_overruled.any():
        log(f"leaving out {is_overruled.sum():,} rows of a model that a person has answered too")
    is_kept = iter(~is_overruled)
    examples, *held_out = ([example for example in rows if next(is_kept)] for rows in (examples, *held_out))
    if not examples or not all(held_out):
        raise UserError("One file only repeats rows that a person has answered in the other; give other rows.")
    if options.get("max_words") is None and not settings.recipe:
        questions = map(start.metadata.vocabulary.tokenizer if start else tokenize, {row.question for row in examples})
        settings = settings.model_copy(update={"max_words": _words_to_read(list(questions), settings.max_words)})
    plan = plan_for(settings, start, photo_inputs, examples, held_out[0] if held_out else [])
    if not plan.is_lesson:
        if len(answers := plan.metadata.answers) < 2:
            raise UserError(f"Every training row of {data} has the answer {answers[0]!r}; add rows with others.")
        _log_unlearnable(plan.learnt, plan.metadata, plan.settings)
    return plan


def plan_for(
    settings: TrainSettings,
    start: StartingPoint | None,
    photo_inputs: PhotoInputs,
    examples: list[Example],
    validation: list[Example],
) -> Plan:
    """Plan a network's training on checked rows. `validation` holds the rows of `--val`, if it was given."""
    architecture, training, learns_validation = get_architecture(settings.arch), examples, False
    known = start.metadata if start else ModelMetadata(Vocabulary([]), [], TrainingHashes())
    listed = read_phrases(settings.vocab) if settings.vocab else []
    novel_words = read_phrases(settings.novel_words) if settings.novel_words else []
    if not settings.val and validation_size(len(examples)) >= MIN_VALIDATION_ROWS:
        kept, held_out = split_off_validation(examples, settings.seed, known.trained_on)
        if len(held_out) >= MIN_VALIDATION_ROWS:
            training, validation, learns_validation = kept, held_out, len(examples) <= _MAX_RELEARNT_ROWS
    learnt = examples if learns_validation else training

    tokenizer = known.vocabulary.tokenizer
    words = sorted({word for question in {example.question for example in learnt} for word in tokenizer(question)})
    if architecture.is_grounded:
        answers, groups = grounded_answers(
            learnt, settings, known.groups.split(known.answers), sorted(set(listed) - {*words, *general_list("words")})
        )
        listed = [*general_list("words"), *general_list("things"), *listed]
    else:
        answers = choose_answers(learnt, settings.max_answers, known.answers, architecture.required_answers(learnt))
        groups = AnswerGroups()
    listed = [word for phrase in listed for word in phrase.split()]
    vocabulary, vectors = Vocabulary([*known.vocabulary.words, *words, *listed, *architecture.required_words]), None
    if needs_vectors(settings):
        vocabulary, vectors = load_word_vectors(settings, words, listed, start)
        settings = settings.model_copy(update={"embedding_size": vectors.shape[1]})
    metadata = ModelMetadata(
        Vocabulary(vocabulary.words, tokenizer), answers, known.trained_on | TrainingHashes.of(learnt), groups
    )
    if metadata.is_open:
        metadata = dataclasses.replace(metadata, synonym_groups=synonym_groups(answers))
    if settings.val:
        validation = without_training_rows(validation, metadata.trained_on, settings.val)
    return Plan(settings, start, photo_inputs, training, validation, metadata, vectors, novel_words, learns_validation)


def _words_to_read(questions: Sequence[Sequence[str]], default: int) -> int:
    """Return a limit on a question's words that holds 99% of these, since a model declines a longer question."""
    return int(np.clip(np.percentile(list(map(len, questions)), 99, method="higher"), default, MAX_WORDS))


def _log_unlearnable(examples: Sequence[Example], metadata: ModelMetadata, settings: TrainSettings) -> None:
    """Count the rows whose answers the model cannot give, and those whose questions it cannot read to the end."""
    keys, total = set(map(answer_key, metadata.trainable_answers)), f"{len(examples):,} training rows"
    labels = (row.answers if settings.targets == "soft" else [commonest_answer(row.answers)] for row in examples)
    if dropped := sum(keys.isdisjoint(map(answer_key, answers)) for answers in labels):
        log(
            f"{dropped:,} of the {total} cannot be learnt, as their answers are not among the "
            f"{settings.max_answers:,} commonest; --max-answers raises that limit"
        )
    tokenizer, limit = metadata.vocabulary.tokenizer, settings.max_words
    if cut := sum(len(row.question) > limit and len(tokenizer(row.question)) > limit for row in examples):
        log(f"{cut:,} of the {total} are read only up to word {limit}; --max-words raises that limit")


def row_weights(examples: Sequence[Example], person_weight: float) -> np.ndarray:
    """Return each row's weight in the loss, with a mean of 1."""
    weights = np.array([1 if example.model else person_weight for example in examples], np.float64)
    return (weights / weights.mean()).astype(np.float32)


def choose_answers(
    examples: Sequence[Example], max_answers: int, kept: Sequence[str], required: Sequence[str]
) -> list[str]:
    """Return `kept`, followed by any new ones among the commonest answers and the `required` ones."""
    counts = count_answers(commonest_answer(example.answers) for example in examples)
    answers: dict[str, str] = {}
    for answer in (*kept, *dict(counts.most_common(max_answers)), *required):
        answers.setdefault(answer_key(answer), answer)
    return list(answers.values())


def needs_vectors(settings: TrainSettings) -> bool:
    """Return True if the encoder uses word vectors, and raise an error if it then has no source for them."""
    if settings.encoder != "bow" and not (settings.vectors or settings.init):
        raise UserError(f"--encoder {settings.encoder} needs --vectors; `vqa-tf download glove` fetches some.")
    return settings.encoder != "bow"


def load_word_vectors(
    settings: TrainSettings, question_words: Sequence[str], listed: Sequence[str], start: StartingPoint | None
) -> tuple[Vocabulary, np.ndarray]:
    """Return the vocabulary of the question, listed and general words that have a vector, and their table."""
    old = dict(zip(start.metadata.vocabulary.words, start.weights[WORD_VECTORS], strict=True)) if start else {}
    wanted = [*old, *question_words, *listed, *general_list("words"), *general_list("things")]
    read = read_vectors(settings.vectors, set(wanted) - set(SPECIAL_WORDS)) if settings.vectors else {}
    # Files differ tenfold in scale, and a frozen table cannot make up for that.
    read = {word: row * (len(row) / row.dot(row)) ** 0.5 for word, row in read.items() if row.any()}
    for word in old.keys() & read.keys():
        if old[word].shape != read[word].shape or not np.allclose(old[word], read[word], atol=0.01):
            raise UserError(f"{settings.vectors} is not what {settings.init} was trained with; give that file.")
    vectors = read | old
    if missing := [word for word in question_words if word not in vectors]:
        if len(missing) == len(question_words):
            raise UserError(f"No word of the questions has a vector in {settings.vectors or settings.init}.")
        log(f"{len(missing):,} of the questions' {len(question_words):,} words have no vector, and count as unknown")
    vocabulary = Vocabulary(
        [*(word for word in wanted if word in vectors), *get_architecture(settings.arch).required_words]
    )
    zeros = np.zeros_like(next(iter(vectors.values())))
    return vocabulary, np.stack([vectors.get(word, zeros) for word in vocabulary.words])
