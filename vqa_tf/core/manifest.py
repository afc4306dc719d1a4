"""Writing and validating the manifest, which describes a stored folder and holds its files' checksums.

The manifest is written last, so a folder that has one is complete.
"""

import functools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from vqa_tf.core.errors import DamagedError, UserError
from vqa_tf.core.files import exists, is_file, read_json
from vqa_tf.core.hashing import digest, file_digest, file_sha256
from vqa_tf.core.outputs import write_json

READY = Path(__file__).parents[1] / "ready"  # the model folder that comes with the package
MANIFEST, HISTORY = "manifest.json", "history.csv"
FORMAT_VERSION = 1
MAX_JSON_BYTES = 50 * 10**6  # a list of three million words

_JSON_FILES = (MANIFEST, "vocabulary.json", "answers.json", "synonyms.json")
_SUBFOLDER = r"member_\d+|attributes-[^/]*|\d+|variables|test_cases"
_STORED_FILE = re.compile(
    rf"(({_SUBFOLDER})/)*((manifest|vocabulary|answers|synonyms)\.json|weights\.safetensors|trained_on\.npz"
    r"|(photo|answer)\.tflite|saved_model\.pb|variables\.[^/]+)"
)
_PACKAGE = Path(__file__).parents[1]

_CodePoint = Annotated[int, Field(ge=0, le=0x10FFFF)]
_AnswerGroups = dict[Literal["trained", "taught"], NonNegativeInt]
_Temperature = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Header(TypedDict):
    kind: str
    format_version: int
    sha256: NotRequired[dict[str, str]]


class _Features(TypedDict):
    name: str
    fingerprint: str
    shapes: dict[Literal["vector", "grid"], list[PositiveInt]]


class _Tokenizer(TypedDict):
    separators: Annotated[list[tuple[_CodePoint, _CodePoint]], Field(min_length=1)]
    singles: Annotated[list[tuple[_CodePoint, _CodePoint]], Field(min_length=1)]


class _Autoencoder(TypedDict):
    settings: dict[str, Any]
    features: list[_Features]


class _Model(_Autoencoder):
    tokenizer: _Tokenizer
    answer_groups: NotRequired[_AnswerGroups]
    temperature: _Temperature
    training: NotRequired[dict[str, Any]]


class _Fusion(TypedDict):
    members: Annotated[int, Field(ge=2)]
    temperature: _Temperature


class _Thing(TypedDict):
    ordinary_names: Annotated[list[str], Field(min_length=1)]
    cue: Annotated[int, Field(ge=0, le=2)]


class _Taught(TypedDict):
    members: PositiveInt
    tokenizer: _Tokenizer
    max_words: Annotated[int, Field(ge=1, le=256)]
    temperature: _Temperature
    labels: list[str]
    things: dict[str, _Thing]
    training: dict[str, Any]


class _AttributeHead(TypedDict):
    hidden_size: PositiveInt
    vgg_head: bool


class _Attributes(TypedDict):
    settings: _AttributeHead
    features: Annotated[list[_Features], Field(min_length=1, max_length=1)]
    attributes: list[str]


class _Source(TypedDict):
    folder: str
    digest: str


class _Pixels(TypedDict):
    size: int
    centre_square: bool


class _Vectors(TypedDict):
    file: str


class _Export(TypedDict):
    source: _Source
    tokenizer: _Tokenizer
    max_words: int
    pixels: dict[str, _Pixels]
    vectors: dict[str, _Vectors]
    features: dict[str, list[PositiveInt]]
    answer_groups: NotRequired[_AnswerGroups]


_SitePath = Annotated[str, Field(pattern=r"^(\w[\w.-]*/)?\w[\w.-]*$")]


class _Part(TypedDict):
    path: _SitePath
    sha256: str


class _Web(_Export):
    files: dict[str, list[_Part]]
    page: list[_SitePath]


_SCHEMAS = {
    "model": _Model,
    "autoencoder": _Autoencoder,
    "fusion": _Fusion,
    "taught": _Taught,
    "attributes": _Attributes,
    "savedmodel": _Export,
    "tflite": _Export,
    "web": _Web,
}
_validator = functools.cache(TypeAdapter)


