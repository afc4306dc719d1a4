"""Writing small files of questions, and reading them back."""

import json
from pathlib import Path

from vqa_tf.data.reading import read_questions
from vqa_tf.settings.data import DataSettings


def touch(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.touch()


def write(name, content):
    """Write text as it is, and anything else as JSON."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(name)


def load(name, content=None, **options):
    flags = {flag: options.pop(flag) for flag in ("need_answers", "ignore_answers", "group") if flag in options}
    return read_questions(Path(name) if content is None else write(name, content), DataSettings(**options), **flags)


def rows(name, content=None, **options):
    """Return (id, photo, question, answers...) for each row of a file that has no bad one."""
    file = load(name, content, **options)
    assert file.problems == []
    return [(row.id, row.image.as_posix(), row.question, *row.answers) for row in file.examples]
