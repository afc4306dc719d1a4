"""Reading a file of results, and matching its answers to the rows of a file of questions."""

import itertools
import json
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import file_kind, is_file
from vqa_tf.core.hashing import photo_key
from vqa_tf.data.answer_table import FORMATS, unescape_formula
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.tables import Columns, MissingColumnError, cell_text, json_content, json_items, read_records
from vqa_tf.data.writing import relative_to
from vqa_tf.text.answers import answer_key

_MAX_NAMED = 5


class Asked(NamedTuple):
    """What a result of `ask` or `predict` records of its row."""

    image: str
    question: str
    choices: tuple[str, ...]


class Result(NamedTuple):
    """One answer in a results file, with whatever it has to identify its row."""

    place: str
    answer: str
    id: str | None
    image: str
    question: str | None
    asked: Asked | None


def match_results(path: Path, file: QuestionFile) -> dict[int, str]:
    """Return the answers of a results file, by the position of their rows in `file.examples`.

    Our own results are matched by photo, question and choices, since a row with no id is numbered by its position,
    which sorting changes. Other tools' results are matched by id, and VizWiz's by photo.
    """
    results = list(_read_results(path))
    if not results:
        raise UserError(f"{path} holds no results.")
    if all(result.asked for result in results):
        return _match_by_question(path, results, file)
    if all(result.id is None for result in results):
        return _match_by_photo(path, results, file)
    return _match_by_id(path, results, file)


def _match_by_id(path: Path, results: Sequence[Result], file: QuestionFile) -> dict[int, str]:
    for result in (result for result in results if result.id is None):
        raise UserError(f"{path} {result.place} needs a question_id and an answer.")
    ids = [str(example.id) for example in file.examples]
    _check_ids(path, {str(result.id) for result in results}, set(ids), file)
    answers = _match(path, results, [str(result.id) for result in results], ids, file, "question_id")
    if ids[0] == "0" and 0 not in answers and any(result.id == str(len(ids)) for result in results):
        log(f"the ids in {path} seem to count from 1, but those of {file.path} count from 0; if so, subtract 1")
    if any(result.question for result in results):
        _log_shifted(path, results, file)
    return answers


def _check_ids(path: Path, answered: set[str], ids: set[str], file: QuestionFile) -> None:
    """Raise `UserError` if it is unclear whether the results' ids are the file's own or its rows' positions."""
    if file.is_renumbered:
        raise UserError(
            f"The {file.guessed_id or 'id'}s in {file.path} repeat, so {path} cannot be matched by id; make them "
            "unique, or give --column id=none if the results number the questions from 0."
        )
    if file.guessed_id and answered - ids and answered <= set(map(str, range(len(file.examples)))):
        raise UserError(
            f"The ids in {path} fit the positions of the questions in {file.path} better than its {file.guessed_id!r} "
            f"column; give --column id=none to match by position, or --column id={file.guessed_id}."
        )


def _log_shifted(path: Path, results: Sequence[Result], file: QuestionFile) -> None:
    """Warn if a result repeats a question of the file that has another id there."""
    question_of = {str(example.id): example.question for example in file.examples}
    questions = set(question_of.values())
    for result in results:
        if result.question in questions and question_of.get(str(result.id), result.question) != result.question:
            log(
                f"{path} {result.place} answers another question than the one with id {result.id}, so this score may "
                f"be wrong; if {file.path} was sorted since, restore its order"
            )
            return


def _match_by_photo(path: Path, results: Sequence[Result], file: QuestionFile) -> dict[int, str]:
    names = [example.image.name for example in file.examples]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UserError(
            f"{file.path} has {count} questions about {name}, so each result in {path} needs a question_id."
        )
    return _match(path, results, [Path(result.image).name for result in results], names, file, "image")


def _match(
    path: Path, results: Sequence[Result], keys: Sequence[str], row_keys: Sequence[str], file: QuestionFile, name: str
) -> dict[int, str]:
    """Match the results, which have `keys`, to the rows, which have `row_keys`. Messages call a key `name`."""
    by_key: dict[str, str] = {}
    for key, result in zip(keys, results, strict=True):
        if key in by_key:
            raise UserError(f"{path} {result.place} answers {name} {key} a second time; keep one.")
        by_key[key] = result.answer
    answers = {row: by_key[key] for row, key in enumerate(row_keys) if key in by_key}
    if not answers:
        raise UserError(
            f"{path} answers none of these questions: its {name}s are {_listed(keys)}, "
            f"and those of {file.path} are {_listed(row_keys)}."
        )
    if len(answers) < len(by_key):
        known = set(row_keys)
        strays = [key for key in keys if key not in known]
        log(f"ignoring {len(strays):,} of the results in {path}, whose {name} {file.path} lacks: {_listed(strays)}")
    return answers


