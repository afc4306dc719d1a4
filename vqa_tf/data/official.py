"""Reading the official VQA questions files, with their annotations."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import read_json
from vqa_tf.data.columns import usual_columns
from vqa_tf.data.tables import Record
from vqa_tf.settings.data import DataSettings


def is_official(content: Any) -> bool:
    """Return True if a JSON value is in the format of the official VQA questions files."""
    questions = content.get("questions") if isinstance(content, dict) else None
    first = questions[0] if isinstance(questions, list) and questions else None
    if not isinstance(first, dict) or "image_id" not in first or "image" in first:
        return False
    has_official_ids = "question_id" in first and re.fullmatch(r"[0-9.]+", str(first["image_id"]).strip())
    return "data_subtype" in content or bool(has_official_ids and usual_columns("image", first) == ["image_id"])


def official_records(path: Path, content: dict[str, Any], settings: DataSettings) -> Iterator[Record]:
    """Yield the records of an official VQA questions file, joined with its annotations if there are any."""
    annotations_file = settings.annotations or _annotations_beside(path)
    annotations = _annotations_by_id(annotations_file) if annotations_file else {}
    named = re.search(r"(train|val|test|test-dev)\d{4}", f"{content.get('data_subtype')} {path.name}")
    split = named.group().replace("-dev", "") if named else "unknown"  # test-dev uses the test photos
    root = settings.images or path.parent
    folder = f"{split}/" if (root / split).is_dir() or not settings.images else ""
    is_abstract = "abstract_v002" in f"{content.get('data_type')} {path.name}"

    @functools.cache
    def photo(image_id: int) -> str:
        if is_abstract:  # VQA v2's sets are called train2017 and val2017, but their pictures keep the year 2015
            return f"{folder}abstract_v002_{split.replace('2017', '2015')}_{image_id:012}.png"
        return f"{folder}COCO_{split}_{image_id:012}.jpg"

    for number, question in enumerate(content["questions"], start=1):
        try:
            identifier = question["question_id"]
            values = {"id": identifier, "image": photo(int(float(question["image_id"])))}
            values |= {"question": question["question"], "choices": question.get("multiple_choices")}
            annotation = annotations.get(identifier, {})
        except KeyError, TypeError, ValueError, OverflowError:
            yield Record(f"item {number}", {}, "it needs a question_id, a numeric image_id and a question")
            continue
        problem = f"{annotations_file} has no answers to it" if annotations and not annotation else None
        yield Record(f"question {identifier}", annotation | question | values, problem)


def _annotations_beside(path: Path) -> Path | None:
    name = re.sub("OpenEnded_|MultipleChoice_", "", path.name).replace("questions", "annotations")
    plain = name.removesuffix(".gz")
    candidates = (path.with_name(plain), path.with_name(f"{plain}.gz"))
    return next((file for file in candidates if name != path.name and file.is_file()), None)


def _annotations_by_id(path: Path) -> dict[int, dict[str, Any]]:
    try:
        return {annotation["question_id"]: annotation for annotation in read_json(path)["annotations"]}
    except KeyError, TypeError:
        raise UserError(f"{path} is not an official VQA annotations file; correct --annotations.") from None
