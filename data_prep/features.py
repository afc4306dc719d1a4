"""`features`: filling the store ahead of training."""

import re
from pathlib import Path
from typing import Unpack

from vqa_tf.core.errors import UserError
from vqa_tf.data.checking import distinct_images, valid_examples
from vqa_tf.data.reading import read_questions
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.settings.data import FeatureSettings
from vqa_tf.settings.options import FeatureOptions


def store_features(data: str | Path, **options: Unpack[FeatureOptions]) -> list[Path]:
    """Store the features of a file's photos, and return the stores' folders."""
    settings = FeatureSettings.of(options)
    match = re.fullmatch(r"(\d+)/(\d+)", settings.shard)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"--shard must be I/N with I from 0 to N - 1, not {settings.shard!r}.")
    inputs = PhotoInputs.of(feature_sources(settings.features), ("vector", "grid") if settings.grid else ("vector",))
    file = read_questions(Path(data), settings)
    mine = set(distinct_images(file.examples)[int(match[1]) :: int(match[2])])
    file.examples = [example for example in file.examples if example.image in mine]
    if examples := valid_examples([file], inputs.bad_photos)[0]:
        inputs.stored(distinct_images(examples))
    return [source.folder for source in inputs.sources]
