"""The layouts of public data sets and labelling tools. `LAYOUTS` has an entry for each one."""

import contextlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.tables import Record, cell_text

Row = dict[str, Any]
Rename = Callable[[str], str]

_NUMBERED_QUESTION = re.compile(r"q(?:uestion)?_?(\d+)")
_NUMBERED_ANSWER = re.compile(r"a(?:nswer)?_?(\d+)")
_PLAIN_QUESTION = frozenset(("question", "question_text", "questiontext", "questions", "ques"))
_LLAVA_MARKUP = re.compile(r"<image>|Answer the question using a single word or phrase\.")
_LABEL_KINDS = ("text", "choices", "number", "rating")  # the Label Studio controls that can hold an answer


@dataclass(frozen=True)
class Layout:
    """How to recognise one kind of file, and how it differs from a plain table of questions.

    Columns are named as `heading_renamer` names them, so GQA's imageId is `imageid`.
    """

    name: str
    keys: str
    """Patterns, with spaces between them. The file has a column that matches each one."""
    when: Callable[[Row], object] = bool
    """A further test, which the first row passes."""
    convert: Callable[[Iterable[Record], Rename], Iterator[Record]] | None = None
    """Turns the file's records into one record for each question."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that stands in for each standard one that the file lacks."""
    photo_folders: tuple[str, ...] = ()
    """The folders into which the official archives of photos unpack."""
    first_index: int | None = None
    has_unique_ids: bool = True
    has_row_per_annotator: bool = False

    def has_keys(self, names: Collection[str]) -> bool:
        """Return True if a file with these columns may have this layout."""
        return all(any(re.fullmatch(key, name) for name in names) for key in self.keys.split())


def _conversations(records: Iterable[Record], rename: Rename) -> Iterator[Record]:
    """Yield a record for each of a person's turns, with the reply to it as its answer."""
    text_only = 0
    for record in records:
        row = record.values
        if record.problem or "question" in row:
            yield record
            continue
        turns = _turns(row.get("conversations") or row.get("messages"))
        if not turns:
            yield Record(
                record.location, {}, "it needs a list of turns, each with a 'from' of human or gpt, and a 'value'"
            )
        elif _is_chat(row) and not any("<image>" in question for question, _ in turns):
            text_only += 1  # LLaVA's training mixture includes plain chats
        else:
            for number, (question, answer) in enumerate(turns, start=1):
                values = row | {"question": _LLAVA_MARKUP.sub("", question), "answer": answer}
                yield _part(record, values, "turn", number) if len(turns) > 1 else Record(record.location, values)
    if text_only:
        log(f"leaving out the conversations that have no photo: {text_only:,}")


def _is_chat(row: Row) -> bool:
    return not any(value for name, value in row.items() if name not in ("id", "model", "conversations", "messages"))


def _turns(messages: Any) -> list[tuple[str, str]]:
    """Return each question with its reply, or nothing if `messages` is not a conversation."""
    turns: list[tuple[str, str]] = []
    for message in messages if isinstance(messages, list) else ():
        if not isinstance(message, dict):
            return []
        speaker = cell_text(message.get("from") or message.get("role")).casefold()
        text = message.get("value", message.get("content"))
        if isinstance(text, list):  # the parts of a chat message
            text = " ".join(cell_text(part.get("text")) for part in text if isinstance(part, dict))
        if speaker in ("human", "user"):
            turns.append((cell_text(text), ""))
        elif speaker in ("gpt", "assistant") and turns:
            turns[-1] = (turns[-1][0], cell_text(text))
        elif speaker != "system":
            return []
    return turns


def _part(record: Record, values: Row, kind: str, number: int) -> Record:
    """Return one of the questions in a record, with a location and an id of its own."""
    identifier = cell_text(values.get("id"))
    return Record(f"{record.location} {kind} {number}", values | {"id": identifier and f"{identifier}-{number}"})


def _numbered_questions(records: Iterable[Record], rename: Rename) -> Iterator[Record]:
    """Yield a record for each of a row's questions, so that q1 goes with answer1 and q2 with answer2."""
    picked_question, picked_answer = _picked("question", rename), _picked("answer", rename)
    for record in records:
        row = record.values
        questions, answers = _by_number(row, _NUMBERED_QUESTION), _by_number(row, _NUMBERED_ANSWER)
        if record.problem or not questions or (picked_question is None and not _PLAIN_QUESTION.isdisjoint(row)):
            yield record
            continue
        if picked_question is None and picked_answer is None:
            _check_pairs(row, questions, answers)
        if picked_question is None and list(questions) == [1]:  # all the answers are to that question
            short = {name: f"answer{number}" for number, name in answers.items() if not name.startswith("answer")}
            own = {} if {"answer", "answers"} & row.keys() else {new: row[name] for name, new in short.items()}
            yield Record(record.location, own | row | {"question": row[questions[1]]})
            continue
        rest = {name: value for name, value in row.items() if name not in answers.values()}
        cells = {number: row[name] for number, name in answers.items()}
        if picked_question is not None:
            own = {"answer": cells[picked_question]} if picked_question in cells else {}
            yield Record(record.location, own | rest)
            continue
        if picked_answer is not None:
            cells[picked_answer] = row.get("answer")
        asked = [number for number, name in questions.items() if cell_text(row[name]) or cell_text(cells.get(number))]
        for number in asked or list(questions)[:1]:
            values = rest | {"question": row[questions[number]], "answer": cells.get(number)}
            yield _part(record, values, "question", number)


