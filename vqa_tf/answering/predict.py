"""The `predict` command, which answers every question of a file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vqa_tf.answering.answerer import Answerer, Ranking, log_unscored, note_line
from vqa_tf.answering.labelling import Journal, check_new_table, open_journal, save_table, table_row
from vqa_tf.answering.loading import ModelLike, load_for
from vqa_tf.core.console import log, progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import check_writable, write_json
from vqa_tf.data.answer_table import COLUMNS, FORMATS, check_table_path
from vqa_tf.data.checking import distinct_images, valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import QuestionFile, read_questions
from vqa_tf.data.writing import relative_to
from vqa_tf.settings.answering import PredictSettings
from vqa_tf.settings.options import PredictOptions

_TABLE_TOP = 5
_MAX_NOTES = 5


def predict(data: str | Path, model: ModelLike = None, **options: Unpack[PredictOptions]) -> list[dict[str, Any]]:
    """Answer every question of a file. With `out`, a stopped job resumes when it is run again.

    Args:
        data: A file of photos and questions.
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        **options: The command's options. An `out` that ends in .csv, .xlsx or .jsonl gets a table, which leaves out
            the rows of bad photos; any other gets the official VQA results format.

    Returns:
        The official results format, in the order of the input. If the file has no ids, each result also has its photo
        and question under `asked`. VizWiz's questions get VizWiz's format, with `image` in place of `question_id`.

    Example:
        >>> vqa_tf.predict("test.csv", "runs/shop")[0]["answer"]
        'red'
    """
    settings = PredictSettings.of(options)
    out = settings.out
    is_table = out is not None and out.suffix.lower() in FORMATS
    if out:
        check_new_table(out, settings.overwrite) if is_table else check_writable(out)
    file = read_questions(Path(data), settings, ignore_answers=True)
    if out and is_table:
        check_table_path(out, len(file.examples))
    answerer = load_for(model, settings)
    examples = _with_good_photos(file, answerer) if is_table else answerer.valid_examples(file)
    if not out:
        results = _official_results(file, examples, rank_examples(answerer, examples), settings.min_score)
        _log_guesses(results)
        return results

    top = _TABLE_TOP if is_table else 1
    with open_journal(out, answerer, top) as journal:
        keys = _fill_journal(journal, answerer, examples, top)
        results = _official_results(file, examples, map(journal.__getitem__, keys), settings.min_score)
        if is_table:
            relative = relative_to(out.parent)
            rows = (
                table_row(relative(example.image), example.question, journal[key], answerer, settings.min_score)
                | {"id": example.id, "choices": example.choices}
                for example, key in zip(examples, keys, strict=True)
            )
            has_choices = any(example.choices for example in examples)
            save_table(out, rows, settings.overwrite, (*COLUMNS, "id", *["choices"] * has_choices))
        else:
            _log_guesses(results)
            write_json(out, results, overwrite=settings.overwrite)
    return results


def rank_examples(answerer: Answerer, examples: Sequence[Example]) -> list[Ranking]:
    """Return each example's ranking, with only its best answer."""
    rankings: dict[int, Ranking] = {}
    for rows, batch in _answer_with_progress(answerer, examples, top=1):
        rankings.update(zip(rows.tolist(), batch, strict=True))
    return [rankings[row] for row in range(len(examples))]


def _answer_with_progress(
    answerer: Answerer, examples: Sequence[Example], top: int
) -> Iterator[tuple[np.ndarray, list[Ranking]]]:
    unscored: list[str] = []
    noted: dict[int, Ranking] = {}
    with progress_bar("answering", total=len(examples), unit="question") as bar:
        for rows, rankings in answerer.answer_examples(examples, top):
            yield rows, rankings
            unscored += [choice for ranking in rankings for choice in ranking.unscored]
            noted |= {row: ranking for row, ranking in zip(rows.tolist(), rankings, strict=True) if ranking.note}
            bar.update(len(rows))
    log_unscored(unscored)
    for is_declined, outcome in ((False, "were shortened or mended"), (True, "could not be read")):
        if found := sorted(row for row, ranking in noted.items() if ranking.is_declined == is_declined):
            log(f"{len(found):,} of the questions {outcome} (--as-written answers them as they stand), such as:")
            for row in found[:_MAX_NOTES]:
                log(f"  {examples[row].origin}: {note_line(examples[row].question, noted[row])}")


def _fill_journal(journal: Journal, answerer: Answerer, examples: Sequence[Example], top: int) -> list[str]:
    """Answer the examples that the journal lacks, and return every example's key."""
    keys = [journal.key(example.image, example.question, example.choices) for example in examples]
    new = {key: example for key, example in zip(keys, examples, strict=True) if key not in journal}
    new_keys = list(new)
    for rows, rankings in _answer_with_progress(answerer, list(new.values()), top):
        journal.add([new_keys[row] for row in rows], rankings)
    return keys


def _official_results(
    file: QuestionFile, examples: Sequence[Example], rankings: Iterable[Ranking], min_score: float
) -> list[dict[str, Any]]:
    """Return the results in the form that the data set's own scripts read. They ignore any other keys."""
    is_vizwiz = file.layout == "vizwiz" and len({example.image.name for example in examples}) == len(examples)
    # A row with no id is numbered by its position, so only its photo and question can find it after a sort.
    lacks_ids = any(example.id == position for position, example in enumerate(file.examples))
    relative, results = relative_to(file.path.parent), []
    for example, ranking in zip(examples, rankings, strict=True):
        result: dict[str, Any] = {"image": example.image.name} if is_vizwiz else {"question_id": example.id}
        result["answer"] = ranking.best_answer(min_score)
        if example.choices and not (ranking.is_sure(min_score) and result["answer"] in example.choices):
            # The official scripts refuse the whole file for one answer that is not among its choices.
            best = ranking.best_answer()
            result |= {"answer": best if best in example.choices else example.choices[0], "guess": True}
        if ranking.note:
            result["note"] = ranking.note
        if lacks_ids and not is_vizwiz:
            choices = {"choices": list(example.choices)} if example.choices else {}
            result["asked"] = {"image": relative(example.image), "question": example.question} | choices
        results.append(result)
    return results


def _log_guesses(results: Sequence[dict[str, Any]]) -> None:
    if guesses := sum("guess" in result for result in results):
        log(
            f"the model was not sure of {guesses:,} of the multiple-choice questions; the official format needs a "
            'choice for each, so those are marked "guess"'
        )


def _with_good_photos(file: QuestionFile, answerer: Answerer) -> list[Example]:
    """Name each damaged photo and leave its rows out. A missing photo is a mistake in the file, and an error."""
    problems = answerer.bad_photos(distinct_images(file.examples))
    valid_examples([file], lambda _: {image: problem for image, problem in problems.items() if not image.exists()})
    for problem in problems.values():
        log(problem)
    if not (examples := [example for example in file.examples if example.image not in problems]):
        raise UserError("None of the photos can be used; see the lines above.")
    if problems:
        log(f"left out {len(file.examples) - len(examples):,} of the {len(file.examples):,} rows, for those photos")
    return examples
