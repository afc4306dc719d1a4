"""A grounded model with a memory and specialists, as one Keras graph."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.keras_model import KerasModel, SingleModel
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.manifest import stored_files, write_manifest
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.core.weights import WEIGHTS, write_arrays
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.models.network import Inputs, Network, Outputs
from vqa_tf.models.taught.layers import Names, PhotoVectors, QuestionVectors, name_words
from vqa_tf.models.taught.memory import Memory
from vqa_tf.models.taught.recall import PRESENCE_ANSWERS, Recall
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import UNKNOWN, Vocabulary


class TaughtModel(KerasModel):
    """A base model whose weights never change, with what it has been taught since.

    Args:
        members: The base model, then the specialists, which are copies of it that were trained on one lesson each.
        memory: The rows and things of all lessons.
        trained_on: The hashes of all their rows, and of the base model's.
        max_words: The number of words that the memory reads.
    """

    def __init__(
        self, members: Sequence[SingleModel], memory: Memory, trained_on: TrainingHashes, max_words: int
    ) -> None:
        self.members, self.memory = list(members), memory
        base, known = members[0], members[0].metadata
        names = (word for name in memory.things for word in name_words(name, known.vocabulary))
        vocabulary = Vocabulary([*known.vocabulary.words, *names], known.vocabulary.tokenizer)
        answers, columns = _joined_answers(members, memory)

        inputs = Inputs.of(max_words, base.photo_inputs.shapes)
        found = Names(memory.things, vocabulary)(inputs.tokens) if memory.things else {}
        image_embeddings, outputs = [], []
        for member in members:
            word_ids = np.array([member.metadata.vocabulary.ids.get(word, UNKNOWN) for word in vocabulary.words])
            tokens = keras.ops.take(word_ids.astype(np.int32), found.get("tokens", inputs.tokens), axis=0)
            embeddings = member.network.image_encoder(inputs.photos)
            read = {"tokens": tokens[:, : member.max_words]}
            output = dict(member.network.question_attention_model(inputs.with_photos(embeddings) | read))
            output["scores"] = keras.ops.softmax(output.pop("logits") / member.temperature)
            output["words"] = _Padded(max_words)(output["words"])
            image_embeddings += embeddings.values()
            outputs.append(output)

        photos = PhotoVectors(base.network.full_model)(inputs.photos["vector_0"], inputs.photos["grid_0"])
        questions = QuestionVectors(base.network.full_model, vocabulary, len(known.vocabulary))(inputs.tokens)
        member_columns = [np.array([columns[answer] for answer in member.answers], np.int32) for member in members]
        recall = Recall(memory, columns, member_columns, len(answers))
        attention = dict(recall(inputs.for_questions(photos), questions, outputs, found))
        network = Network(inputs, Outputs(attention.pop("logits"), [*image_embeddings, photos], attention))
        metadata = ModelMetadata(vocabulary, answers, trained_on, known.groups, known.synonym_groups)
        super().__init__(network, metadata, base.photo_inputs, max_words)

    def with_base(self, base: SingleModel) -> TaughtModel:
        """Return this model on a base that has more words or answers."""
        return TaughtModel([base, *self.members[1:]], self.memory, self.trained_on, self.max_words)

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        """Write the model's folder. A member that came from a folder is copied, which keeps its size and its record."""
        for index, member in enumerate(self.members):
            shutil.rmtree(place := folder / f"member_{index}", ignore_errors=True)  # left by a run that was stopped
            if member.folder:
                place.mkdir()
                for file in stored_files(member.folder):
                    if file.parent == member.folder:
                        shutil.copyfile(file, place / file.name)
            else:
                member.save(place, {})
        self.metadata.save(folder)
        write_arrays(folder / WEIGHTS, self.memory.arrays)
        content = {
            "members": len(self.members),
            "tokenizer": dataclasses.asdict(self.metadata.vocabulary.tokenizer),
            "answer_groups": dataclasses.asdict(self.metadata.groups),
            "max_words": self.max_words,
            "temperature": self.temperature,
            "labels": self.memory.labels,
            "things": self.memory.things,
            "training": training,
        }
        write_manifest(folder, "taught", content)


def _joined_answers(members: Sequence[SingleModel], memory: Memory) -> tuple[list[str], dict[str, int]]:
    """Return the base model's answers followed by all others, and the column of each text that may be one.

    A thing's name keeps its spelling, so that "Biscuit" the dog and a biscuit are two answers.
    """
    answers = list(members[0].answers)
    columns, by_key = {answer: column for column, answer in enumerate(answers)}, dict(members[0].columns)
    others = [answer for member in members[1:] for answer in member.answers]
    others += [label for label in memory.labels if label not in memory.things]
    for text in (*others, *(PRESENCE_ANSWERS if memory.things else ()), *memory.things):
        if text not in columns:
            columns[text] = len(answers) if text in memory.things else by_key.setdefault(answer_key(text), len(answers))
            answers += [text] * (columns[text] == len(answers))
    return answers, columns


class _Padded(keras.layers.Layer):
    """A layer that pads weights (questions, steps) to a fixed number of steps, since members trim theirs."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps

    def compute_output_spec(self, weights: Any) -> Any:
        return keras.KerasTensor((weights.shape[0], self.steps))

    def call(self, weights: Any) -> Any:
        return keras.ops.reshape(keras.ops.pad(weights, [[0, 0], [0, self.steps]])[:, : self.steps], (-1, self.steps))
