"""The `fuse` command, which combines trained models into a late fusion."""

import shutil
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Unpack

from vqa_tf.answering.folder import load_folder
from vqa_tf.answering.keras_model import FusedModel
from vqa_tf.answering.loading import model_folder
from vqa_tf.answering.taught_model import TaughtModel
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import folder_digest, manifest_matches, possible_digests, write_manifest
from vqa_tf.core.outputs import new_folder
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import without_training_rows
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.options import DataOptions
from vqa_tf.training.validation import Validation


def fuse(
    models: Sequence[str | Path], out: str | Path, *, val: str | Path | None = None, **options: Unpack[DataOptions]
) -> Path:
    """Write a late fusion, which is a model that averages its members' logits.

    Args:
        models: Two or more model folders.
        out: The folder to write.
        val: A file of questions and answers on which to calibrate the scores.
        **options: How to read `val`, such as `images` and `column`.

    Returns:
        The fusion's folder.

    Example:
        >>> vqa_tf.fuse(["runs/vgg", "runs/inception"], "runs/both", val="val.csv")
        PosixPath('runs/both')
    """
    folders, out, settings = [model_folder(model) for model in models], Path(out), DataSettings.of(options)
    if len(folders) < 2:
        raise UserError("Give at least two models to fuse.")
    members = [load_folder(folder).keras_model for folder in folders]
    if len({frozenset(member.memory.things if isinstance(member, TaughtModel) else ()) for member in members}) > 1:
        raise UserError("These models were taught different things from photos; teach them the same, or fuse others.")
    model = FusedModel(members)
    if dropped := max(len(member.metadata.answers) for member in members) - len(model.metadata.answers):
        log(f"leaving out {dropped:,} answers that not every model can give")
    if val:
        (examples,) = valid_examples(
            [read_questions(Path(val), settings, need_answers=True)], model.photo_inputs.bad_photos
        )
        Validation(model, without_training_rows(examples, model.metadata.trained_on, Path(val))).calibrate()
    content: dict[str, Any] = {"members": len(folders), "temperature": model.temperature}
    if manifest_matches(out, content):
        made_from = load_folder(out).manifest.get("made_from", [])  # loading finds any damage
        if all(
            digest in possible_digests(folder) for folder, digest in zip_longest(folders, made_from[: len(folders)])
        ):
            return out
    with new_folder(out) as scratch:
        for index, folder in enumerate(folders):
            shutil.copytree(folder, scratch / f"member_{index}", ignore=shutil.ignore_patterns("tensorboard"))
        write_manifest(scratch, "fusion", content | {"made_from": list(map(folder_digest, folders))})
    return out
