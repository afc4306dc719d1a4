"""The one type that every reader of questions produces."""

from pathlib import Path
from typing import NamedTuple


class Example(NamedTuple):
    id: int | str
    """The file's own question id, else the question's position in the file, from 0."""
    image: Path
    question: str
    answers: tuple[str, ...] = ()
    """None, one, or one for each person who answered."""
    choices: tuple[str, ...] = ()
    question_type: str | None = None
    answer_type: str | None = None
    group: str | None = None
    """Rows of one group stay on one side of the validation split."""
    origin: str = ""
    """Where the row stands, for messages: "train.csv row 12"."""
