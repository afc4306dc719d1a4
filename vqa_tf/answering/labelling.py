"""Asking about photos in batches, writing the table of answers, and resuming without asking anything twice."""

import contextlib
import filecmp
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from vqa_tf.answering.answerer import Answerer, Candidate, Query, Ranking
from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import log, progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest, photo_key
from vqa_tf.core.outputs import atomic, check_writable, wrap_disk_errors
from vqa_tf.data.answer_table import COLUMNS, write_table
from vqa_tf.data.images import open_photo
from vqa_tf.data.photo_search import PhotoLike, as_photo

_JOURNAL_VERSION = 2  # raise it when a line's fields change


class Journal:
    """The rankings that a job has so far, in a JSON Lines file. Only their places in the file stay in memory.

    A ranking's key covers the model, the photo's content and the question, so a job that resumes with other photos,
    questions or another model reuses only what still holds.
    """

    def __init__(self, file: BinaryIO, answerer: Answerer, top: int) -> None:
        self._file, self._job = file, [answerer.fingerprint, top, _JOURNAL_VERSION]
        self._offsets: dict[str, int] = {}
        file.seek(end := 0)
        for line in file:
            if not line.endswith(b"\n"):  # a kill cut it off
                break
            with contextlib.suppress(ValueError, LookupError, TypeError):
                self._offsets[json.loads(line)[0]] = end
            end += len(line)
        file.truncate(end)

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def key(self, photo: Path, question: str, choices: Sequence[str]) -> str:
        """Return the key under which this question's ranking is kept."""
        query = json.dumps([self._job, str(photo.absolute()), question, choices])
        return bytes_digest(photo_key(photo) + query.encode()).hex()

    def add(self, keys: Iterable[str], rankings: Iterable[Ranking]) -> None:
        """Keep the rankings. They survive a kill once this returns."""
        for key, ranking in zip(keys, rankings, strict=True):
            self._offsets[key] = self._file.seek(0, os.SEEK_END)
            candidates = [(candidate.answer, candidate.score) for candidate in ranking.candidates]
            self._file.write(
                json.dumps([key, candidates, ranking.unscored, ranking.note, ranking.is_declined]).encode() + b"\n"
            )
        self._file.flush()

    def __getitem__(self, key: str) -> Ranking:
        self._file.seek(self._offsets[key])
        _, candidates, unscored, note, is_declined = json.loads(self._file.readline())
        return Ranking([Candidate(*candidate) for candidate in candidates], unscored, None, None, note, is_declined)


