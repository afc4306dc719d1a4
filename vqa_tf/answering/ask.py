"""The `ask` command, which answers the same questions about one photo or many."""

import collections
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from vqa_tf.answering.answerer import Answerer, Candidate, Ranking, log_unscored, note_line
from vqa_tf.answering.labelling import Journal, PhotoJob, check_new_table, open_journal, save_table, table_row
from vqa_tf.answering.loading import ModelLike, load_for
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import exists
from vqa_tf.core.outputs import check_writable, write_files
from vqa_tf.data.answer_table import check_table_path
from vqa_tf.data.images import Photo, open_photo
from vqa_tf.data.photo_search import PhotoLike, as_photo, find_photos, is_collection
from vqa_tf.data.question_list import read_question_list
from vqa_tf.data.writing import relative_to
from vqa_tf.settings.answering import AskSettings
from vqa_tf.settings.options import AskOptions
from vqa_tf.text.tokenizer import question_problem

_UNREADABLE = re.compile(r"[\\\ud800-\udfff]")  # in a path that is read back from a table


@dataclass(frozen=True)
class Reply:
    """What `ask` returns for one question.

    Attributes:
        question: The question as it was asked.
        answer: The best answer, or "not sure" if its score is below `min_score` or the question cannot be read.
        score: The best answer's score from 0 to 1, or None if a remote model gives none.
        top: The best answers with their scores, best first.
        unknown_words: The words of the question that the model does not know.
        image: The photo's path or, for a photo in memory, its position among the photos, from 0.
        note: What was changed in reading the question, or why it could not be read.
    """

    question: str
    answer: str
    score: float | None
    top: list[Candidate]
    unknown_words: list[str]
    image: str | int = 0
    note: str | None = None

    @classmethod
    def of(cls, question: str, ranking: Ranking, answerer: Answerer, min_score: float, image: str | int = 0) -> Reply:
        """Make a reply from a ranking. A fixed list of answers that has none of the choices is the user's mistake."""
        if answerer.answers and not (ranking.candidates or ranking.is_declined):
            choices = ", ".join(map(repr, ranking.unscored))
            raise UserError(f"The model can score none of {choices} for {question!r}; leave --choice out.")
        score = ranking.candidates[0].score if ranking.candidates else None
        unknown_words = answerer.unknown_words(question)
        answer = ranking.best_answer(min_score)
        return cls(question, answer, score, ranking.candidates, unknown_words, image, ranking.note)

    def __str__(self) -> str:
        width = max((len(candidate.answer) for candidate in self.top), default=0)
        lines = [f"{self.question}  {self.answer or '(no answer)'}"]
        lines += [f"  {entry.answer:<{width}}  {entry.score:.2f}" for entry in self.top if entry.score is not None]
        if self.note:
            lines.append(f"  {self.note}")
        if self.unknown_words and self.top:  # a declined question's note names them
            lines.append(f"  words that the model does not know: {', '.join(self.unknown_words)}")
        return "\n".join(lines)


def ask(
    photo: PhotoLike | Iterable[PhotoLike],
    questions: str | Sequence[str] | Path,
    model: ModelLike = None,
    **options: Unpack[AskOptions],
) -> list[Reply]:
    """Answer each question about each photo.

    Args:
        photo: A path, a file's bytes, an open file, a Pillow image, an RGB array, a folder, or a list of any of them.
            In a folder or a list, a bad photo is named on standard error and left out.
        questions: One question, several, or the `Path` of a file that lists them.
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        **options: The command's options, such as `top`, `choice` and `out`.

    Returns:
        A reply for each photo and question, photo by photo.

    Example:
        >>> vqa_tf.ask("zebra.jpg", "What animal is this?")[0].answer
        'zebra'
        >>> replies = vqa_tf.ask("photos", ["What fruit is this?", "Is it ripe?"], "blip", out="answers.csv")
    """
    replies: list[Reply] = []
    ask_each(photo, questions, model, AskSettings.of(options), replies.append)
    return replies


