"""The `ask` command, which answers questions about one photo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from vqa_tf.answering.answerer import NOT_SURE, Answerer, Candidate, Query, Ranking, log_unscored
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import check_writable, write_files
from vqa_tf.data.images import open_photo
from vqa_tf.settings.answering import AskSettings
from vqa_tf.settings.options import AskOptions
from vqa_tf.text.tokenizer import question_problem


@dataclass(frozen=True)
class Reply:
    """What `ask` returns for one question.

    Attributes:
        question: The question as it was asked.
        answer: The best answer, or "not sure" if its score is below `min_score`.
        score: The best answer's score, from 0 to 1.
        top: The best answers with their scores, best first.
        unknown_words: The words of the question that the model does not know.
    """

    question: str
    answer: str
    score: float
    top: list[Candidate]
    unknown_words: list[str]

    @classmethod
    def of(cls, question: str, ranking: Ranking, answerer: Answerer, min_score: float) -> Reply:
        if not ranking.candidates:
            choices = ", ".join(map(repr, ranking.unscored))
            raise UserError(f"The model can score none of {choices} for {question!r}; leave --choice out.")
        best = ranking.candidates[0]
        answer = best.answer if best.score >= min_score else NOT_SURE
        return cls(question, answer, best.score, ranking.candidates, answerer.unknown_words(question))

    def __str__(self) -> str:
        width = max(len(candidate.answer) for candidate in self.top)
        lines = [f"{self.question}  {self.answer}"]
        lines += [f"  {candidate.answer:<{width}}  {candidate.score:.2f}" for candidate in self.top]
        if self.unknown_words:
            lines.append(f"  words that the model does not know: {', '.join(self.unknown_words)}")
        return "\n".join(lines)


def ask(
    photo: str | Path | bytes, questions: str | Sequence[str], model: ModelLike = None, **options: Unpack[AskOptions]
) -> list[Reply]:
    """Answer questions about a photo.

    Args:
        photo: A file's path or its bytes.
        questions: One question or several.
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        **options: The command's options, such as `top` and `choice`.

    Returns:
        A reply for each question.

    Example:
        >>> vqa_tf.ask("zebra.jpg", "What animal is this?")[0].answer
        'zebra'
    """
    settings = AskSettings.of(options)
    questions = checked_questions([questions] if isinstance(questions, str) else questions)
    if settings.explain and settings.explain.suffix.lower() != ".png":
        raise UserError(f"--explain writes a PNG file; end its name in .png, not {settings.explain.name!r}.")
    if not questions:
        return []
    if settings.explain and (settings.overwrite or not settings.explain.exists()):  # a repeat writes nothing
        check_writable(settings.explain)
    answerer = load_model(model, precomputed=settings.precomputed)
    if settings.explain and not answerer.has_attention:
        raise UserError("--explain needs the folder of a grounded or coattention model; others and exports show none.")

    photo = photo if isinstance(photo, bytes) else Path(photo)
    queries = [Query(photo, question, settings.choice) for question in questions]
    rankings = answerer.answer(queries, settings.top, explain=bool(settings.explain))
    pairs = zip(questions, rankings, strict=True)
    replies = [Reply.of(question, ranking, answerer, settings.min_score) for question, ranking in pairs]
    log_unscored([choice for ranking in rankings for choice in ranking.unscored])

    if settings.explain:
        from vqa_tf.answering.attention import attention_picture

        attentions = [ranking.attention for ranking in rankings if ranking.attention]
        captions = [f"{reply.answer} ({reply.score:.0%})" for reply in replies]
        picture = attention_picture(open_photo(photo), attentions, captions)
        write_files({settings.explain: picture}, overwrite=settings.overwrite)
    return replies


def checked_questions(questions: Iterable[str]) -> list[str]:
    """Return the questions as a list, or raise an error that names the first one that cannot be asked."""
    questions = list(questions)
    for number, question in enumerate(questions, start=1):
        if problem := question_problem(question):
            raise UserError(f"Question {number}: {problem}.")
    return questions
