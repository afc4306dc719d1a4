"""`features`: filling the store ahead of training."""

import re
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.examples.checking import distinct_images, good_examples
from vqa_tf.examples.reading import read_questions
from vqa_tf.features.catalogue import feature_sources
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.settings.data import FeatureSettings


def store_features(data: str | Path, **settings: Any) -> list[Path]:
    """Store the features of a file's photos, and return the stores' folders. `settings` are `FeatureSettings`."""
    chosen = FeatureSettings.of(settings)
    match = re.fullmatch(r"(\d+)/(\d+)", chosen.shard)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"--shard must be I/N with I from 0 to N - 1, not {chosen.shard!r}.")
    inputs = PhotoInputs.of(feature_sources(chosen.features), ("vector", "grid") if chosen.grid else ("vector",))
    file = read_questions(Path(data), chosen)
    mine = set(distinct_images(file.examples)[int(match[1]) :: int(match[2])])
    file.examples = [example for example in file.examples if example.image in mine]
    if examples := good_examples([file], inputs.sources)[0]:
        inputs.stored(distinct_images(examples))
    return [source.folder for source in inputs.sources]