def ask_each(
    photo: PhotoLike | Iterable[PhotoLike],
    questions: str | Sequence[str] | Path,
    model: ModelLike,
    settings: AskSettings,
    on_reply: Callable[[Reply], object],
) -> None:
    """Do what `ask` does, but pass each reply to `on_reply` as it comes, so that none stays in memory."""
    if isinstance(questions, Path):
        questions = read_question_list(questions)
    questions = checked_questions([questions] if isinstance(questions, str) else questions)
    is_many, photos = is_collection(photo), find_photos(photo)
    if not photos and isinstance(photo, str | Path | list) and photo:
        raise UserError("There are no photos there; name JPEG, PNG, WebP or HEIC files, or a folder of them.")
    _check_outputs(settings, photos, len(photos) * len(questions))
    if not questions or not photos:
        return
    answerer = load_for(model, settings)
    if settings.explain and not answerer.has_attention:
        raise UserError("--explain needs the folder of a model with attention, such as grounded; this one shows none.")
    for path in photos:  # a model on precomputed vectors needs no file
        if isinstance(path, Path) and not exists(path) and answerer.bad_photos([path]):
            raise UserError(f"{path} does not exist; correct the path.")

    def replies(journal: Journal | None) -> Iterator[tuple[Reply, Ranking]]:
        unscored: dict[str, None] = {}
        noted = set()
        explain = bool(settings.explain)
        job = PhotoJob(answerer, questions, settings.choice, settings.top, journal, is_many, explain)
        for image, question, ranking in job.run(photos):
            on_reply(reply := Reply.of(question, ranking, answerer, settings.min_score, image))
            if ranking.note and (is_many or settings.out) and question not in noted:
                noted.add(question)
                log(note_line(question, ranking))
            unscored |= dict.fromkeys(ranking.unscored)
            yield reply, ranking
        log_unscored(list(unscored))

    if settings.out:
        relative = relative_to(settings.out.parent)
        with open_journal(settings.out, answerer, settings.top) as journal:
            rows = (
                table_row(relative(Path(str(reply.image))), reply.question, ranking, answerer, settings.min_score)
                for reply, ranking in replies(journal)
            )
            save_table(settings.out, rows, settings.overwrite)
    elif settings.explain:
        _draw_attention(as_photo(photos[0]), list(replies(None)), settings.explain, settings.overwrite)
    else:
        collections.deque(replies(None), maxlen=0)
    unknown = dict.fromkeys(word for question in questions for word in answerer.unknown_words(question))
    if unknown and (is_many or settings.out):
        log(f"words that the model does not know: {', '.join(unknown)}")


def _check_outputs(settings: AskSettings, photos: Sequence[PhotoLike], rows: int) -> None:
    """Raise now what writing `--out` or `--explain` would raise after the slow work."""
    if settings.explain:
        if settings.explain.suffix.lower() != ".png":
            raise UserError(f"--explain writes a PNG file; end its name in .png, not {settings.explain.name!r}.")
        if len(photos) > 1 or settings.out:
            raise UserError("--explain draws the attention on one photo; name just one, and leave --out out.")
        if settings.overwrite or not settings.explain.exists():  # a repeat writes nothing
            check_writable(settings.explain)
    if settings.out:
        if not all(isinstance(photo, Path) for photo in photos):
            raise UserError("A table names each photo's file; save the photos first, or leave `out` out.")
        relative = relative_to(settings.out.parent)
        if odd := next((photo for photo in photos if _UNREADABLE.search(relative(Path(str(photo))))), None):
            raise UserError(f"A table cannot name {str(odd)!a}, which has a backslash or is not UTF-8; rename it.")
        check_table_path(settings.out, rows)
        check_new_table(settings.out, settings.overwrite)


def _draw_attention(photo: Photo, results: Sequence[tuple[Reply, Ranking]], path: Path, overwrite: bool) -> None:
    from vqa_tf.answering.attention import attention_picture

    if not (attentions := [ranking.attention for _, ranking in results if ranking.attention]):
        raise UserError(f"There is nothing to explain, as {results[0][1].note}.")
    captions = [f"{reply.answer} ({reply.score:.0%})" for reply, ranking in results if ranking.attention]
    write_files({path: attention_picture(open_photo(photo), attentions, captions)}, overwrite=overwrite)


def checked_questions(questions: Iterable[str]) -> list[str]:
    """Return the questions as a list, or raise an error that names the first one that cannot be asked."""
    questions = list(questions)
    for number, question in enumerate(questions, start=1):
        if problem := question_problem(question):
            raise UserError(f"Question {number}: {problem}.")
    return questions