def _match_by_question(path: Path, results: Sequence[Result], file: QuestionFile) -> dict[int, str]:
    # A table names photos from its own folder, so that it is valid data. JSON names them from the questions' folder.
    folder = (path if file_kind(path) in FORMATS else file.path).parent
    relative = relative_to(folder)
    rows = [Asked(relative(row.image), row.question, row.choices) for row in file.examples]
    asked = [result.asked for result in results if result.asked]
    photos = {row.image for row in rows}, {row.image for row in asked}
    has_moved = photos[0].isdisjoint(photos[1])
    depth = max(map(_distinguishing_depth, photos)) if has_moved else 0

    def key(row: Asked) -> Hashable:
        return _tail(row.image, depth), answer_key(row.question), frozenset(row.choices)

    by_key: dict[Hashable, list[Result]] = {}
    for row, result in zip(asked, results, strict=True):
        by_key.setdefault(key(row), []).append(result)
    row_keys = list(map(key, rows))
    known = set(row_keys)
    strays = [result for row_key, same in by_key.items() if row_key not in known for result in same]
    # Once the folders differ, only a complete match shows that these are the same photos.
    if strays and (has_moved or len(strays) == len(results)):
        raise UserError(
            f"{path} {strays[0].place} answers a question about {strays[0].image} that {file.path} does not ask; "
            f"run `vqa-tf predict` on {file.path} again."
        )
    if has_moved:
        pairs = zip(file.examples, row_keys, strict=True)
        answered = {(folder / one.image, row.image) for row, row_key in pairs for one in by_key.get(row_key, ())}
        for recorded, photo in sorted(answered):
            if is_file(recorded) and not (is_file(photo) and photo_key(recorded) == photo_key(photo)):
                raise UserError(
                    f"{path} answers a question about {recorded}, but {file.path} asks it about another photo, "
                    f"{photo}; run `vqa-tf predict` on {file.path}."
                )
        log(f"{path} answers {asked[0].image} and the like, but {file.path} has {rows[0].image}; matching them by name")
    if strays:
        places = _listed([result.place + (f" (id {result.id})" if result.id else "") for result in strays])
        log(f"ignoring {len(strays):,} of the results in {path}, whose question {file.path} does not ask: {places}")
    return {
        row: _answer_among(by_key[row_key], str(file.examples[row].id), path)
        for row, row_key in enumerate(row_keys)
        if row_key in by_key
    }


def _answer_among(results: Sequence[Result], identifier: str, path: Path) -> str:
    """Return a row's answer. The results of a repeated question differ only if someone has edited them."""
    if other := next((result for result in results if result.answer != results[0].answer), None):
        for result in (result for result in results if result.id == identifier):
            return result.answer
        raise UserError(f"{path} {other.place} answers the question of {results[0].place} differently; keep one.")
    return results[0].answer


def _tail(image: str, depth: int) -> tuple[str, ...]:
    """Return the last `depth` parts of a path, or all of them for a depth of 0."""
    return tuple(image.split("/")[-depth:])


def _distinguishing_depth(images: set[str]) -> int:
    """Return how many parts from the end of these paths it takes to tell them all apart."""
    return next(depth for depth in itertools.count(1) if len({_tail(image, depth) for image in images}) == len(images))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(name[:60] for name in names[:_MAX_NAMED]) + more


def _read_results(path: Path) -> Iterator[Result]:
    for place, item in _result_items(path):
        if not isinstance(item, dict) or "answer" not in item or not ("question_id" in item or "image" in item):
            raise UserError(f"{path} {place} needs a question_id and an answer.")
        is_our_table = "model" in item and ("checked" in item or "alternatives" in item)
        answer, asked = item["answer"], _asked(item if is_our_table else item.get("asked"))
        yield Result(
            place,
            answer if isinstance(answer, str) else cell_text(answer),
            cell_text(item["question_id"]) if "question_id" in item else None,
            asked.image if asked else cell_text(item.get("image")),
            cell_text(item["question"]) if "question" in item else None,
            asked,
        )


def _asked(values: Any) -> Asked | None:
    """Return the row that one of our results records. Anything else in its place is another tool's."""
    if not isinstance(values, dict) or "image" not in values or "question" not in values:
        return None
    choices = values.get("choices") or []
    try:
        listed = json.loads(choices) if isinstance(choices, str) else choices
        return Asked(cell_text(values["image"]), cell_text(values["question"]), tuple(map(cell_text, listed)))
    except ValueError, TypeError:
        return Asked(cell_text(values["image"]), cell_text(values["question"]), (cell_text(choices),))


def _result_items(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the entries of an official results file, or the rows of a table in that form."""
    if file_kind(path) not in FORMATS:
        yield from json_items(path, json_content(path))
        return
    columns = Columns(("answer",), lambda name: "question_id" if name.lower() == "id" else name.lower())
    is_csv = file_kind(path) == ".csv"
    try:
        for record in read_records(path, columns):
            cells = record.values.items()
            yield record.location, {key: unescape_formula(cell) if is_csv else cell for key, cell in cells}
    except MissingColumnError:
        raise UserError(f"{path} needs an id and an answer column; `predict --out` writes such a table.") from None
