"""Fetching one file so that a broken download resumes, and unpacking one archive safely."""

import gzip
import hashlib
import shutil
import stat
import tempfile
import zipfile
import zlib
from http import HTTPStatus
from pathlib import Path, PureWindowsPath

import requests

from vqa_tf.errors import UserError
from vqa_tf.progress import progress

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_MEMBERS = 1_000_000
_BLOCK = 1 << 16


def fetch(url: str, target: Path, sha256: str | None = None) -> None:
    """`target` appears only once it is whole and has passed its checks."""
    partial = target.with_name(target.name + ".partial")
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=60) as response:
            if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # else nothing is left
                response.raise_for_status()
                _append(response, partial, have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0)
    except requests.HTTPError as error:
        raise UserError(f"Cannot download {url}: {error}.") from None
    except requests.RequestException as error:
        raise UserError(
            f"The download of {url} broke off ({type(error).__name__}); run the command again to resume it."
        ) from None
    if not _is_sound(partial, target.suffix, sha256):
        partial.unlink()
        raise UserError(f"{url} arrived damaged, or has changed; run the command again to fetch it afresh.")
    partial.replace(target)


def _append(response: requests.Response, partial: Path, have: int) -> None:
    length = response.headers.get("Content-Length")
    total = have + int(length) if length else None
    bar = progress(partial.stem, initial=have, total=total, unit="B", unit_scale=True)
    with bar, partial.open("ab" if have else "wb") as file:
        for block in response.iter_content(_BLOCK):
            bar.update(file.write(block))


def _is_sound(path: Path, suffix: str, sha256: str | None) -> bool:
    """By the published hash or, where there is none, by the archive's own checksums."""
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
                pass
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error):
        return False
    return True


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    members = archive.infolist()
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise UserError(f"{path} unpacks to over {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES:,} bytes; refused.")
    for member in members:
        name = PureWindowsPath(member.filename)  # reads both kinds of slash
        if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise UserError(f"{path} holds {member.filename!r}, which leads outside its folder; refused.")


def unpack(path: Path, folder: Path) -> None:
    """Files appear whole, and never replace different ones."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        _check_members(archive, path)
        for member in progress(f"unpacking {path.name}", archive.infolist(), unit="file"):
            target = folder / member.filename
            if member.is_dir() or (target.is_file() and zlib.crc32(target.read_bytes()) == member.CRC):
                continue
            if target.exists():
                raise UserError(f"{target} already exists with other contents; move it, or choose another --out.")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(archive.extract(member, scratch), target)
