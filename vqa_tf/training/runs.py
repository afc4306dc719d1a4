"""Training runs: the folder that a job writes, its lock, and whether it is new, interrupted or finished."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.console import log
from vqa_tf.core.errors import DamagedError, UserError
from vqa_tf.core.files import read_json
from vqa_tf.core.manifest import MANIFEST, load_manifest
from vqa_tf.core.outputs import check_empty, write_json
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.settings.training import FitSettings
from vqa_tf.training.cluster import Workers

CHECKPOINT, FINAL_CHECKPOINT = "checkpoint.safetensors", "final_checkpoint.safetensors"
_JOB, _LOCK = "job.json", ".lock"


@functools.cache
def join_workers() -> Workers:
    """Return the processes that train together: those of `TF_CONFIG`, or this one alone.

    TensorFlow joins a cluster once in a process, and only before it has run anything.
    """
    if os.environ.get("TF_CONFIG", "").strip():
        from vqa_tf.training.cluster.multi_worker import Cluster, read_cluster_config  # imports TensorFlow

        if config := read_cluster_config():
            return Cluster(config)
    return Workers()


class Run:
    """The folder of one training job.

    `job` is a hash of the data and settings, so only an identical job resumes or counts as finished.
    With several workers, only the chief reads or writes the folder.
    """

    def __init__(self, settings: FitSettings, description: str, job: str, workers: Workers) -> None:
        self.folder = (
            settings.out or settings.runs / f"{re.sub(r'[^a-z0-9]+', '-', description.lower())[:40]}-{job[:8]}"
        )
        self.workers, self._job = workers, job

    def is_finished(self) -> bool:
        """Return True if the job is done. Raises if the folder holds anything else, or the workers' jobs differ."""
        workers = self.workers
        if workers.any(workers.from_chief(self._job.encode()) != self._job.encode()):
            raise UserError("The workers were given different data or settings; give them all the same.")
        if finished := workers.any(workers.is_chief and self._holds_result()):
            log(f"{self.folder} is already finished")
        return finished

    def _holds_result(self) -> bool:
        folder = self.folder
        if (folder / _JOB).is_file() and read_json(folder / _JOB) == {"job": self._job}:
            return (folder / MANIFEST).exists() and not self._is_damaged()
        check_empty(folder, (_JOB, _LOCK))
        return False

    def _is_damaged(self) -> bool:
        try:
            manifest = load_manifest(self.folder)
            read_arrays(self.folder / WEIGHTS)
            if manifest["kind"] != "attributes":
                ModelMetadata.load(self.folder, manifest)
        except DamagedError:
            return True
        return False

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder for the length of the block, and remove the checkpoints if the block succeeds."""
        with self._locked() if self.workers.is_chief else contextlib.nullcontext():
            yield
        self.workers.from_chief(b"")  # no worker reports success before the chief has saved the result

    def write(self, save: Callable[[Path], None]) -> None:
        """Call `save` with the folder, on the chief only."""
        if self.workers.is_chief:
            with self._wrap_write_errors():
                save(self.folder)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        folder = self.folder
        with self._wrap_write_errors():
            folder.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(folder / _LOCK).acquire(blocking=False)
            except Timeout:
                raise UserError(f"Another run is writing {folder}; wait for it, or choose another --out.") from None
        with lock:
            if self._holds_result():
                raise UserError(f"Another run has just finished {folder}.")
            with self._wrap_write_errors():
                if (folder / MANIFEST).exists():
                    log(f"{folder} is damaged; training it again")
                    (folder / MANIFEST).unlink()
                write_json(folder / _JOB, {"job": self._job}, overwrite=True)
            yield
            for name in (CHECKPOINT, FINAL_CHECKPOINT):
                (folder / name).unlink(missing_ok=True)
        (folder / _LOCK).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _wrap_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write to {self.folder} ({error.strerror or error}); "
                "free some space or make it writable, then run the same command again to resume."
            ) from None
