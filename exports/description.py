"""What an export says about itself, and the inputs that it has."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vqa_tf.hashing import folder_digest
from vqa_tf.images.preparation import Preparation
from vqa_tf.models.model import Model
from vqa_tf.tensorflow_setup import keras, tf


def preparations(model: Model) -> dict[str, Preparation]:
    sources = enumerate(model.photo_inputs.sources)
    return {f"pixels_{index}": source.preparation for index, source in sources if source.preparation}


def vector_specs(model: Model, batch: int | None) -> dict[str, tf.TensorSpec]:
    """Inputs for precomputed vectors, which no network in the export can make."""
    return {
        f"vector_{index}": tf.TensorSpec((batch, *source.shapes["vector"]))
        for index, source in enumerate(model.photo_inputs.sources)
        if not source.preparation
    }


def feature_maker(model: Model, for_int8: bool = False) -> Callable[[Mapping[str, tf.Tensor]], dict[str, tf.Tensor]]:
    """From pixels and precomputed vectors to the model's photo inputs."""

    def cut_to(backbone: keras.Model, parts: Sequence[str]) -> keras.Model:
        """A model that reads only the grid need not carry VGG's dense layers."""
        return keras.Model(backbone.input, {part: backbone.output[part] for part in parts})

    pairs = zip(model.photo_inputs.sources, model.photo_inputs.parts, strict=True)
    networks = [source.preparation and cut_to(source.image_model(for_int8), parts) for source, parts in pairs]
    return lambda inputs: model.photo_inputs.by_input(
        [
            network(inputs[f"pixels_{index}"]) if network else {"vector": inputs[f"vector_{index}"]}
            for index, network in enumerate(networks)
        ]
    )


def describe(model: Model, source: Path, folder: Path) -> dict[str, Any]:
    """For the manifest of an export that will stand in `folder`. The source is found relative to that."""

    def relative(path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()

    sources = model.photo_inputs.sources
    return {
        "source": {"folder": relative(source), "digest": folder_digest(source)},
        "tokenizer": dataclasses.asdict(model.knowledge.vocabulary.tokenizer),
        "max_words": model.max_words,
        "pixels": {name: dataclasses.asdict(preparation) for name, preparation in preparations(model).items()},
        "vectors": {
            f"vector_{index}": {"size": own.shapes["vector"][0], "file": own.name}
            for index, own in enumerate(sources)
            if not own.preparation
        },
        "features": model.photo_inputs.shapes,
    }
