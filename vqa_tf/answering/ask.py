"""`ask`: questions about one photo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.choosing import NOT_SURE, Chooser
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.errors import UserError
from vqa_tf.files import require_writable, write_files
from vqa_tf.images.photos import open_photo
from vqa_tf.settings.answering import AskSettings
from vqa_tf.text.tokenizer import question_problem


@dataclass(frozen=True)
class Candidate:
    answer: str
    score: float


@dataclass(frozen=True)
class Reply:
    question: str
    answer: str
    score: float
    top: list[Candidate]
    unknown_words: list[str]

    def __str__(self) -> str:
        width = max(len(candidate.answer) for candidate in self.top)
        lines = [f"{self.question}  {self.answer}"]
        lines += [f"  {candidate.answer:<{width}}  {candidate.score:.2f}" for candidate in self.top]
        if self.unknown_words:
            lines.append(f"  words that the model does not know: {', '.join(self.unknown_words)}")
        return "\n".join(lines)


def ask(
    photo: str | Path | bytes, questions: str | Sequence[str], model: ModelLike = None, **settings: Any
) -> list[Reply]:
    """A reply for each question. `photo` is a path or a file's bytes; `settings` are `AskSettings`."""
    chosen = AskSettings.of(settings)
    questions = checked_questions([questions] if isinstance(questions, str) else questions)
    if chosen.explain and chosen.explain.suffix.lower() != ".png":
        raise UserError(f"--explain writes a PNG file; end its name in .png, not {chosen.explain.name!r}.")
    if not questions:
        return []
    if chosen.explain and (chosen.overwrite or not chosen.explain.exists()):  # a repeat writes nothing
        require_writable(chosen.explain)
    answerer = load_model(model, precomputed=chosen.precomputed).offering(chosen.choice)
    chooser = Chooser(answerer.knowledge.answers)
    if chosen.choice and len(chooser.unscored(chosen.choice)) == len(chosen.choice):
        raise UserError(f"The model can score none of {', '.join(map(repr, chosen.choice))}; leave --choice out.")
    photo = photo if isinstance(photo, bytes) else Path(photo)
    if not chosen.explain:
        return replies_from(answerer, questions, answerer.score([photo] * len(questions), questions), chosen)

    if not answerer.has_attention:
        raise UserError("--explain needs the folder of a grounded or coattention model; others and exports show none.")
    from vqa_tf.answering.attention_picture import attention_picture

    scores, attentions = answerer.explain(photo, questions)
    replies = replies_from(answerer, questions, scores, chosen)
    captions = [f"{reply.answer} ({reply.score:.0%})" for reply in replies]
    picture = attention_picture(open_photo(photo), attentions, captions)
    write_files({chosen.explain: picture}, overwrite=chosen.overwrite)
    return replies


def checked_questions(questions: Iterable[str]) -> list[str]:
    questions = list(questions)
    for number, question in enumerate(questions, start=1):
        if problem := question_problem(question):
            raise UserError(f"Question {number}: {problem}.")
    return questions


def replies_from(answerer: Answerer, questions: Sequence[str], scores: np.ndarray, chosen: AskSettings) -> list[Reply]:
    chooser, vocabulary, replies = Chooser(answerer.knowledge.answers), answerer.knowledge.vocabulary, []
    for question, own in zip(questions, scores, strict=True):
        top = [Candidate(*entry) for entry in chooser.ranked(own, chosen.choice, chosen.top)]
        if not top:
            raise UserError(f"The model rules out every choice for {question!r}; leave --choice out.")
        answer = top[0].answer if top[0].score >= chosen.min_score else NOT_SURE
        replies.append(Reply(question, answer, top[0].score, top, vocabulary.unknown_words(question)))
    chooser.name_unscored()
    return replies
