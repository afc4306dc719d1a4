"""Reading users' files within size limits, and locating the cache folder."""

import errno
import gzip
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
import webencodings

from vqa_tf.core.errors import UserError

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 200  # real tables expand up to 50 times, and deflate can reach 1,000
ALWAYS_ALLOWED_BYTES = 50 * 10**6

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_TEXT_BYTES = 2 * 10**9  # of a file that is read whole; the largest official VQA file has under 0.4 GB
TEXT_BLOCK_BYTES = 1 << 16


def check_size(path: Path, unpacked: int, max_bytes: int = MAX_UNPACKED_BYTES, packed: int = 0) -> None:
    """Raise `UserError` if `path` unpacks to more than `max_bytes`, or expands like a decompression bomb.

    `unpacked` is the number of bytes that came from the first `packed` bytes, or from the whole file by default.
    """
    if unpacked > max_bytes:
        raise UserError(f"{path} holds more than {max_bytes:,} bytes; divide it into smaller files.")
    if unpacked > ALWAYS_ALLOWED_BYTES and unpacked > MAX_EXPANSION * (packed or path.stat().st_size) > 0:
        raise UserError(f"{path} expands to over {MAX_EXPANSION} times its size; if it is sound, save it unpacked.")


def check_zip_size(path: Path, max_bytes: int = MAX_UNPACKED_BYTES) -> None:
    """Check a zip file's unpacked size without unpacking it. Workbooks and `.npz` files are zip files too."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise UserError(f"{path} holds more than {MAX_MEMBERS:,} files; divide it into smaller ones.")
    check_size(path, sum(member.file_size for member in members), max_bytes)


def cache_folder() -> Path:
    """Return the folder for feature stores and converted models. Everything in it can be recreated."""
    return Path(os.environ.get("VQA_TF_CACHE") or platformdirs.user_cache_dir("vqa-tf"))


def nltk_folder() -> Path:
    return cache_folder() / "nltk_data"


def exists(path: Path) -> bool:
    """Return True if `path` exists. Unlike `Path.exists`, raise on other errors, such as denied permission."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows says so of a name with ? or *, which no file can have
            return False
        raise
    return True


def is_file(path: Path) -> bool:
    """Return True if `path` is a regular file. Errors are raised as in `exists`."""
    return exists(path) and path.is_file()


def file_kind(path: Path) -> str:
    """Return a file's lower-case suffix, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path) -> str:
    """Read a whole file as UTF-8, or as UTF-16 if it has a byte-order mark. A `.gz` file is decompressed."""
    try:
        return webencodings.decode(_read_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path} line {line} is not UTF-8 text; save the file as UTF-8 (in Excel, CSV UTF-8)."
        ) from None
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise UserError(f"{path} is not a whole gzip file; copy or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _read_bytes(path: Path) -> bytes:
    check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    blocks, size = [], 0
    with open_unzipped(path) as stream:
        while block := stream.read(1 << 22):
            blocks.append(block)
            packed = stream.fileobj.tell() if hasattr(stream, "fileobj") else 0
            check_size(path, size := size + len(block), MAX_TEXT_BYTES, packed)
    return b"".join(blocks)


def open_unzipped(path: Path) -> Any:
    """Open a file for reading bytes, decompressing it if its name ends in `.gz`."""
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise not_json(path, error) from None


def not_json(path: Path, error: Exception) -> UserError:
    """Return the error to raise for a file that could not be parsed as JSON."""
    if isinstance(error, json.JSONDecodeError):
        return UserError(f"{path} line {error.lineno} is not valid JSON: {error.msg}.")
    return UserError(f"{path} is nested too deeply, or has too long a number, to be read as JSON; simplify it.")


def text_blocks(file: Path, errors: str = "replace") -> Iterator[str]:
    """Yield a file's text in blocks, with line endings normalised.

    By default an invalid byte becomes U+FFFD, which separates words, so that it does not stop a file of gigabytes.
    """
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with open_unzipped(file) as stream:
            texts, _ = webencodings.iter_decode(
                iter(lambda: stream.read(TEXT_BLOCK_BYTES), b""), "utf-8", errors=errors
            )
            yield from map(newlines.decode, texts)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise UserError(f"{file} is not a whole gzip file; copy or download it again.") from None
