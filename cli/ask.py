"""The command line of `ask`: telling photos from questions, and printing the replies."""

import dataclasses
import difflib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from vqa_tf.answering.ask import Reply, ask_each
from vqa_tf.core.errors import UserError
from vqa_tf.data.photo_search import PHOTO_SUFFIXES, is_collection, is_url
from vqa_tf.data.question_list import read_question_list
from vqa_tf.settings.answering import AskSettings


def run_ask(
    arguments: Sequence[str], questions_file: Path | None, model: str | None, settings: AskSettings, as_json: bool
) -> None:
    """Run `ask`. One photo gets ranked answers, and several get a line for each answer."""
    photos, questions = split_arguments(arguments)
    questions += read_question_list(questions_file) if questions_file else []
    if not questions:
        raise UserError('There is no question; add one in quotes, such as "What is this?", or give --questions FILE.')
    photo = photos[0] if len(photos) == 1 else photos
    replies: list[Reply] = []
    if as_json or not (settings.out or is_collection(photo)):
        ask_each(photo, questions, model, settings, replies.append)
    else:
        ask_each(photo, questions, model, settings, (lambda _: None) if settings.out else _print_line)
    if as_json:
        print(json.dumps([dataclasses.asdict(reply) for reply in replies], indent=1))
    elif settings.out:
        print(settings.out)
    elif replies:
        print(*replies, sep="\n\n")


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the photos and folders, and the questions. The first argument is always a photo or a folder."""
    first, *rest = arguments
    if first.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}")) and not _exists(first):
        raise UserError(f"Name the photos before the questions, as in: vqa-tf ask photo.jpg {json.dumps(first)}")
    photos, questions = [first], []
    for argument in rest:
        if _exists(argument) or (is_url(argument) and " " not in argument):
            photos.append(argument)
        elif _looks_like_path(argument):
            raise UserError(
                f"{argument!r} does not exist; correct the path or, if it is a question, quote it and end it with a ?"
            )
        else:
            questions.append(argument)
    return photos, questions


def _exists(argument: str) -> bool:
    return bool(argument) and os.path.lexists(os.path.expanduser(argument))  # noqa: PTH111  (these never raise)


def _looks_like_path(argument: str) -> bool:
    """Return True for what is more likely a mistyped path than a question."""
    if not argument.strip() or argument.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}")):
        return False
    path = Path(argument)
    has_folder = path.parent != Path() and _exists(path.parts[0])
    is_one_word = " " not in argument and (argument.isascii() or "/" in argument)  # Chinese has no spaces
    if is_one_word or has_folder or argument.endswith(("/", "\\")) or path.suffix.lower() in PHOTO_SUFFIXES:
        return True
    folders = [entry.name.casefold() for entry in os.scandir() if entry.is_dir()]
    return bool(difflib.get_close_matches(argument.casefold(), folders, cutoff=0.75))


def _print_line(reply: Reply) -> None:
    score = "" if reply.score is None else f" ({reply.score:.2f})"
    tqdm.write(f"{reply.image}  {reply.question}  {reply.answer or '(no answer)'}{score}", file=sys.stdout)
