"""`teach`: new objects for a grounded model, with no photos and no training."""

from collections.abc import Sequence
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.files import WORKBOOKS, file_kind, new_folder, require_vacant
from vqa_tf.hashing import digest, folder_digest
from vqa_tf.manifest import damage_named, is_made, read_manifest
from vqa_tf.model_names import model_folder
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.progress import say
from vqa_tf.text.plurals import plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases

_LISTS = (".txt", ".csv", ".tsv", ".json", *WORKBOOKS)


def teach(model: str | Path, words: str | Sequence[str], out: str | Path, *, plurals: bool = True) -> Path:
    """Write a model that also knows `words` and can answer with them. An entry may be a file that lists more."""
    source, out = model_folder(model), Path(out)
    phrases = [phrase for entry in ([words] if isinstance(words, str | Path) else words) for phrase in _phrases(entry)]
    manifest = read_manifest(source, "model")
    with damage_named(source):
        is_grounded, training = ARCHITECTURES[manifest["settings"]["arch"]].is_grounded, dict(manifest["training"])
    if not is_grounded:
        raise UserError(f"{source} is not a grounded model, so it cannot be taught; train with --arch grounded.")
    if plurals:
        phrases += [plural(phrase) for phrase in phrases if not phrase.endswith("s") or phrase.endswith(("ss", "us"))]
    training |= {"taught": digest([folder_digest(source), phrases])}
    if is_made(out, {"training": training}):
        return out
    require_vacant(out)

    from vqa_tf.models.model import SingleModel  # brings in TensorFlow

    old = SingleModel.load(source)
    new = old.knowing(taught=phrases)
    with new_folder(out) as scratch:
        new.save(scratch, training)
    say(f"taught {new.knowledge.groups.taught - old.knowledge.groups.taught:,} answers that training did not have")
    return out


def _phrases(entry: str | Path) -> list[str]:
    if isinstance(entry, Path) or file_kind(Path(entry)) in _LISTS or ("." in entry and Path(entry).is_file()):
        return read_phrases(Path(entry))
    if words := tokenize(entry):
        return [" ".join(words)]
    raise UserError(f"{entry!r} has no letters or digits, so it cannot be taught.")
