"""`fuse`: from trained models to a folder that holds their late fusion."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.reading import read_questions
from vqa_tf.files import new_folder
from vqa_tf.hashing import folder_digest
from vqa_tf.manifest import is_made, write_manifest
from vqa_tf.model_names import model_folder
from vqa_tf.models.fusion import FusedModel, load_trained
from vqa_tf.progress import say
from vqa_tf.settings.data import DataSettings
from vqa_tf.training.validation import Validation
from vqa_tf.training.validation_split import unseen


def fuse(models: Sequence[str | Path], out: str | Path, *, val: str | Path | None = None, **settings: Any) -> Path:
    """Write the late fusion of model folders. Its scores are calibrated on `val`, read by `DataSettings`."""
    folders, out, chosen = [model_folder(model) for model in models], Path(out), DataSettings.of(settings)
    if len(folders) < 2:
        raise UserError("Give at least two models to fuse.")
    members = [load_trained(folder) for folder in folders]
    model = FusedModel(members)
    if dropped := max(len(member.knowledge.answers) for member in members) - len(model.knowledge.answers):
        say(f"leaving out {dropped:,} answers that not every model can give")
    if val:
        (examples,) = good_examples([read_questions(Path(val), chosen, need_answers=True)], model.photo_inputs.sources)
        Validation(model, unseen(examples, model.knowledge.trained_on, Path(val))).calibrate()
    content: dict[str, Any] = {"members": len(folders), "temperature": model.temperature}
    content["made_from"] = [folder_digest(folder) for folder in folders]
    if not is_made(out, content):
        with new_folder(out) as scratch:
            for index, folder in enumerate(folders):
                shutil.copytree(folder, scratch / f"member_{index}", ignore=shutil.ignore_patterns("tensorboard"))
            write_manifest(scratch, "fusion", content)
    return out
