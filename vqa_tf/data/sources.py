"""Opening whatever DATA names as a stream of records, each with one question under the standard column names."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import file_kind
from vqa_tf.data import tables
from vqa_tf.data.columns import QuestionColumns, ambiguity, choice_columns
from vqa_tf.data.folders import data_files, folder_records
from vqa_tf.data.layouts import PLAIN, Layout, Row, find_layout
from vqa_tf.data.official import is_official, official_records
from vqa_tf.data.parquet import parquet_items
from vqa_tf.data.tables import Record
from vqa_tf.settings.data import DataSettings

_SAMPLE_ROWS = 100  # JSON has no header, so the columns are those of the first rows


@dataclass
class Source:
    """The records of a file or folder, and what was found out about it."""

    path: Path
    """The file that the records' locations and photo paths refer to."""
    records: Iterator[Record]
    layout: Layout = PLAIN
    stand_ins: dict[str, list[str]] = field(default_factory=dict)
    """The columns that were read as each standard one that the file lacks."""
    doubt: str | None = None
    """A sentence that asks which column holds the answers, if several could. None of them is read then."""
    is_official: bool = False
    has_choice_lists: bool = False
    """True if the column that stands in for the choices holds real lists, and not text."""


def open_source(path: Path, settings: DataSettings, columns: QuestionColumns) -> Source:
    """Open a file or folder of questions. Raise `UserError` if its photos or its questions cannot be found."""
    files = data_files(path)
    if len(files) == 1:
        path = files[0]
    content = tables.json_content(path) if files and file_kind(path) == ".json" else None
    if is_official(content):
        names, first, records = _sampled(official_records(path, content or {}, settings))
        return Source(path, records, find_layout(names & {"image", "question"}, first), is_official=True)
    if settings.annotations:
        raise UserError(f"{path} is not an official VQA questions file, so it takes no --annotations.")
    if not files:
        return Source(path, folder_records(path, settings.question), Layout("folder", ""))
    items: Iterator[tuple[str, Any]]
    if file_kind(files[0]) == ".parquet":
        items = (item for file in files for item in parquet_items(file, f"{file.name} " * (len(files) > 1)))
    elif file_kind(path) in tables.JSON_KINDS:
        items = _json_items(path, tables.json_content(path) if content is None else content, settings.sheet, columns)
    else:
        return standardized(path, tables.read_records(path, columns, settings.sheet), columns, settings.question)
    check = functools.partial(columns.check_header, path, is_json=True)
    return standardized(path, tables.json_records(items, columns, check), columns, settings.question)


def standardized(path: Path, records: Iterable[Record], columns: QuestionColumns, question: str | None) -> Source:
    """Recognise the records' layout and usual column names. `question` serves a file that has no such column."""
    names, first, records = _sampled(records)
    layout = find_layout(names, first)
    if layout.convert:
        names, first, records = _sampled(layout.convert(records, columns.rename))
    source = Source(path, records, layout, columns.stand_ins(names, layout.columns))
    if names and (lacking := columns.lacking({*names, *source.stand_ins})):
        raise tables.missing_column(path, lacking[0], list(names))
    for name, candidates in list(source.stand_ins.items()):
        if len(candidates) > 1:
            if name in ("image", "question"):
                raise UserError(ambiguity(path, name, candidates))
            if name.startswith("answer"):
                source.doubt = ambiguity(path, "answer", candidates)
            del source.stand_ins[name]
        elif name != "image" and _is_nested(first.get(candidates[0])):  # a `label` may be a box, for example
            del source.stand_ins[name]
    copied = {name: candidates[0] for name, candidates in source.stand_ins.items()}
    lettered = [] if {"choices", "choice1", "choice_1"} & {*names, *copied} else choice_columns(names)
    if "choices" in columns.given:  # --column choices=A,B,C names a column for each choice
        lettered = next((lettered[:n] for n in range(2, 11) if columns.rename(",".join(lettered[:n])) == "choices"), [])
    elif lettered:
        source.stand_ins["choices"] = lettered
    constants = {"question": question} if question and "question" not in {*names, *copied, *columns.given} else {}

    def completed() -> Iterator[Record]:
        for record in records:
            row = record.values
            added = constants | {name: row.get(other) for name, other in copied.items()}
            if isinstance(added.get("choices"), list | dict):
                source.has_choice_lists = True
            if lettered:
                added["choices"] = [row.get(name) for name in lettered]
            yield Record(record.location, added | row, record.problem)

    if copied or lettered or constants:
        source.records = completed()
    return source


def _is_nested(cell: Any) -> bool:
    """Return True for an object, or a list of them, that is neither an answer nor a set of lettered choices."""
    value = cell[0] if isinstance(cell, list) and cell else cell
    return isinstance(value, dict) and "answer" not in value and any(len(key) > 1 for key in value)


def _sampled(records: Iterable[Record]) -> tuple[Any, Row, Iterator[Record]]:
    """Return the column names of the first records in order, the first row, and all the records."""
    rest = iter(records)
    sample = list(itertools.islice(rest, _SAMPLE_ROWS))
    names = dict.fromkeys(name for record in sample for name in record.values).keys()
    return names, next((record.values for record in sample if record.values), {}), itertools.chain(sample, rest)


def _json_items(path: Path, content: Any, key: str | None, columns: QuestionColumns) -> Iterator[tuple[str, Any]]:
    """Return the rows of any JSON value, including an object that has an entry for each row or each column."""
    if not isinstance(content, dict) or not content:
        return tables.json_items(path, content)
    lists = [name for name, value in content.items() if isinstance(value, list) and value and type(value[0]) is dict]
    if len(lists) > 1:
        if key not in lists:
            raise UserError(f"{path} holds several lists ({', '.join(lists[:12])}); choose one with --sheet NAME.")
        return tables.json_items(path, content[key])
    are_objects = all(isinstance(value, dict) for value in content.values())
    if not lists and not columns.lacking(columns.names(list(itertools.islice(content, _SAMPLE_ROWS)))):
        if are_objects:  # as pandas writes a table
            labels = dict.fromkeys(label for column in content.values() for label in column)
            return tables.json_items(path, [{name: content[name].get(label) for name in content} for label in labels])
        if not all(isinstance(value, list) for value in content.values()):
            return tables.json_items(path, [content])
        if len({len(value) for value in content.values()}) == 1:
            rows = zip(*content.values(), strict=True)
            return tables.json_items(path, [dict(zip(content, row, strict=True)) for row in rows])
    if are_objects:  # keyed by id, as GQA is
        has_ids = "id" in columns.names(list(next(iter(content.values()))))
        return ((f"item {name!r}", row if has_ids else row | {"id": name}) for name, row in content.items())
    return tables.json_items(path, content)
