"""The `teach` command, which adds objects to a grounded model with no photos and no training."""

from collections.abc import Sequence
from pathlib import Path

from vqa_tf.answering.folder import SingleFolder, load_folder
from vqa_tf.answering.loading import model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind
from vqa_tf.core.hashing import digest
from vqa_tf.core.manifest import load_manifest, manifest_matches, possible_digests
from vqa_tf.core.outputs import check_empty, new_folder
from vqa_tf.models import get_architecture
from vqa_tf.text.english import plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".json", *WORKBOOKS)


def teach(model: str | Path, words: str | Sequence[str], out: str | Path, *, plurals: bool = True) -> Path:
    """Write a copy of a grounded model that also knows `words` and can answer with them.

    Args:
        model: The folder of a grounded model, or "ready".
        words: Words, phrases, or files that list them.
        out: The folder to write.
        plurals: Also teach each word's plural.

    Returns:
        The new model's folder.

    Example:
        >>> vqa_tf.teach("ready", ["okapi", "fire hydrant"], "runs/zoo")
        PosixPath('runs/zoo')
    """
    source, out = model_folder(model), Path(out)
    phrases = [phrase for entry in ([words] if isinstance(words, str | Path) else words) for phrase in _phrases(entry)]
    old = SingleFolder(source, load_manifest(source, "model"))
    if not get_architecture(old.settings.arch).is_grounded:
        raise UserError(f"{source} is not a grounded model, so it cannot be taught; train with --arch grounded.")
    if plurals:
        phrases += [plural(phrase) for phrase in phrases if not phrase.endswith("s") or phrase.endswith(("ss", "us"))]
    training = old.manifest.get("training", {})
    for source_digest in possible_digests(source):
        if manifest_matches(out, {"training": training | {"taught": digest([source_digest, phrases])}}):
            return load_folder(out).path  # loading finds any damage
    check_empty(out)

    new = old.keras_model.with_answers(taught=phrases)
    with new_folder(out) as scratch:
        new.save(scratch, training | {"taught": digest([old.digest, phrases])})
    log(f"taught {new.metadata.groups.taught - old.metadata.groups.taught:,} answers that training did not have")
    return out


def _phrases(entry: str | Path) -> list[str]:
    if isinstance(entry, Path) or file_kind(Path(entry)) in _LIST_SUFFIXES or ("." in entry and Path(entry).is_file()):
        return read_phrases(Path(entry))
    if words := tokenize(entry):
        return [" ".join(words)]
    raise UserError(f"{entry!r} has no letters or digits, so it cannot be taught.")
