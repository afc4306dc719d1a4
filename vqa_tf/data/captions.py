"""Reading photos' captions or labels from a COCO caption file or from a table."""

import re
from dataclasses import dataclass
from pathlib import Path

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import file_kind
from vqa_tf.data import tables
from vqa_tf.data.columns import QuestionColumns, ambiguity, heading_renamer, usual_columns
from vqa_tf.data.photo_paths import AmbiguousPhotoError, photo_locator
from vqa_tf.data.rows import photo_of
from vqa_tf.settings.data import DataSettings

_TEXT_COLUMNS = ("caption", "captions", "label", "labels")


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    """A photo with one of its captions or labels."""

    image: Path
    text: str
    is_caption: bool
    """True if the text is a caption, and False if it is a single label."""


def read_labels(path: Path, settings: DataSettings) -> list[LabelledPhoto]:
    """Read a file of captions or labels, and return an entry for each caption or label."""
    if (
        file_kind(path) == ".json"
        and isinstance(content := tables.json_content(path), dict)
        and "annotations" in content
    ):
        return _coco_captions(path, content, settings)
    columns = QuestionColumns(("image",), heading_renamer(settings.column, ("image", *_TEXT_COLUMNS)))
    locate = photo_locator(path, settings.images)
    rows = []
    for record in tables.read_records(path, columns, settings.sheet):
        names = ["image"] if "image" in record.values else usual_columns("image", record.values)
        if len(names) > 1:
            raise UserError(ambiguity(path, "image", names))
        try:
            if record.problem or not (name := names and photo_of(record.values[names[0]])):
                raise ValueError(record.problem or "it names no photo")
            image = name if isinstance(name, Path) else locate(str(name))
        except (ValueError, AmbiguousPhotoError) as problem:
            raise UserError(f"{path} {record.location}: {problem}.") from None
        for column in _TEXT_COLUMNS:
            value, is_caption = record.values.get(column), column.startswith("caption")
            if not isinstance(value, list):
                value = [value] if is_caption else re.split("[|;,]", tables.cell_text(value))
            rows += [LabelledPhoto(image, text, is_caption) for text in map(tables.cell_text, value) if text]
    if not rows:
        raise UserError(f"{path} has no 'caption' or 'labels' column; name yours with --column labels=NAME.")
    return rows


def _coco_captions(path: Path, content: dict, settings: DataSettings) -> list[LabelledPhoto]:
    def locate(name: str) -> Path:
        split = name.split("_")[1] if name.startswith("COCO_") else "images"
        roots = [settings.images] if settings.images else [path.parent, path.parent.parent]
        candidates = [root / folder / name for root in roots for folder in (".", split, "images")]
        return next((file for file in candidates if file.is_file()), candidates[0])

    try:
        images = {image["id"]: locate(image["file_name"]) for image in content["images"]}
        return [LabelledPhoto(images[row["image_id"]], row["caption"], True) for row in content["annotations"]]
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} is not in COCO's caption layout: it lacks {error}.") from None
