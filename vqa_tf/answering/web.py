"""Answering with a web export's model files, joined into the TFLite bundle that they were split from."""

import contextlib
import hashlib
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL
from vqa_tf.answering.exports import TFLiteExport
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.manifest import damaged, load_manifest, write_manifest
from vqa_tf.core.outputs import scratch_folder


def joined_file(site: Path, manifest: Mapping[str, Any], name: str) -> bytes:
    """Return one of the `files` of a web export's manifest, after checking each of its parts."""
    parts = []
    for part in manifest["files"][name]:
        file = site / part["path"]
        if not (file.is_file() and file.resolve().is_relative_to(site.resolve())):
            raise damaged(site, f"{part['path']} is missing")
        parts.append(file.read_bytes())
        if hashlib.sha256(parts[-1]).hexdigest() != part["sha256"]:
            raise damaged(site, f"{part['path']} fails its checksum")
    return b"".join(parts)


class WebExport(TFLiteExport):
    """A web export that is used in place of a model. None of its JavaScript is run."""

    def __init__(self, site: Path) -> None:
        manifest = load_manifest(site, "web")
        with contextlib.ExitStack() as cleanup:
            bundle = cleanup.enter_context(scratch_folder())
            for name in manifest["files"].keys() & {PHOTO_MODEL, ANSWER_MODEL}:
                (bundle / name).write_bytes(joined_file(site, manifest, name))
            ModelMetadata.load(site, manifest).save(bundle)
            write_manifest(bundle, "tflite", {key: manifest[key] for key in manifest.keys() - {"kind", "digest"}})
            super().__init__(bundle, None)
            weakref.finalize(self.bundle, cleanup.pop_all().close)  # it opens the photo model only on first use
        self.name, self.folder, self.manifest = site.resolve().name, site, manifest
