"""How far a packed file may expand, so that a small one cannot fill the memory or the disk."""

import zipfile
from pathlib import Path

from vqa_tf.errors import UserError

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 200  # real tables expand up to 50 times, and deflate can reach 1,000
ALWAYS_ALLOWED_BYTES = 50 * 10**6


def require_modest(path: Path, unpacked: int, most: int = MAX_UNPACKED_BYTES, packed: int = 0) -> None:
    """Refuse `path` if it, or its first `packed` bytes, unpack to too many."""
    if unpacked > most:
        raise UserError(f"{path} holds more than {most:,} bytes; divide it into smaller files.")
    if unpacked > ALWAYS_ALLOWED_BYTES and unpacked > MAX_EXPANSION * (packed or path.stat().st_size) > 0:
        raise UserError(f"{path} expands to over {MAX_EXPANSION} times its size; if it is sound, save it unpacked.")


def require_modest_zip(path: Path, most: int = MAX_UNPACKED_BYTES) -> None:
    """For any zip file, which workbooks and `.npz` files are too. It unpacks nothing."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise UserError(f"{path} holds more than {MAX_MEMBERS:,} files; divide it into smaller ones.")
    require_modest(path, sum(member.file_size for member in members), most)
