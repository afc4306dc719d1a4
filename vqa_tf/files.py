"""Reading users' text files, and writing outputs so that a crash never leaves half of one."""

import gzip
import json
import os
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import webencodings

from vqa_tf.errors import UserError
from vqa_tf.scratch import faults_named, remove_abandoned, scratch_folder
from vqa_tf.unpacking import require_modest

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_TEXT_BYTES = 2 * 10**9  # of a file that is read whole; the largest official VQA file has under 0.4 GB


def cache_folder() -> Path:
    """Where feature stores and converted backbones live. Everything in it can be made again."""
    return Path(os.environ.get("VQA_TF_CACHE") or platformdirs.user_cache_dir("vqa-tf"))


def nltk_folder() -> Path:
    return cache_folder() / "nltk_data"


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this raises if the path cannot be looked at, so that the true cause is named."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def is_file(path: Path) -> bool:
    return exists(path) and path.is_file()


def file_kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path) -> str:
    """A whole text file, unzipped if it is named `.gz`: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        return webencodings.decode(_whole(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path} line {line} is not UTF-8 text; save the file as UTF-8 (in Excel, CSV UTF-8)."
        ) from None
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise UserError(f"{path} is not a whole gzip file; copy or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _whole(path: Path) -> bytes:
    require_modest(path, path.stat().st_size, MAX_TEXT_BYTES)
    blocks, size = [], 0
    with open_unzipped(path) as stream:
        while block := stream.read(1 << 22):
            blocks.append(block)
            packed = stream.fileobj.tell() if hasattr(stream, "fileobj") else 0
            require_modest(path, size := size + len(block), MAX_TEXT_BYTES, packed)
    return b"".join(blocks)


def open_unzipped(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise not_json(path, error) from None


def not_json(path: Path, error: Exception) -> UserError:
    if isinstance(error, json.JSONDecodeError):
        return UserError(f"{path} line {error.lineno} is not valid JSON: {error.msg}.")
    return UserError(f"{path} is nested too deeply, or has too long a number, to be read as JSON; mend it.")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with faults_named(path), scratch_folder(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at; it becomes `path` only if the block succeeds."""
    with _draft(path) as draft:
        yield draft
        try:
            draft.replace(path)
        except OSError:
            if draft.is_dir():
                require_vacant(path)  # another run may have finished first
            raise


def require_writable(path: Path) -> None:
    """Raises now what writing `path` would raise after the slow work."""
    with faults_named(path), scratch_folder(next(folder for folder in path.resolve().parents if exists(folder))):
        pass


def require_vacant(path: Path, ours: Collection[str] = ()) -> None:
    """`path` must be absent, or a folder that holds nothing but files named in `ours`."""
    remove_abandoned(path)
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


def write_files(texts: Mapping[Path, str | bytes], *, overwrite: bool | None = None) -> None:
    """None appears until all are written. If one exists with other contents, none does without `overwrite`.

    None stands for a command that has no --overwrite.
    """
    contents = {path: text.encode(errors="replace") if isinstance(text, str) else text for path, text in texts.items()}
    changed = [path for path, data in contents.items() if _needs_writing(path, data, overwrite)]
    with ExitStack() as stack:
        drafts = {}
        for path in changed:
            drafts[path] = stack.enter_context(_draft(path))
            drafts[path].write_bytes(contents[path])
        for path, draft in drafts.items():
            try:
                os.link(draft, path)  # unlike a rename, it fails if another run got there first
            except OSError:  # or if the disk has no hard links
                if _needs_writing(path, contents[path], overwrite):
                    draft.replace(path)


def _needs_writing(path: Path, data: bytes, overwrite: bool | None) -> bool:
    if not path.exists():
        return True
    if not path.is_file():
        raise UserError(f"{path} is a folder or a device; name a file to write.")
    if path.stat().st_size == len(data) and path.read_bytes() == data:
        return False
    if not overwrite:
        cure = "move it away" if overwrite is None else "give --overwrite"
        raise UserError(f"{path} already exists with other contents; {cure}, or write elsewhere.")
    return True


def write_text(path: Path, text: str, *, overwrite: bool | None = None) -> None:
    write_files({path: text}, overwrite=overwrite)


def write_json(path: Path, value: Any, *, overwrite: bool | None = None) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n", overwrite=overwrite)