def damaged(folder: Path, cause: object) -> DamagedError:
    """Return the error to raise for a stored folder whose contents are wrong."""
    first_line = str(cause).partition("\n")[0].removesuffix(".")
    return DamagedError(f"{folder} is damaged ({first_line}); restore it from a copy, or make it again.")


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    """Finish a folder by writing its manifest, with a checksum of each stored file and of the manifest itself."""
    manifest = {"kind": kind, "format_version": FORMAT_VERSION, **content, "sha256": _checksums(folder)}
    manifest = json.loads(json.dumps(manifest, ensure_ascii=False).encode(errors="replace"))  # as a reader will see it
    write_json(folder / MANIFEST, manifest | {"digest": digest(manifest)})


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """Return a folder's manifest, which must be of one of `kinds` if any are given.

    Only its kind and version are checked. Use `load_manifest` before relying on the rest.
    """
    expected = kinds[0] if kinds else "vqa-tf"
    if not exists(folder):
        raise UserError(f"{folder} does not exist; give a {expected} folder.")
    if not is_file(folder / MANIFEST):
        raise UserError(f"{folder} is not a finished {expected} folder; if a run was stopped, run it again.")
    if not folder.is_relative_to(_PACKAGE):  # installers may link the package's own files
        _check_plain_files(folder)
    try:
        manifest = read_json(folder / MANIFEST)
    except UserError as error:
        raise damaged(folder, error) from None
    _validate(folder, manifest, _Header)
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {manifest['format_version']}, and this vqa-tf reads up to "
            f"{FORMAT_VERSION}; upgrade vqa-tf."
        )
    if manifest["kind"] not in (kinds or _SCHEMAS):
        raise UserError(f"{folder} is a folder of kind {manifest['kind']!r}; give a {expected} folder.")
    return manifest


def load_manifest(folder: Path, *kinds: str, check_files: bool = True) -> dict[str, Any]:
    """Return a folder's manifest after checking its fields and, where it has them, its checksums.

    Raises:
        DamagedError: A field is missing or of the wrong type, or a file differs from its checksum.
    """
    manifest = read_manifest(folder, *kinds)
    _validate(folder, manifest, _SCHEMAS[manifest["kind"]])
    content = {key: value for key, value in manifest.items() if key != "digest"}
    if "digest" in manifest and manifest["digest"] != digest(content):
        raise damaged(folder, f"{MANIFEST} has been changed")
    if check_files and "sha256" in manifest:
        actual = _checksums(folder)  # never opens a name that only the manifest gives
        for name in filter(_STORED_FILE.fullmatch, manifest["sha256"]):
            if manifest["sha256"][name] != actual.get(name):
                raise damaged(folder, f"{name} {'fails its checksum' if name in actual else 'is missing'}")
    return manifest


def manifest_matches(folder: Path, content: dict[str, Any]) -> bool:
    """Return True if `folder` is finished and its manifest has every entry of `content`."""
    return (folder / MANIFEST).is_file() and content.items() <= read_manifest(folder).items()


def folder_digest(folder: Path) -> str:
    """Return a hash of a stored folder's manifests, word lists and weights. Other files in it do not count."""
    return _digest_of(stored_files(folder))


def possible_digests(folder: Path) -> Iterator[str]:
    """Yield `folder_digest`, then each digest that an export or a fusion of format 1 may hold for this folder.

    Such a digest covered every JSON file that was in the folder at the time, so those are added oldest first.
    """
    files = stored_files(folder)
    yield _digest_of(files)
    others = {file for file in folder.rglob("*") if file.suffix in (".json", ".safetensors") and file.is_file()}
    for file in sorted(others - set(files), key=lambda file: (file.name != "job.json", file.stat().st_mtime_ns)):
        files.append(file)
        yield _digest_of(files)


def _digest_of(files: Iterable[Path]) -> str:
    return digest([file_digest(file).hex() for file in sorted(files) if file.suffix in (".json", ".safetensors")])


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yield every entry that is not a folder, in `folder` and in the subfolders that vqa-tf reads."""
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            yield entry
        elif re.fullmatch(_SUBFOLDER, entry.name, re.IGNORECASE):
            yield from _entries(Path(entry))


def stored_files(folder: Path) -> list[Path]:
    """Return the files of a stored folder that can affect an answer, and none that a user has put there."""
    files = map(Path, _entries(folder))
    return sorted(file for file in files if _STORED_FILE.fullmatch(file.relative_to(folder).as_posix()))


def _checksums(folder: Path) -> dict[str, str]:
    files = (file for file in stored_files(folder) if file != folder / MANIFEST)
    return {file.relative_to(folder).as_posix(): file_sha256(file).hex() for file in files}


def _check_plain_files(folder: Path) -> None:
    """Reject oversized JSON files, and links and devices, through which a folder could read outside itself."""
    for entry in _entries(folder):
        if not entry.is_file(follow_symlinks=False):
            raise UserError(f"{entry.path} is a link or a device, which a model may not hold; put a real file there.")
        if entry.name in _JSON_FILES and entry.stat().st_size > MAX_JSON_BYTES:
            raise UserError(f"{entry.path} has over {MAX_JSON_BYTES:,} bytes; restore it from a sound copy.")


def _validate(folder: Path, manifest: Any, schema: Any) -> None:
    try:
        _validator(schema).validate_json(json.dumps(manifest), strict=True)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise damaged(folder, f"{'.'.join(map(str, error['loc'])) or MANIFEST}: {error['msg']}") from None
