"""Late fusion: the mean of separately trained models' logits."""

import functools
import math
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.errors import UserError
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.manifest import damage_named, read_manifest
from vqa_tf.models.model import Model, SingleModel
from vqa_tf.models.network import Inputs, Network, Outputs
from vqa_tf.tensorflow_setup import keras
from vqa_tf.text.answers import answer_key
from vqa_tf.text.vocabulary import UNKNOWN, Vocabulary


class FusedModel(Model):
    """Knows every word that any member knows, and gives the answers that all of them can give."""

    def __init__(self, members: Sequence[Model]) -> None:
        answer_ids = [
            {answer_key(answer): index for index, answer in enumerate(member.knowledge.answers)} for member in members
        ]
        answers = [
            answer for answer in members[0].knowledge.answers if all(answer_key(answer) in ids for ids in answer_ids)
        ]
        if 2 * len(answers) <= min(map(len, answer_ids)) or len(answers) < 2:
            raise UserError(f"These models share only {len(answers)} answers; fuse models trained on the same data.")
        vocabulary = Vocabulary(word for member in members for word in member.knowledge.vocabulary.words)
        photo_inputs, feeds = _joined([member.photo_inputs for member in members])
        max_words = max(member.max_words for member in members)

        inputs = Inputs.of(max_words, photo_inputs.shapes)
        logits: list[Any] = []
        codes: list[Any] = []
        attention: dict[str, Any] = {}
        for member, feed, ids in zip(members, feeds, answer_ids, strict=True):
            own_ids = np.array(
                [member.knowledge.vocabulary.ids.get(word, UNKNOWN) for word in vocabulary.words], np.int32
            )
            tokens = keras.ops.take(own_ids, inputs.tokens[:, : member.max_words], axis=0)
            own_codes = (
                member.network.photo_half({own: inputs.photos[name] for own, name in feed.items()}) if feed else {}
            )
            own_logits = member.network.question_half(inputs.with_photos(own_codes) | {"tokens": tokens})
            logits.append(
                keras.ops.take(own_logits, np.array([ids[answer_key(answer)] for answer in answers], np.int32), axis=1)
            )
            codes += own_codes.values()
            if member.has_attention and not attention:  # members' grids may differ, so the first one's stands for all
                photos = {own: inputs.photos[name] for own, name in feed.items()}
                shown = member.network.explained(inputs.with_photos(photos) | {"tokens": tokens})
                attention = {name: shown[name] for name in ("regions", "words")}
        is_last = all(member.network.photo_comes_last for member in members)
        network = Network(inputs, Outputs(keras.layers.average(logits), codes, attention, photo_comes_last=is_last))

        trained_on = functools.reduce(operator.or_, (member.knowledge.trained_on for member in members))
        temperature = math.prod(member.temperature for member in members) ** (1 / len(members))
        super().__init__(network, Knowledge(vocabulary, answers, trained_on), photo_inputs, max_words, temperature)

    @classmethod
    def load(cls, folder: Path, precomputed: Path | None = None) -> FusedModel:
        manifest = read_manifest(folder, "fusion")
        with damage_named(folder):
            model = cls([load_trained(folder / f"member_{index}", precomputed) for index in range(manifest["members"])])
            model.temperature = float(manifest["temperature"])
        return model


def load_trained(folder: Path, precomputed: Path | None = None) -> Model:
    """A model folder of either kind, but not an export."""
    kind = read_manifest(folder, "model", "fusion")["kind"]
    return FusedModel.load(folder, precomputed) if kind == "fusion" else SingleModel.load(folder, precomputed)


def _joined(members: Sequence[PhotoInputs]) -> tuple[PhotoInputs, list[dict[str, str]]]:
    """Inputs that run each backbone once, and for each member, which of them feeds each of its own."""
    sources = {source.fingerprint: source for member in members for source in member.sources}
    parts: dict[str, dict[str, None]] = {fingerprint: {} for fingerprint in sources}
    feeds = []
    for member in members:
        for source, own_parts in zip(member.sources, member.parts, strict=True):
            parts[source.fingerprint] |= dict.fromkeys(own_parts)
        places = [list(sources).index(source.fingerprint) for source in member.sources]
        feeds.append(member.by_input([{part: f"{part}_{place}" for part in ("vector", "grid")} for place in places]))
    return PhotoInputs(list(sources.values()), [list(own) for own in parts.values()]), feeds
