"""The folder of one training job: where it goes, and whether the job is new, interrupted or done."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from vqa_tf.errors import UserError
from vqa_tf.files import read_json, require_vacant, write_json
from vqa_tf.manifest import MANIFEST
from vqa_tf.progress import say
from vqa_tf.settings.fitting import FitSettings

CHECKPOINT = "checkpoint.safetensors"
_JOB, _LOCK = "job.json", ".lock"


class Run:
    """`job` is a hash of the data and settings: only the very same job resumes or counts as done."""

    def __init__(self, settings: FitSettings, description: str, job: str) -> None:
        self.folder = (
            settings.out or settings.runs / f"{re.sub(r'[^a-z0-9]+', '-', description.lower())[:40]}-{job[:8]}"
        )
        self._job = job

    def is_finished(self) -> bool:
        """Raises if the folder holds anything but this job."""
        folder = self.folder
        if (folder / _JOB).is_file() and read_json(folder / _JOB) == {"job": self._job}:
            if finished := (folder / MANIFEST).exists():
                say(f"{folder} is already finished")
            return finished
        require_vacant(folder, (_JOB, _LOCK))
        return False

    @contextlib.contextmanager
    def claimed(self) -> Iterator[Path]:
        """Work in the folder, keeping other processes out."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another run is writing {self.folder}; wait for it, or choose another --out.") from None
        with lock:
            if self.is_finished():
                raise UserError(f"Another run has just finished {self.folder}.")
            write_json(self.folder / _JOB, {"job": self._job}, overwrite=True)
            yield self.folder
            (self.folder / CHECKPOINT).unlink(missing_ok=True)
        (self.folder / _LOCK).unlink(missing_ok=True)
