"""The inputs and outputs of an architecture's `build` function, and the Keras models made from them."""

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

MASKED_LOGIT = -1e4  # gives zero probability at any temperature, and still fits in float16

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Blueprint:
    """Everything that determines a network's structure."""

    settings: ModelSettings
    vocabulary: Vocabulary
    answers: list[str]
    photo_shapes: Shapes
    """The shapes of one photo's features by input name: `vector_0`, `grid_0`, then `vector_1` in early fusion."""
    answer_groups: AnswerGroups = field(default_factory=AnswerGroups)


@dataclass(frozen=True)
class Inputs:
    """A network's Keras inputs. A batch holds each photo once, however many questions are about it."""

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

    def for_questions(self, per_photo: Any) -> Any:
        """Gather a tensor (photos, ...) into (questions, ...), giving each question its photo's row."""
        return keras.ops.take(per_photo, self.photo_index, axis=0)

    def with_photos(self, photos: dict[str, Any]) -> dict[str, Any]:
        """Return a model's input dict: the tokens and, unless `photos` is empty, those and `photo_index`."""
        return {"tokens": self.tokens} | ({"photo_index": self.photo_index} | photos if photos else {})


@dataclass(frozen=True)
class Outputs:
    """The tensors that an architecture's `build` function returns."""

    logits: Any  # (questions, answers)
    image_embeddings: list[Any] = field(default_factory=list)
    """The tensors (photos, ...) through which questions see photos. A TFLite export computes them once per photo."""
    attention: dict[str, Any] = field(default_factory=dict)
    """Attention weights, if any: `regions` (questions, cells), row by row, and `words` (questions, steps).
    Each row sums to 1.
    """
    routes: dict[str, Any] = field(default_factory=dict)
    """If there are several output layers, a mask (questions,) of the questions that each answers, by layer name."""
    photo_comes_last: bool = False
    """True if questions are encoded without the photo, so that it is faster to batch by question than by photo."""


class Network:
    """Several Keras models that share the layers of one graph.

    Attributes:
        full_model: Maps tokens and image features to logits.
        image_encoder: Maps image features to image embeddings. It is None for a model without photos.
        question_model: Maps tokens and image embeddings to logits.
        attention_model: Like `full_model`, but also returns the attention weights. It is None without attention.
        question_attention_model: The same, from image embeddings.
        routes: Maps tokens to the mask of each route. It is None without routing.
    """

    def __init__(self, inputs: Inputs, outputs: Outputs) -> None:
        if inputs.photos and not outputs.image_embeddings:
            raise ValueError("A network that sees photos must list its `image_embeddings`.")
        # Exports name their tensors code_0, code_1 and so on, so these names are part of the stored format.
        image_embeddings = {f"code_{index}": embedding for index, embedding in enumerate(outputs.image_embeddings)}
        for name, embedding in image_embeddings.items():
            embedding.name = name  # Keras requires an input's name to match its key
        self.full_model = keras.Model(inputs.with_photos(inputs.photos), outputs.logits)
        self.image_encoder: Any = keras.Model(inputs.photos, image_embeddings) if image_embeddings else None
        self.question_model = keras.Model(inputs.with_photos(image_embeddings), outputs.logits)
        explained = {"logits": outputs.logits} | outputs.attention
        self.attention_model: Any = (
            keras.Model(inputs.with_photos(inputs.photos), explained) if outputs.attention else None
        )
        self.question_attention_model: Any = (
            keras.Model(inputs.with_photos(image_embeddings), explained) if outputs.attention else None
        )
        self.routes: Any = keras.Model(inputs.tokens, outputs.routes) if outputs.routes else None
        self.photo_comes_last = outputs.photo_comes_last


def architecture_module(arch: str) -> ModuleType:
    """Import and return the `network` module of the architecture that `--arch` names."""
    return importlib.import_module(f"{architecture_package(arch)}.network")


def build_network(blueprint: Blueprint) -> Network:
    """Build an untrained network from a blueprint."""
    inputs = Inputs.of(blueprint.settings.max_words, blueprint.photo_shapes)
    return Network(inputs, architecture_module(blueprint.settings.arch).build(blueprint, inputs))