@dataclass(frozen=True)
class PhotoJob:
    """The same questions, asked about any number of photos, a few photos at a time.

    Attributes:
        journal: Where rankings are kept and looked up, if the job can resume.
        skip_bad_photos: Name a bad photo and go on, instead of raising its error.
    """

    answerer: Answerer
    questions: Sequence[str]
    choices: tuple[str, ...]
    top: int
    journal: Journal | None
    skip_bad_photos: bool
    explain: bool

    def run(self, photos: Sequence[PhotoLike]) -> Iterator[tuple[str | int, str, Ranking]]:
        """Yield each photo's path or position with each question and its ranking, in order."""
        left_out = 0
        with progress_bar("answering", total=len(photos), unit="photo", disable=len(photos) == 1) as bar:
            for positions in chunked(range(len(photos)), self.answerer.photos_per_batch):
                batch = {_name(photos[position], position): photos[position] for position in positions}
                rankings = self._answer_good(batch)
                yield from ((name, question, ranking) for (name, question), ranking in rankings)
                left_out += len(batch) - len(rankings) // len(self.questions)
                bar.update(len(batch))
        if left_out == len(photos):
            raise UserError("None of the photos can be used; see the lines above.")
        if left_out:
            log(f"left out {left_out:,} of the {len(photos):,} photos, which are named above")

    def _answer_good(self, batch: dict[str | int, PhotoLike]) -> list[tuple[tuple[str | int, str], Ranking]]:
        """Answer a batch. Its photos are checked only if that fails, since a check decodes each a second time."""
        try:
            return self._answer(batch)
        except UserError:
            if not self.skip_bad_photos or not (problems := self._problems(batch)):
                raise
        for problem in problems.values():
            log(problem)
        return self._answer({name: photo for name, photo in batch.items() if name not in problems})

    def _answer(self, batch: dict[str | int, PhotoLike]) -> list[tuple[tuple[str | int, str], Ranking]]:
        photos = [as_photo(photo) for photo in batch.values()]
        queries = [Query(photo, question, self.choices) for photo in photos for question in self.questions]
        if self.journal is None:
            rankings = self._ask(queries)
        else:
            keys = [self.journal.key(Path(str(query.photo)), query.question, self.choices) for query in queries]
            new = {key: query for key, query in zip(keys, queries, strict=True) if key not in self.journal}
            self.journal.add(new, self._ask(list(new.values())))
            rankings = [self.journal[key] for key in keys]
        return list(zip(itertools.product(batch, self.questions), rankings, strict=True))

    def _ask(self, queries: Sequence[Query]) -> list[Ranking]:
        return self.answerer.answer(queries, self.top, explain=self.explain) if queries else []

    def _problems(self, batch: dict[str | int, PhotoLike]) -> dict[str | int, str]:
        by_path = self.answerer.bad_photos([photo for photo in batch.values() if isinstance(photo, Path)])
        problems: dict[str | int, str] = {str(path): problem for path, problem in by_path.items()}
        for position in (name for name in batch if isinstance(name, int)):
            try:
                open_photo(as_photo(batch[position]), min_side=1)
            except UserError as error:
                problems[position] = f"Position {position}: {error}"
        return problems


def _name(photo: PhotoLike, position: int) -> str | int:
    return str(photo) if isinstance(photo, Path) else position


def _journal_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.progress")


def check_new_table(out: Path, overwrite: bool) -> None:
    """Raise now, before the slow work, if the table could not be saved as `out`."""
    if out.is_dir():
        raise UserError(f"{out} is a folder; name a file to write.")
    # A job that was killed after saving its table still has its journal, and will find the same table.
    if out.exists() and not overwrite and not _journal_path(out).exists():
        raise UserError(f"{out} already exists, and may hold corrections; write elsewhere, or give --overwrite.")
    check_writable(out)


@contextlib.contextmanager
def open_journal(out: Path, answerer: Answerer, top: int) -> Iterator[Journal]:
    """Give the journal of the job that writes `out`. It is removed once the block has succeeded."""
    path = _journal_path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another run is writing {out}; wait for it, or choose another --out.") from None
    try:
        with wrap_disk_errors(out), path.open("a+b") as file:
            if journal := Journal(file, answerer, top):
                log(f"resuming with {len(journal):,} answers from an earlier run")
            yield journal
        path.unlink()
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def table_row(image: str, question: str, ranking: Ranking, answerer: Answerer, min_score: float) -> dict[str, Any]:
    """Return a row of the table. An answer below `min_score` is only a runner-up, so that nothing trains on it."""
    entries = [{"answer": each.answer, "score": each.score and round(each.score, 4)} for each in ranking.candidates]
    is_sure = bool(entries) and ranking.is_sure(min_score)
    return {
        "image": image,
        "question": question,
        "answer": entries[0]["answer"] if is_sure else "",
        "score": entries[0]["score"] if entries else None,
        "model": answerer.name,
        "checked": False,
        "alternatives": entries[1:] if is_sure else entries,
    }


def save_table(out: Path, rows: Iterable[dict[str, Any]], overwrite: bool, columns: Sequence[str] = COLUMNS) -> None:
    """Write the table, which appears only once it is whole."""
    with atomic(out) as draft:
        write_table(draft, rows, columns)
        if out.exists() and not overwrite and not filecmp.cmp(draft, out, shallow=False):
            raise UserError(f"{out} already exists with other contents; move it away, or give --overwrite.")
