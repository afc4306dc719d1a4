"""Reading a folder as data: one with a subfolder for each answer, or a Hugging Face data set."""

import glob
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind
from vqa_tf.data.photo_search import find_photos
from vqa_tf.data.tables import JSON_KINDS, Record

DEFAULT_QUESTION = "What is this?"

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}.*\.parquet")
_SPLIT = re.compile(r"(train(ing)?|val(id|idation)?|dev|test(ing)?|eval)[-_ ]?(\d+|images|set)?", re.IGNORECASE)
_NOT_AN_ANSWER = re.compile(r"(image|img|photo|picture)s?|data", re.IGNORECASE)


def data_files(path: Path) -> list[Path]:
    """Return the files that hold the questions of `path`. A folder with only photos has none.

    A Hugging Face data set has a metadata file, or Parquet shards. data/train stands for data/train-*.parquet.
    """
    if not path.is_dir():
        shards = [] if path.exists() else path.parent.glob(f"{glob.escape(path.name)}-*.parquet")
        return sorted(shard for shard in shards if _split_of(shard) == path.name) or [path]
    if metadata := [path / name for name in _METADATA if (path / name).is_file()]:
        if len(metadata) > 1:
            raise UserError(f"{path} has both {metadata[0].name} and {metadata[1].name}; name the file to read.")
        return metadata
    shards = sorted(path.glob("[!.]*.parquet")) or sorted(path.glob("data/[!.]*.parquet"))
    splits = {
        split or shard.name: shard.with_name(split or shard.name)
        for shard in shards
        for split in [_split_of(shard)]
        if not shard.stem.isdecimal()  # the Hub's own conversion numbers the shards of a split's folder
    }
    if len(splits) > 1:
        raise UserError(f"{path} holds several sets of questions; name one of {_listed(list(splits.values()))}.")
    return shards


def _split_of(shard: Path) -> str | None:
    return match[1] if (match := _SHARD.fullmatch(shard.name)) else None


def _listed(paths: list[Path]) -> str:
    return ", ".join(map(str, paths[:4])) + (", ..." if len(paths) > 4 else "")


def folder_records(folder: Path, question: str | None) -> Iterator[Record]:
    """Yield a record for each photo below `folder`, whose answer is the name of the subfolder that it is in.

    If there are no subfolders, the photos have no answers.
    """
    if nested := sorted(file.parent for name in _METADATA for file in folder.glob(f"[!.]*/{name}")):
        raise UserError(f"{folder} holds data sets, not a subfolder for each answer; name one of {_listed(nested)}.")
    photos = [photo.relative_to(folder) for photo in find_photos(folder) if isinstance(photo, Path)]
    answers = list(dict.fromkeys(photo.parts[0] for photo in photos if len(photo.parts) > 1))
    _check_answers(folder, answers, bool(photos))
    if not question and (tables := _tables(folder, "[!.]*") or _tables(folder, "[!.]*/*[Qq]uestion*")):
        raise UserError(
            f"{folder} holds {tables[0]}, which may have the questions; name that file, or give --question "
            "to read the folder's photos, with the subfolders' names as their answers."
        )
    if answers and (loose := [folder / photo for photo in photos if len(photo.parts) == 1]):
        log(f"leaving out {len(loose):,} of the photos, which are in no answer's subfolder: {_listed(loose)}")
    for photo in photos:
        if len(photo.parts) > 1 or not answers:
            answer = unicodedata.normalize("NFC", photo.parts[0]) if answers else None
            values = {"id": photo.as_posix(), "image": folder / photo, "question": question or DEFAULT_QUESTION}
            yield Record(f"photo {photo.as_posix()}", values | {"answer": answer})


def _tables(folder: Path, pattern: str) -> list[Path]:
    kinds = (".csv", ".tsv", *JSON_KINDS, *WORKBOOKS)
    return sorted(file for file in folder.glob(pattern) if file_kind(file) in kinds)


def _check_answers(folder: Path, answers: list[str], has_photos: bool) -> None:
    """Refuse a folder whose subfolders are plainly not answers, since training on their names would seem to work."""
    splits = list(filter(_SPLIT.fullmatch, answers))
    if len(splits) > 1 or (splits and splits == answers):  # one "train" among others is a vehicle
        parts = _listed([folder / name for name in splits])
        raise UserError(f"The subfolders of {folder} are splits, not answers; name one of {parts}.")
    if not has_photos or (answers and all(map(_NOT_AN_ANSWER.fullmatch, answers))):
        files = _tables(folder, "[!.]*")
        cure = f"name a file of questions, such as {files[0]}" if files else "put each answer's photos in one"
        raise UserError(f"{folder} has no subfolder of photos that is named after an answer; {cure}.")
