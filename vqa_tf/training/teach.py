"""The `teach` command, which adds things to a grounded model by name or from a few photos, with no training."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from vqa_tf.answering.folder import load_folder
from vqa_tf.answering.loading import model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind
from vqa_tf.core.hashing import digest
from vqa_tf.core.manifest import manifest_matches, possible_digests
from vqa_tf.core.outputs import check_empty, check_writable, new_folder
from vqa_tf.data.example import Example
from vqa_tf.data.folders import DEFAULT_QUESTION, folder_records
from vqa_tf.data.photo_search import find_photos
from vqa_tf.data.splitting import photo_hashes
from vqa_tf.text.answers import answer_key
from vqa_tf.text.english import plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".json", *WORKBOOKS)


def teach(
    model: str | Path,
    words: str | Sequence[str] = (),
    out: str | Path | None = None,
    *,
    photos: str | Path | None = None,
    remove: str | Sequence[str] = (),
    plurals: bool = True,
) -> Path:
    """Write a copy of a grounded model that knows more things, by their names or from photos of them.

    Args:
        model: The folder of a grounded model, or "ready".
        words: Words, phrases, or files that list them. With `photos` that has no subfolders, the one thing's name.
        out: The folder to write.
        photos: A folder with a subfolder of photos for each thing, named as the answer should read.
        remove: The names of things to forget, among those that were taught from photos.
        plurals: Also teach each word's plural.

    Returns:
        The new model's folder.

    Example:
        >>> vqa_tf.teach("ready", ["okapi", "fire hydrant"], "runs/zoo")
        PosixPath('runs/zoo')
        >>> vqa_tf.teach("ready", "Biscuit", "runs/pets", photos="biscuit")
        PosixPath('runs/pets')
    """
    if out is None:
        raise UserError("Give `out`, the folder to write.")
    source, out = model_folder(model), Path(out)
    words, remove = ([entry] if isinstance(entry, str | Path) else list(entry) for entry in (words, remove))
    if not (words or photos or remove):
        raise UserError("There is nothing to teach; give words, --photos or --remove.")
    examples, words = _photo_rows(Path(photos).expanduser(), words) if photos else ([], words)
    phrases = [phrase for entry in words for phrase in _phrases(entry)]
    old = load_folder(source)
    if not old.metadata.groups.trained:
        raise UserError(f"{source} is not a grounded model, so it cannot be taught; train with --arch grounded.")
    if bad_photos := old.bad_photos([example.image for example in examples]):
        raise UserError("\n".join(bad_photos.values()))
    if plurals:
        phrases += [plural(phrase) for phrase in phrases if not phrase.endswith("s") or phrase.endswith(("ss", "us"))]
    shown = [[photo_hashes(examples).tolist(), [row.answers for row in examples], remove]] if examples or remove else []
    training = old.manifest.get("training", {})
    for source_digest in possible_digests(source):
        if manifest_matches(out, {"training": training | {"taught": digest([source_digest, phrases, *shown])}}):
            return load_folder(out).path  # loading finds any damage
    check_empty(out)
    check_writable(out)

    from vqa_tf.training.lessons.lesson import ModelParts  # imports TensorFlow
    from vqa_tf.training.lessons.report import log_changes

    parts = ModelParts.of(old)
    parts = parts.without_things(remove) if remove else parts
    parts = parts.with_words(taught=phrases)
    new = (parts.with_rows(examples) if examples else parts).model(report_things=bool(shown))
    with new_folder(out) as scratch:
        new.save(scratch, training | {"taught": digest([old.digest, phrases, *shown])})
    if phrases:
        log(f"taught {new.metadata.groups.taught - old.metadata.groups.taught:,} answers that training did not have")
    log_changes(old, new, examples)
    return out


def _photo_rows(folder: Path, words: list[str]) -> tuple[list[Example], list[str]]:
    """Return a row for each photo of a thing, and the words that are left once one may have served as its name."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; give --photos a folder with a subfolder for each thing.")
    records = [record.values for record in folder_records(folder, DEFAULT_QUESTION)]
    name = None
    if words and records[0]["answer"] and len(records) < len(find_photos(folder)):
        raise UserError(
            f"{folder} holds both photos and subfolders of them; move them all out of, or into, subfolders."
        )
    if not records[0]["answer"]:
        if len(words) != 1 or not str(words[0]).strip():
            raise UserError(f"{folder} has no subfolder for each thing; if its photos show one, give its name as WORD.")
        name, words = unicodedata.normalize("NFC", str(words[0]).strip()), []
    rows = [Example(row["id"], row["image"], DEFAULT_QUESTION, (name or row["answer"],)) for row in records]
    first: dict[int, Example] = {}
    for row, photo in zip(rows, photo_hashes(rows).tolist(), strict=True):
        if answer_key((other := first.setdefault(photo, row)).answers[0]) != answer_key(row.answers[0]):
            raise UserError(f"{other.image} and {row.image} are the same photo under two names; remove one.")
    return rows, words


def _phrases(entry: str | Path) -> list[str]:
    if entry and Path(entry).is_dir():
        raise UserError(f"{entry} is a folder; give it with --photos or, to teach the word, list it in a text file.")
    if isinstance(entry, Path) or file_kind(Path(entry)) in _LIST_SUFFIXES or ("." in entry and Path(entry).is_file()):
        return read_phrases(Path(entry))
    if words := tokenize(entry):
        return [" ".join(words)]
    raise UserError(f"{entry!r} has no letters or digits, so it cannot be taught.")
