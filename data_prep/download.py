"""The `download` command, which fetches, verifies and unpacks the public data that the papers use."""

import gzip
import hashlib
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path, PureWindowsPath

import requests
from filelock import FileLock

from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import MAX_UNPACKED_BYTES, check_size, check_zip_size, nltk_folder, read_text
from vqa_tf.core.outputs import scratch_folder, wrap_disk_errors, write_text

_ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError)
_BLOCK_BYTES = 1 << 16
_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class Resource:
    """A file to download, with its published hash if it has one."""

    url: str
    sha256: str | None = None
    subfolder: str = "."


_VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
_COCO = "https://s3.amazonaws.com/images.cocodataset.org"
_GENSIM = "https://github.com/piskvorky/gensim-data/releases/download"
_GLOVE = "https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d"
_GLOVE_HASH = "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837"
_NLTK = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages"

_VQA_HASHES = {  # as ParlAI records them
    "Questions_Train": "c3b2bb6155528eeae95e0a914af394d6f0d98f8f2b51012c44b27778e1a96707",
    "Questions_Val": "e8839be5de2d711989bf0adc82e6717d1ce307d27c9b1dfb0abf413b79a5d4d0",
    "Annotations_Train": "a5f5f97c162a4ad44896be08bac6deaa258aa3fec281afcc84fe85ae44cb1ebc",
    "Annotations_Val": "29377c35186d90aeab3e61bdad890f51215d1f88b700bd22ef19004d73bf284f",
    "v2_Questions_Train": "05a64b6e2582d06d7585f5429674a9a33851878be1bff9f8668cdcf792df611e",
    "v2_Questions_Val": "e71f6c5c3e97a51d050f28243e262b28cd0c48d11a6b4632d769d30d3f93222a",
    "v2_Annotations_Train": "fb101bcefe91422c543c2bb6d70af11eb3119d0ff745ae283d09acdf66250853",
    "v2_Annotations_Val": "0caae7c8d1dafd852727f5ac046bc1efca9b72026bd6ffa34fc489f3a7b3291e",
}
_QUESTIONS = [Resource(f"{_VQA}/{name}_mscoco.zip", sha256) for name, sha256 in _VQA_HASHES.items()]
_PHOTOS = [Resource(f"{_COCO}/zips/{split}2014.zip") for split in ("train", "val")]

RESOURCES = {
    "vqa-v1": [*_QUESTIONS[:4], *_PHOTOS],
    "vqa-v2": [*_QUESTIONS[4:], *_PHOTOS],
    "coco-captions": [Resource(f"{_COCO}/annotations/annotations_trainval2014.zip")],
    "glove": [Resource(f"{_GLOVE}/glove.6B.zip", _GLOVE_HASH)],
    "word2vec": [Resource(f"{_GENSIM}/word2vec-google-news-300/word2vec-google-news-300.gz")],
    "nltk": [
        Resource(f"{_NLTK}/taggers/averaged_perceptron_tagger_eng.zip", subfolder="taggers"),
        Resource(f"{_NLTK}/corpora/wordnet.zip", subfolder="corpora"),
    ],
}


def download(name: str, out: str | Path | None = None) -> Path:
    """Download, verify and unpack public data. Calling it again resumes.

    Args:
        name: "vqa-v1", "vqa-v2", "coco-captions", "glove", "word2vec" or "nltk".
        out: The folder to write. By default ./data, or for "nltk" the cache where vqa-tf looks for it.

    Returns:
        The folder that holds the data.

    Example:
        >>> vqa_tf.download("glove")
        PosixPath('data')
    """
    name = name.lower()
    if name not in RESOURCES:
        raise UserError(f"There is no download {name!r}; choose one of {', '.join(RESOURCES)}.")
    root = Path(out) if out else nltk_folder() if name == "nltk" else Path("data")
    is_ours = not out or not root.exists()  # a folder of the user's keeps its permissions
    for resource in RESOURCES[name]:
        file = root / resource.subfolder / resource.url.rpartition("/")[2]
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if file.suffix == ".zip":
                _fetch_unpacked(resource, file)
            elif not file.exists():
                fetch(resource.url, file, resource.sha256)
        if name == "nltk":
            _forbid_others_to_write(_unpacked_paths(file) | ({root} if is_ours else set()))
    return root


