"""Which folder a model's name stands for."""

from pathlib import Path

from vqa_tf.manifest import MANIFEST, read_manifest
from vqa_tf.progress import say
from vqa_tf.settings.fitting import RUNS

READY = Path(__file__).with_name("ready")


def model_folder(model: str | Path | None) -> Path:
    """A folder, or `ready`. None stands for the newest finished run or, if there is none, the ready model."""
    if model is not None:
        return READY if str(model) == "ready" and not Path(model, MANIFEST).exists() else Path(model)
    manifests = sorted(RUNS.glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    folders = (manifest.parent for manifest in manifests)
    folder = next((folder for folder in folders if read_manifest(folder)["kind"] in ("model", "fusion")), READY)
    say("using the ready model" if folder == READY else f"using {folder}")
    return folder
