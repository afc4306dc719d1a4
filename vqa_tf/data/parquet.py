"""Reading Parquet files, and giving the photos inside them files of their own."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import cache_folder, check_size
from vqa_tf.core.hashing import bytes_digest
from vqa_tf.core.outputs import atomic
from vqa_tf.data.photo_search import PHOTO_SUFFIXES

_BATCH_ROWS = 64  # a row may hold megabytes of photo


def parquet_items(path: Path, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the location and the values of each row. Hugging Face's class labels are given by name."""
    import pyarrow  # slow to import
    import pyarrow.parquet

    try:
        with path.open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(path, sum(group.total_byte_size for group in groups))
            labels = _class_labels(file.schema_arrow.metadata or {})
            rows = (row for batch in file.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
            with progress_bar(f"reading {path.name}", rows, total=file.metadata.num_rows, unit="row") as bar:
                for number, row in enumerate(bar, start=1):
                    for column, names in labels.items():
                        if type(row.get(column)) is int:
                            row[column] = names.get(row[column])  # -1 marks a label that is withheld
                    yield f"{prefix}row {number}", row
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise UserError(f"Cannot read {path} as Parquet ({reason}); copy or download it again.") from None


def _class_labels(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Return the names of the classes of each column that Hugging Face stores as numbers."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features") or {}
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names")
    }


def extracted_photos_folder() -> Path:
    """Return the folder in the cache that holds the photos from inside Parquet files."""
    return cache_folder() / "photos"


def extracted_photo(data: bytes, name: str = "") -> Path:
    """Return a file in the cache that holds `data`, and write it if need be. `name` supplies only its ending."""
    key, suffix = bytes_digest(data).hex(), Path(name).suffix.lower()
    path = extracted_photos_folder() / key[:2] / (key + (suffix if suffix in PHOTO_SUFFIXES else ""))
    if not (path.is_file() and path.stat().st_size == len(data)):  # a power cut can leave a renamed file empty
        with atomic(path) as draft:
            draft.write_bytes(data)
    return path
