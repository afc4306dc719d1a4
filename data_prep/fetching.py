"""Fetching one file so that a broken download resumes, and unpacking one archive safely."""

import gzip
import hashlib
import shutil
import stat
import zipfile
import zlib
from http import HTTPStatus
from pathlib import Path, PureWindowsPath

import requests

from vqa_tf.errors import UserError
from vqa_tf.progress import progress
from vqa_tf.scratch import faults_named, scratch_folder
from vqa_tf.unpacking import MAX_UNPACKED_BYTES, require_modest, require_modest_zip

_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError)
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
    try:
        if not _is_sound(partial, target.suffix, sha256):
            raise UserError(f"{url} arrived damaged, or has changed; run the command again to fetch it afresh.")
    except UserError:
        partial.unlink()
        raise
    partial.replace(target)


def _append(response: requests.Response, partial: Path, have: int) -> None:
    length = response.headers.get("Content-Length")
    total = have + int(length) if length else None
    bar = progress(partial.stem, initial=have, total=total, unit="B", unit_scale=True)
    with bar, faults_named(partial), partial.open("ab" if have else "wb") as file:
        for block in response.iter_content(_BLOCK):
            if max(total or 0, file.tell()) > MAX_UNPACKED_BYTES:
                raise UserError(f"{response.url} has over {MAX_UNPACKED_BYTES:,} bytes, so it is not the file wanted.")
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
                require_modest(path, stream.tell())
    except _DAMAGE:
        return False
    return True


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    require_modest_zip(path)
    for member in archive.infolist():
        name = PureWindowsPath(member.filename)  # reads both kinds of slash
        if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise UserError(f"{path} holds {member.filename!r}, which leads outside its folder; refused.")


def unpack(path: Path, folder: Path) -> list[str]:
    """Files appear whole, and never replace different ones. Returns their names."""
    try:
        with zipfile.ZipFile(path) as archive, faults_named(folder), scratch_folder(folder) as scratch:
            _check_members(archive, path)
            members = [member for member in archive.infolist() if not member.is_dir()]
            for member in progress(f"unpacking {path.name}", members, unit="file"):
                target = folder / member.filename
                if target.is_file() and zlib.crc32(target.read_bytes()) == member.CRC:
                    continue
                if target.exists():
                    raise UserError(f"{target} already exists with other contents; move it, or choose another --out.")
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(archive.extract(member, scratch), target)
    except _DAMAGE:
        raise UserError(f"{path} is not a whole zip file; remove it and run the command again.") from None
    return [member.filename for member in members]
