"""Reading users' text files, and writing outputs so that a crash never leaves half of one."""

import gzip
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import webencodings

from vqa_tf.errors import UserError


def cache_folder() -> Path:
    """Where feature stores and converted backbones live. Everything in it can be made again."""
    return Path(os.environ.get("VQA_TF_CACHE") or platformdirs.user_cache_dir("vqa-tf"))


def nltk_folder() -> Path:
    return cache_folder() / "nltk_data"


def read_text(path: Path) -> str:
    """A whole text file, unzipped if it is named `.gz`: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        data = path.read_bytes()
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} line {line} is not UTF-8 text; save the file as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is not a whole gzip file; copy or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} line {error.lineno} is not valid JSON: {error.msg}.") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at; it becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_vacant(path: Path, ours: Collection[str] = ()) -> None:
    """`path` must be absent, or a folder that holds nothing but files named in `ours`."""
    if path.is_file() or (path.is_dir() and any(file.name not in ours for file in path.iterdir())):
        raise UserError(f"{path} already holds other work; remove it or choose another --out.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a folder that must not replace anything."""
    require_vacant(path)
    if path.resolve() == Path.cwd():
        raise UserError("--out cannot be the current folder; name a new one.")
    with atomic(path) as scratch:
        scratch.mkdir()
        yield scratch


def write_files(texts: Mapping[Path, str], *, overwrite: bool = False) -> None:
    """Write each atomically. If one exists with other contents, none is written without `overwrite`."""
    contents = {path: text.encode(errors="replace") for path, text in texts.items()}
    changed = {path: data for path, data in contents.items() if not (path.is_file() and path.read_bytes() == data)}
    for path in changed:
        if path.exists() and not overwrite:
            raise UserError(f"{path} already exists with other contents; move it away, or write elsewhere.")
    for path, data in changed.items():
        with atomic(path) as scratch:
            scratch.write_bytes(data)


def write_text(path: Path, text: str, *, overwrite: bool = False) -> None:
    write_files({path: text}, overwrite=overwrite)


def write_json(path: Path, value: Any, *, overwrite: bool = False) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n", overwrite=overwrite)