def _check_pairs(row: Row, questions: Mapping[int, str], answers: Mapping[int, str]) -> None:
    """Raise `UserError` if a row does not show which column is its question, or which one its answer belongs to."""
    rivals = [] if answers else [name for name in ("query", "prompt") if name in row]
    has_loose_answer = cell_text(row.get("answer") or row.get("answers")) or row.get("answer") == 0
    if rivals or (has_loose_answer and list(questions) != [1] and not questions.keys() <= answers.keys()):
        names = [*rivals, *questions.values()]
        raise UserError(
            f"The question may be {' or '.join(map(repr, names[:4]))}; choose with --column question={names[0]}, "
            "or give each numbered question a column such as answer1."
        )


def _picked(name: str, rename: Rename) -> int | None:
    """Return the number of the heading, such as q2, to which --column gives this name."""
    starts = (name, f"{name}_", name[0], f"{name[0]}_")
    return next((number for number in range(100) for start in starts if rename(f"{start}{number}") == name), None)


def _by_number(row: Row, pattern: re.Pattern[str]) -> dict[int, str]:
    return dict(sorted((int(match[1]), name) for name in row if (match := pattern.fullmatch(name))))


def _label_studio_rows(records: Iterable[Record], rename: Rename) -> Iterator[Record]:
    """Convert Label Studio's CSV and JSON-MIN exports, which have a row for each annotation."""

    def submitted() -> Iterator[Record]:
        skipped = 0
        for record in records:
            if cell_text(record.values.get("was_cancelled")).upper() == "TRUE":
                skipped += 1
            else:
                values = {name: _label(value) for name, value in record.values.items()}
                yield Record(record.location, values, record.problem)
        if skipped:
            log(f"leaving out the annotations that were skipped in Label Studio: {skipped:,}")

    return _numbered_questions(submitted(), rename)


def _label(cell: Any) -> Any:
    """Return the answers in a cell such as {"choices": ["a", "b"]}, and any other cell as it is."""
    value = cell
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(cell)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict) and len(value) == 1:
        return next((value[kind] for kind in _LABEL_KINDS if kind in value), cell)
    return cell


def _label_studio_tasks(records: Iterable[Record], rename: Rename) -> Iterator[Record]:
    """Convert Label Studio's JSON export. Its drafts and predictions are nobody's answers, and are not read."""

    def rows() -> Iterator[Record]:
        for record in records:
            task = record.values
            try:
                data = {rename(key): value for key, value in task["data"].items()}
                data.setdefault("id", task.get("id"))
                annotations = [data | _annotation(entry, rename) for entry in task.get("annotations") or [{}]]
            except KeyError, TypeError, AttributeError:
                yield Record(record.location, {}, "it is not a Label Studio task; export the project again as JSON")
            else:
                yield from (Record(record.location, values) for values in annotations)

    return _label_studio_rows(rows(), rename)


def _annotation(annotation: Row, rename: Rename) -> Row:
    values = {"was_cancelled": annotation.get("was_cancelled")}
    for result in annotation.get("result") or ():
        if (kind := {"textarea": "text"}.get(result.get("type"), result.get("type"))) in _LABEL_KINDS:
            values[rename(result["from_name"])] = result["value"][kind]
    return values


def _a_okvqa(records: Iterable[Record], rename: Rename) -> Iterator[Record]:
    """Drop the choices if --column picks the direct answers, which need not be among them."""
    for record in records:
        if "answers" in record.values:
            yield Record(record.location, record.values | {"choices": None}, record.problem)
        else:
            yield record


# The first entry that fits is the file's layout.
LAYOUTS = (
    Layout(
        "vizwiz",
        "image question",
        when=lambda row: "id" not in row and re.fullmatch(r"VizWiz_\w+\.jpg", cell_text(row.get("image"))),
        photo_folders=("train", "val", "test"),
    ),
    Layout("gqa", "imageid question", photo_folders=("images",)),
    Layout("textvqa", "image_id question flickr_original_url|set_name", photo_folders=("train_images", "test_images")),
    Layout(
        "a-okvqa",
        "question correct_choice_idx|difficult_direct_answer",
        convert=_a_okvqa,
        columns={"answer_index": "correct_choice_idx"},
        photo_folders=("train2017", "val2017", "test2017"),
        first_index=0,
    ),
    Layout(
        "llava",
        "conversations|messages",
        when=lambda row: "question" not in row,
        convert=_conversations,
        has_unique_ids=False,  # LLaVA's own files repeat a photo's id
    ),
    Layout(
        "label-studio",
        "data",
        when=lambda row: isinstance(row.get("data"), dict) and "question" not in row,
        convert=_label_studio_tasks,
        has_row_per_annotator=True,
    ),
    Layout("label-studio", "annotation_id lead_time", convert=_label_studio_rows, has_row_per_annotator=True),
    Layout("numbered-questions", _NUMBERED_QUESTION.pattern, convert=_numbered_questions),
    Layout(
        "vqa-abstract",
        "image question",
        when=lambda row: re.search(r"abstract_v002_[a-z]+2015_\d{12}\.png$", cell_text(row.get("image"))),
        photo_folders=tuple(
            f"scene_img_abstract_v002_{split}"
            for part in ("train", "val", "test")
            for split in (f"{part}2017", f"binary_{part}2017", f"{part}2015")
        ),
    ),
)
PLAIN = Layout("", "")


def find_layout(names: Collection[str], first_row: Row) -> Layout:
    """Return the layout of a file with these columns and this first row, or else `PLAIN`."""
    return next((layout for layout in LAYOUTS if layout.has_keys(names) and layout.when(first_row)), PLAIN)
