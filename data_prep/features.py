"""The `features` command, which fills the feature store ahead of training."""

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
    """Compute and store the features of a file's photos. Those already stored are skipped.

    Args:
        data: A file of photos and questions.
        **options: The command's options, such as `features`, `grid` and `shard`.

    Returns:
        The folder of each backbone's store.

    Example:
        >>> folders = vqa_tf.store_features("train.csv", features="siglip", grid=True)
    """
    settings = FeatureSettings.of(options)
    match = re.fullmatch(r"(\d+)/(\d+)", settings.shard)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"--shard must be I/N with I from 0 to N - 1, not {settings.shard!r}.")
    inputs = PhotoInputs.of(feature_sources(settings.features), ("vector", "grid") if settings.grid else ("vector",))
    file = read_questions(Path(data), settings, ignore_answers=True)
    in_shard = set(distinct_images(file.examples)[int(match[1]) :: int(match[2])])
    file.examples = [example for example in file.examples if example.image in in_shard]
    if examples := valid_examples([file], inputs.bad_photos)[0]:
        inputs.stored(distinct_images(examples))
    return [source.folder for source in inputs.sources]
