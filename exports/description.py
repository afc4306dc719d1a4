"""What every kind of export holds besides the network: a manifest, photo inputs and test cases."""

import dataclasses
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.core.manifest import folder_digest
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.images import Preprocessing, generated_picture
from vqa_tf.data.writing import relative_path

# Cases that are stored in an export ask these, so that they hold no word of the user's questions.
STOCK_QUESTIONS = (
    "What is this?",
    "What color is it?",
    "How many are there?",
    "Is there a dog in the picture?",
    "Where is the person?",
    "Why?",
)


def pixel_inputs(model: KerasModel) -> dict[str, Preprocessing]:
    """Return the preprocessing of each of the export's pixel inputs, by input name."""
    sources = enumerate(model.photo_inputs.sources)
    return {f"pixels_{index}": source.preprocessing for index, source in sources if source.preprocessing}


def vector_specs(model: KerasModel, batch: int | None) -> dict[str, tf.TensorSpec]:
    """Return the specs of the inputs for precomputed vectors, which no network in the export can make."""
    return {
        f"vector_{index}": tf.TensorSpec((batch, *source.shapes["vector"]))
        for index, source in enumerate(model.photo_inputs.sources)
        if not source.preprocessing
    }


def feature_extractor(
    model: KerasModel, for_int8: bool = False
) -> Callable[[Mapping[str, tf.Tensor]], dict[str, tf.Tensor]]:
    """Return a function from pixels and precomputed vectors to the model's photo inputs."""

    def with_outputs(backbone: keras.Model, parts: Sequence[str]) -> keras.Model:
        """Keep only these outputs, since a model that reads only the grid needs none of VGG's dense layers."""
        return keras.Model(backbone.input, {part: backbone.output[part] for part in parts})

    pairs = zip(model.photo_inputs.sources, model.photo_inputs.parts, strict=True)
    networks = [source.preprocessing and with_outputs(source.image_model(for_int8), parts) for source, parts in pairs]
    return lambda inputs: model.photo_inputs.by_input(
        [
            network(inputs[f"pixels_{index}"]) if network else {"vector": inputs[f"vector_{index}"]}
            for index, network in enumerate(networks)
        ]
    )


def describe(model: KerasModel, source: Path, folder: Path) -> dict[str, Any]:
    """Return the manifest's entries for an export in `folder`. The source's path is relative to that folder."""
    sources = model.photo_inputs.sources
    return {
        "source": {"folder": relative_path(source, folder), "digest": folder_digest(source)},
        "tokenizer": dataclasses.asdict(model.metadata.vocabulary.tokenizer),
        "max_words": model.max_words,
        "answer_groups": dataclasses.asdict(model.metadata.groups),
        "pixels": {name: dataclasses.asdict(preprocessing) for name, preprocessing in pixel_inputs(model).items()},
        "vectors": {
            f"vector_{index}": {"size": photo_source.shapes["vector"][0], "file": photo_source.name}
            for index, photo_source in enumerate(sources)
            if not photo_source.preprocessing
        },
        "features": model.photo_inputs.shapes,
    }


@dataclass(frozen=True)
class Case:
    """A generated photo and a question, for testing or warming up an export."""

    jpeg: bytes
    question: str
    vectors: dict[str, np.ndarray]
    """Stand-ins for precomputed vectors, if the model takes any."""


def generated_cases(questions: Sequence[str], vectors: Mapping[str, Any]) -> list[Case]:
    """Return a case with a generated picture for each question. `vectors` is that entry of an export's manifest."""
    cases = []
    for seed, question in enumerate(questions):
        stream = io.BytesIO()
        generated_picture(1000 + seed, 256).crop((0, 0, 256, 192)).save(stream, "JPEG", quality=85)
        random_vectors = {
            name: np.random.default_rng(seed).random(entry["size"], np.float32).round(3)
            for name, entry in vectors.items()
        }
        cases.append(Case(stream.getvalue(), question, random_vectors))
    return cases
