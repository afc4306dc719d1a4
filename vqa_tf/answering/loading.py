"""Opening whatever `--model` names."""

import re
from pathlib import Path

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.folder import load_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import MANIFEST, READY, read_manifest
from vqa_tf.data.photo_search import is_url
from vqa_tf.settings.answering import AnswerSettings
from vqa_tf.settings.training import RUNS

ModelLike = Answerer | str | Path | None


def load_model(
    model: ModelLike = None, *, precomputed: str | Path | None = None, remote_model: str | None = None
) -> Answerer:
    """Open a model once, to pass to `ask`, `predict` and `evaluate` many times.

    Args:
        model: A model folder, an export, "ready", "blip", or the URL of a server with OpenAI's chat protocol.
            By default, the newest run in ./runs or else the ready model.
        precomputed: A file of photo vectors to use in place of the one that the model was trained on.
        remote_model: The server's name for its model, if `model` is a URL.

    Example:
        >>> model = vqa_tf.load_model("runs/fruit")
        >>> replies = [vqa_tf.ask(photo, "Is it ripe?", model) for photo in photos]
    """
    if isinstance(model, Answerer):
        return model
    if precomputed and is_large_model(model):
        raise UserError("This model reads the photos themselves, not their vectors; leave --precomputed out.")
    if is_url(model):
        from vqa_tf.answering.remote import RemoteModel

        return RemoteModel(str(model), remote_model or "")
    if remote_model and model is None:
        raise UserError("--remote-model needs its server's address; give --model http://HOST:PORT/v1.")
    if is_named(model, "blip"):
        from vqa_tf.answering.blip import Blip

        return Blip()
    folder, vectors = model_folder(model), Path(precomputed) if precomputed else None
    match read_manifest(folder, "model", "fusion", "taught", "savedmodel", "tflite", "web")["kind"]:
        case "savedmodel":
            from vqa_tf.answering.saved_model import SavedModelExport  # imports TensorFlow

            return SavedModelExport(folder, vectors)
        case "tflite":
            from vqa_tf.answering.exports import TFLiteExport

            return TFLiteExport(folder, vectors)
        case "web":
            from vqa_tf.answering.web import WebExport

            return WebExport(folder)
    return load_folder(folder, vectors)


def load_for(model: ModelLike, settings: AnswerSettings) -> Answerer:
    """Open a model with the settings of a command that answers."""
    answerer = load_model(model, precomputed=settings.precomputed, remote_model=settings.remote_model)
    return answerer.as_written() if settings.as_written else answerer


def is_named(model: str | Path | None, name: str) -> bool:
    """Return True if `model` is the built-in model `name`. A user's own model folder of that name comes first."""
    return str(model) == name and not Path(name, MANIFEST).exists()


def is_large_model(model: str | Path | None) -> bool:
    """Return True for `blip` and for a server's URL, which have no folder."""
    return is_named(model, "blip") or is_url(model)


def model_folder(model: str | Path | None) -> Path:
    """Return the folder that `model` names. None stands for the newest run that sees photos, or the ready model."""
    if is_named(model, "blip") or re.match(r"https?:[/\\]", str(model), re.IGNORECASE):  # a Path has one slash
        name, option = ("blip", "blip") if is_named(model, "blip") else ("A remote model", "URL --remote-model NAME")
        raise UserError(
            f"{name} only answers questions, and cannot be exported, taught, fused or trained; label your photos with "
            f"it (vqa-tf ask PHOTOS QUESTION --model {option} --out answers.csv), then train a model on that file."
        )
    if model is not None:
        return READY if is_named(model, "ready") else Path(model).expanduser()
    manifests = sorted(RUNS.glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    folders = (manifest.parent for manifest in manifests)
    folder = next(filter(_sees_photos, folders), READY)
    log("using the ready model" if folder == READY else f"using {folder}")
    return folder


def _sees_photos(folder: Path) -> bool:
    """Return True for a model or a late fusion, unless it is a question-only baseline."""
    manifest = read_manifest(folder)
    if manifest["kind"] == "fusion":
        return any(_sees_photos(member.parent) for member in folder.glob(f"member_*/{MANIFEST}"))
    return manifest["kind"] in ("model", "taught") and manifest.get("features") != []