def _forbid_others_to_write(paths: Iterable[Path]) -> None:
    """Take away the write permission that a umask of 002 leaves, since NLTK refuses data that others can change."""
    for path in paths:
        if (mode := stat.S_IMODE(path.stat().st_mode)) & _WRITABLE_BY_OTHERS:
            path.chmod(mode & ~_WRITABLE_BY_OTHERS)


def _unpacked_paths(file: Path) -> set[Path]:
    """Return the files that came from an archive, and the folders that they made."""
    names = [Path(name) for name in read_text(_record_of(file)).splitlines()]
    return {file.parent / path for name in names for path in (name, *name.parents)}


def _record_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.done")


def _fetch_unpacked(resource: Resource, file: Path) -> None:
    """Unpack the user's archive at `file` and keep it, or else download one, unpack it and delete it."""
    downloaded, done = file.with_name(f".{file.name}"), _record_of(file)
    if not (done.exists() and all((file.parent / name).exists() for name in read_text(done).splitlines())):
        if not file.exists() and not downloaded.exists():
            fetch(resource.url, downloaded, resource.sha256)
        write_text(done, "\n".join(unpack(file if file.exists() else downloaded, file.parent)), overwrite=True)
    downloaded.unlink(missing_ok=True)


def fetch(url: str, target: Path, sha256: str | None = None) -> None:
    """Download a file, resuming any partial one. `target` appears only once it is complete and verified."""
    partial = target.with_name(target.name + ".partial")
    offset = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=60) as response:
            if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # else nothing is left
                response.raise_for_status()
                _append(response, partial, offset if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0)
    except requests.HTTPError as error:
        raise UserError(f"Cannot download {url}: {error}.") from None
    except requests.RequestException as error:
        raise UserError(
            f"The download of {url} broke off ({type(error).__name__}); run the command again to resume it."
        ) from None
    try:
        if not _is_intact(partial, target.suffix, sha256):
            raise UserError(f"{url} arrived damaged, or has changed; run the command again to fetch it afresh.")
    except UserError:
        partial.unlink()
        raise
    partial.replace(target)


def _append(response: requests.Response, partial: Path, offset: int) -> None:
    length = response.headers.get("Content-Length")
    total = offset + int(length) if length else None
    bar = progress_bar(partial.stem, initial=offset, total=total, unit="B", unit_scale=True)
    with bar, wrap_disk_errors(partial), partial.open("ab" if offset else "wb") as file:
        for block in response.iter_content(_BLOCK_BYTES):
            if max(total or 0, file.tell()) > MAX_UNPACKED_BYTES:
                raise UserError(f"{response.url} has over {MAX_UNPACKED_BYTES:,} bytes, so it is not the file wanted.")
            bar.update(file.write(block))


def _is_intact(path: Path, suffix: str, sha256: str | None) -> bool:
    """Check a file against its published hash or, if it has none, against the archive's own checksums."""
    if sha256:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                _check_members(archive, path)
                return archive.testzip() is None
        with gzip.open(path) as stream:
            while stream.read(1 << 24):
                check_size(path, stream.tell())
    except _ARCHIVE_ERRORS:
        return False
    return True


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    check_zip_size(path)
    for member in archive.infolist():
        name = PureWindowsPath(member.filename)  # reads both kinds of slash
        if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise UserError(f"{path} holds {member.filename!r}, which leads outside its folder; refused.")


def unpack(path: Path, folder: Path) -> list[str]:
    """Unpack a zip file and return its files' names. Each appears atomically, and never replaces a different file."""
    try:
        with zipfile.ZipFile(path) as archive, wrap_disk_errors(folder), scratch_folder(folder) as scratch:
            _check_members(archive, path)
            members = [member for member in archive.infolist() if not member.is_dir()]
            for member in progress_bar(f"unpacking {path.name}", members, unit="file"):
                target = folder / member.filename
                if target.is_file() and zlib.crc32(target.read_bytes()) == member.CRC:
                    continue
                if target.exists():
                    raise UserError(f"{target} already exists with other contents; move it, or choose another --out.")
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(archive.extract(member, scratch), target)
    except _ARCHIVE_ERRORS:
        raise UserError(f"{path} is not a whole zip file; remove it and run the command again.") from None
    return [member.filename for member in members]
