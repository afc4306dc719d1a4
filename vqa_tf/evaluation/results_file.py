"""Reading predictions in the official results format."""

from collections.abc import Sequence
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.examples.tables import cell_text, json_content, json_items
from vqa_tf.progress import say


def match_results(path: Path, examples: Sequence[Example]) -> tuple[list[Example], list[str]]:
    """The examples that the file answers, and its answers to them."""
    answers: dict[str, str] = {}
    for place, item in json_items(path, json_content(path)):
        if not isinstance(item, dict) or "question_id" not in item or "answer" not in item:
            raise UserError(f"{path} {place} needs a question_id and an answer.")
        identifier, answer = cell_text(item["question_id"]), item["answer"]
        if identifier in answers:
            raise UserError(f"{path} {place} answers question {identifier} a second time; keep one.")
        answers[identifier] = answer if isinstance(answer, str) else cell_text(answer)
    covered = [example for example in examples if str(example.id) in answers]
    if not covered:
        raise UserError(f"{path} answers none of these questions; its question_ids must be theirs.")
    if strangers := len(answers) - len(covered):
        say(f"ignoring {strangers:,} results in {path} whose question_id is not among the questions")
    return covered, [answers[str(example.id)] for example in covered]
