"""Opening whatever `--model` names."""

from pathlib import Path

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.folder import load_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import MANIFEST, read_manifest
from vqa_tf.settings.training import RUNS

READY = Path(__file__).parents[1] / "ready"

ModelLike = Answerer | str | Path | None


def load_model(model: ModelLike = None, *, precomputed: str | Path | None = None) -> Answerer:
    """Open a model once, to pass to `ask`, `predict` and `evaluate` many times.

    Args:
        model: A model folder, an export, "ready" or "blip". By default, the newest run in ./runs or else the
            ready model.
        precomputed: A file of photo vectors to use in place of the one that the model was trained on.

    Example:
        >>> model = vqa_tf.load_model("runs/fruit")
        >>> replies = [vqa_tf.ask(photo, "Is it ripe?", model) for photo in photos]
    """
    if isinstance(model, Answerer):
        return model
    if is_named(model, "blip"):
        if precomputed:
            raise UserError("blip reads the photos themselves, not their vectors; leave --precomputed out.")
        from vqa_tf.answering.blip import Blip

        return Blip()
    folder, vectors = model_folder(model), Path(precomputed) if precomputed else None
    match read_manifest(folder, "model", "fusion", "savedmodel", "tflite")["kind"]:
        case "savedmodel":
            from vqa_tf.answering.saved_model import SavedModelExport  # imports TensorFlow

            return SavedModelExport(folder, vectors)
        case "tflite":
            from vqa_tf.answering.exports import TFLiteExport

            return TFLiteExport(folder, vectors)
    return load_folder(folder, vectors)


def is_named(model: str | Path | None, name: str) -> bool:
    """Return True if `model` is the built-in model `name`. A user's own model folder of that name comes first."""
    return str(model) == name and not Path(name, MANIFEST).exists()


def model_folder(model: str | Path | None) -> Path:
    """Return the folder that `model` names. None stands for the newest finished run, or else the ready model."""
    if is_named(model, "blip"):
        raise UserError(
            "blip only answers questions, and cannot be exported, taught, fused or trained; label your photos with it "
            "(vqa-tf ask PHOTOS QUESTION --model blip --out answers.csv), then train a model on that file."
        )
    if model is not None:
        return READY if is_named(model, "ready") else Path(model)
    manifests = sorted(RUNS.glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    folders = (manifest.parent for manifest in manifests)
    folder = next((folder for folder in folders if read_manifest(folder)["kind"] in ("model", "fusion")), READY)
    log("using the ready model" if folder == READY else f"using {folder}")
    return folder
