"""What every architecture is given, what it returns, and the Keras models made of that."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.models import architecture_package
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.answers import AnswerGroups
from vqa_tf.text.tokenizer import Vocabulary

MASKED_LOGIT = -1e4  # a logit with no chance at any temperature, which half precision can still hold

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Blueprint:
    settings: ModelSettings
    vocabulary: Vocabulary
    answers: list[str]
    photo_shapes: Shapes
    """One photo's features by input name: `vector_0`, `grid_0`, then `vector_1` in early fusion."""
    answer_groups: AnswerGroups = field(default_factory=AnswerGroups)


@dataclass(frozen=True)
class Inputs:
    """Photos come once each however many questions they have, so work on a photo is done once."""

    tokens: Any  # (questions, max_words), padded on the right
    photo_index: Any  # (questions,), each question's photo
    photos: dict[str, Any]  # (photos, ...) by input name

    @classmethod
    def of(cls, max_words: int, photo_shapes: Shapes) -> Inputs:
        return cls(
            keras.Input((max_words,), dtype="int32", name="tokens"),
            keras.Input((), dtype="int32", name="photo_index"),
            {name: keras.Input(shape, name=name) for name, shape in photo_shapes.items()},
        )

    def for_questions(self, code: Any) -> Any:
        """From (photos, ...) to (questions, ...)."""
        return keras.ops.take(code, self.photo_index, axis=0)

    def with_photos(self, photos: dict[str, Any]) -> dict[str, Any]:
        return {"tokens": self.tokens} | ({"photo_index": self.photo_index} | photos if photos else {})


@dataclass(frozen=True)
class Outputs:
    logits: Any  # (questions, answers)
    image_embeddings: list[Any] = field(default_factory=list)
    """All that the questions need of the photos, each (photos, ...). A phone computes these once a photo."""
    attention: dict[str, Any] = field(default_factory=dict)
    """If it has any: `regions` (questions, cells), row by row, and `words` (questions, steps). Each row sums to 1."""
    routes: dict[str, Any] = field(default_factory=dict)
    """If several layers make logits: by each one's name, the questions (questions,) that it answers."""
    photo_comes_last: bool = False
    """Questions meet the codes only once they are read, so a batch gains more from like questions than like photos."""


class Network:
    """One graph as Keras models that share its layers: the whole, its two halves, its attention and its routing."""

    def __init__(self, inputs: Inputs, outputs: Outputs) -> None:
        codes = {f"code_{index}": code for index, code in enumerate(outputs.image_embeddings)}
        for name, code in codes.items():
            code.name = name  # Keras wants an input named as its key
        self.full_model = keras.Model(inputs.with_photos(inputs.photos), outputs.logits)
        self.image_encoder: Any = keras.Model(inputs.photos, codes) if codes else None
        self.question_model = keras.Model(inputs.with_photos(codes), outputs.logits)
        explained = {"logits": outputs.logits} | outputs.attention
        self.attention_model: Any = (
            keras.Model(inputs.with_photos(inputs.photos), explained) if outputs.attention else None
        )
        self.routes: Any = keras.Model(inputs.tokens, outputs.routes) if outputs.routes else None
        self.photo_comes_last = outputs.photo_comes_last


def architecture_module(arch: str) -> ModuleType:
    return importlib.import_module(f"{architecture_package(arch)}.network")


def build_network(blueprint: Blueprint) -> Network:
    inputs = Inputs.of(blueprint.settings.max_words, blueprint.photo_shapes)
    return Network(inputs, architecture_module(blueprint.settings.arch).build(blueprint, inputs))
