"""Everything that `train` settles before slow work starts: settings, checked rows, words and answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.answering.trained_on import TrainedOn, row_hashes
from vqa_tf.errors import UserError
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.text_vectors import text_backbone
from vqa_tf.hashing import bytes_digest, digest
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.models.weights import WORD_VECTORS, Arrays
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.training import TrainSettings
from vqa_tf.text.answer_groups import AnswerGroups
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.vocabulary import Vocabulary
from vqa_tf.text.word_lists import general_list, read_phrases
from vqa_tf.training.layering import settle
from vqa_tf.training.open_answers import grounded_answers
from vqa_tf.training.starting_point import StartingPoint, chosen_photo_inputs
from vqa_tf.training.stored_vectors import needs_vectors, stored_vectors
from vqa_tf.training.targets import choose_answers
from vqa_tf.training.validation_split import split_off_validation, unseen


@dataclass(frozen=True)
class Plan:
    settings: TrainSettings
    start: StartingPoint | None
    photo_inputs: PhotoInputs
    training: list[Example]
    validation: list[Example]
    knowledge: Knowledge
    word_vectors: np.ndarray | None

    def first_weights(self) -> Arrays:
        own = ARCHITECTURES[self.settings.arch].own_weights(self.training)
        weights = (self.start.weights() if self.start else {}) | {name: np.asarray(own[name]) for name in own}
        return weights if self.word_vectors is None else weights | {WORD_VECTORS: self.word_vectors}

    @property
    def job(self) -> str:
        rows = [
            [bytes_digest(row_hashes(examples).tobytes()), [example.answers for example in examples]]
            for examples in (self.training, self.validation)
        ]
        settings = self.settings.without_paths() | {"features": None, "recipe": None}
        features = [source.fingerprint for source in self.photo_inputs.sources]
        return digest(
            [
                settings,
                features,
                rows,
                self.knowledge.vocabulary.words,
                self.knowledge.answers,
                self.start and self.start.fingerprint,
                self.word_vectors is not None and bytes_digest(self.word_vectors.tobytes()),
            ]
        )


def plan_training(data: Path, given: Mapping[str, Any]) -> Plan:
    settings, start = settle(TrainSettings, "train", given, ("model", "autoencoder"))
    architecture, has_vectors = ARCHITECTURES[settings.arch], needs_vectors(settings)
    photo_inputs = chosen_photo_inputs(settings.features, architecture.parts, start, given)
    files = [read_questions(data, settings, need_answers=True, group=settings.group)]
    if settings.val:
        for_validation = DataSettings(images=settings.images, column=settings.column, sheet=settings.sheet)
        files.append(read_questions(settings.val, for_validation, need_answers=True))
    listed = read_phrases(settings.vocab) if settings.vocab else []
    if architecture.is_grounded:
        text_backbone(photo_inputs)
    elif settings.answers == "open":
        raise UserError("Only --arch grounded can answer with words that training never had; leave --answers out.")
    elif "grid" in architecture.parts and not photo_inputs.sources:
        raise UserError(f"--arch {settings.arch} must see the photo; give a backbone for --features.")
    examples, *held_out = good_examples(files, photo_inputs.sources)
    known = start.knowledge if start else Knowledge(Vocabulary([]), [], TrainedOn())
    training, validation = (
        (examples, held_out[0]) if held_out else split_off_validation(examples, settings.seed, known.trained_on)
    )

    words = sorted({word for example in training for word in tokenize(example.question)})
    if architecture.is_grounded:
        answers, groups = grounded_answers(
            training, settings, known, sorted(set(listed) - {*words, *general_list("words")})
        )
        listed = [*general_list("words"), *general_list("things"), *listed]
    else:
        answers = choose_answers(training, settings.max_answers, known.answers, architecture.own_answers(training))
        groups = AnswerGroups()
    if len(answers) < 2:
        raise UserError(f"Every training row of {data} has the answer {answers[0]!r}; add rows with others.")
    listed = [word for phrase in listed for word in phrase.split()]
    vocabulary, vectors = Vocabulary([*known.vocabulary.words, *words, *listed, *architecture.own_words]), None
    if has_vectors:
        vocabulary, vectors = stored_vectors(settings, words, listed, start)
        settings = replace(settings, embedding_size=vectors.shape[1])
    knowledge = Knowledge(vocabulary, answers, known.trained_on | TrainedOn.of(training), groups)
    if held_out:
        validation = unseen(validation, knowledge.trained_on, settings.val)
    return Plan(settings, start, photo_inputs, training, validation, knowledge, vectors)
