import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.answering.answerer import Answerer, Candidate, Ranking
from vqa_tf.core.errors import UserError
from vqa_tf.evaluation.summary_text import summary_text

ROWS = [
    (f"{colour}/{side}.png", question, answer)
    for colour in toy.COLOURS
    for side in toy.SIDES
    for question, answer in (("=Which colour?", colour), ("Where?", side))
]
OUTS = ["r.json", "out/r.csv", "r.xlsx", "r.jsonl"]


class PathReader(Answerer):
    """Answers from the photo's path, with a score of 0.5. It has no answer if that is not among the choices."""

    def answer(self, queries, top, *, explain=False):
        answers = [query.photo.stem if query.question == "Where?" else query.photo.parent.name for query in queries]
        return [
            Ranking([Candidate(answer, 0.5)] if answer in (query.choices or [answer]) else [])
            for query, answer in zip(queries, answers, strict=True)
        ]


@pytest.fixture(autouse=True)
def questions():
    for colour in toy.COLOURS:
        Path(colour).mkdir()
        for side in toy.SIDES:
            toy.picture(colour, side).save(f"{colour}/{side}.png")
    return toy.write_csv(Path("q.csv"), ROWS)


def scores(results, data="q.csv", **options):
    summary = vqa_tf.evaluate(data, results=results, **options)
    return summary["overall"], summary["questions"]


def write_results(items):
    Path("r.json").write_text(json.dumps(items))
    return "r.json"


@pytest.mark.parametrize("out", OUTS)
def test_our_results_find_their_rows_in_any_order_and_name_the_strays(questions, out, capsys):
    vqa_tf.predict(questions, PathReader(), out=out)
    random = np.random.default_rng(0)
    for count in (12, 12, 7, 1):
        toy.write_csv(questions, random.permutation(ROWS)[:count].tolist())
        assert scores(out) == (100, count)
    capsys.readouterr()
    toy.write_csv(questions, ROWS[:0:-1])
    assert scores(out) == (100, 11) and capsys.readouterr().err.endswith(" (id 0)\n")
    toy.write_csv(questions, [(image, "Why?", answer) for image, _, answer in ROWS])
    with pytest.raises(UserError, match=r"red/top\.png that q\.csv does not ask; run `vqa-tf predict`"):
        scores(out)


def test_a_moved_table_must_match_in_full(questions):
    vqa_tf.predict(questions, PathReader(), out="out/r.csv")
    shutil.move("out/r.csv", "r.csv")
    toy.write_csv(questions, ROWS[::-1])
    assert scores("r.csv") == (100, 12)
    toy.write_csv(questions, ROWS[:4])  # the other colours' photos have the same names
    with pytest.raises(UserError, match=r"green/top\.png that q\.csv does not ask"):
        scores("r.csv")


def test_a_table_from_ask_needs_no_ids():
    vqa_tf.ask("red", "Where?", PathReader(), out="r.csv")
    assert scores("r.csv") == (100, 2)


def test_a_repeated_question_with_two_answers_is_told_apart_by_id_or_refused(questions):
    first, second = vqa_tf.predict(toy.write_csv(questions, ROWS[:1] * 2), PathReader())
    assert scores(write_results([first, second | {"answer": "blue"}])) == (50, 2)
    toy.write_csv(questions, ROWS[:1] * 3)
    with pytest.raises(UserError, match="item 2 answers the question of item 1 differently"):
        scores("r.json")


def test_other_tools_results_match_by_id_and_strays_are_named(capsys):
    items = [
        {"question_id": index, "image": "http://x/1", "question": "USER: ...", "answer": row[2]}
        for index, row in enumerate(ROWS)
    ]
    assert scores(write_results([*items[::-1], {"question_id": "q77", "answer": "x"}])) == (100, 12)
    assert "ignoring 1 of the results in r.json, whose question_id q.csv lacks: q77" in capsys.readouterr().err
    scores(write_results([item | {"question_id": item["question_id"] + 1} for item in items]))
    assert "seem to count from 1" in capsys.readouterr().err
    scores(write_results([{"question_id": 0, "question": "Where?", "answer": "top"}]))
    assert "item 1 answers another question than the one with id 0" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"question_ids are q77, and those of q\.csv are 0, 1, 2, 3, 4 and 7 more"):
        scores(write_results([{"question_id": "q77", "answer": "x"}]))
    with pytest.raises(UserError, match=r"has 6 questions about top\.png, so each result"):
        scores(write_results([{"image": "top.png", "answer": "red"}]))


@pytest.mark.parametrize("out", OUTS)
def test_rows_that_differ_only_in_their_choices_keep_their_own_answers(questions, out):
    rows = [("red/top.png", "Colour?", "red", "blue|red"), ("red/top.png", "Colour?", "pink", "grey|pink")]
    header = ("image", "question", "answer", "choices")
    vqa_tf.predict(toy.write_csv(questions, rows, header), PathReader(), out=out)
    toy.write_csv(questions, rows[::-1], header)
    assert scores(out) == scores(out, open_ended=True) == (50, 2)


def test_an_official_result_is_always_one_of_the_choices(questions, capsys):
    rows = [(7, "red/top.png", "Colour?", choices) for choices in ("blue|red", "grey|pink", "")]
    toy.write_csv(questions, [(7 + n, *row[1:]) for n, row in enumerate(rows)], ("id", "image", "question", "choices"))
    assert vqa_tf.predict(questions, PathReader()) == [
        {"question_id": 7, "answer": "red"},
        {"question_id": 8, "answer": "grey", "guess": True},
        {"question_id": 9, "answer": "red"},
    ]
    assert "not sure of 1 of the multiple-choice questions" in capsys.readouterr().err
    unsure = vqa_tf.predict(questions, PathReader(), min_score=0.9)
    assert [(row["answer"], "guess" in row) for row in unsure] == [("red", True), ("grey", True), ("not sure", False)]


@pytest.mark.parametrize("out", OUTS[:2])
def test_results_that_were_withheld_say_so(questions, out):
    vqa_tf.predict(questions, PathReader(), out=out, min_score=0.9)
    text = summary_text(vqa_tf.evaluate(questions, results=out))
    assert '12 of the 12 answers are empty or "not sure", and count as wrong.' in text


def test_letters_in_place_of_choices_are_pointed_out(questions, capsys):
    toy.write_csv(
        questions, [("red/top.png", "Colour?", "red", "blue|red")], ("image", "question", "answer", "choices")
    )
    assert scores(write_results([{"question_id": 0, "answer": "B"}])) == (0, 1)
    assert "such as 'B', are not the text of a choice" in capsys.readouterr().err


def test_vizwiz_gets_its_own_form_and_reads_it_back():
    answers = {f"VizWiz_val_0000000{number}.jpg": colour for number, colour in enumerate(("red", "blue"))}
    items = [
        {"image": name, "question": "Colour?", "answers": [{"answer": answer}] * 10, "answerable": 1}
        for name, answer in answers.items()
    ]
    for name in answers:
        toy.picture("red", "top").save(f"red/{name}")
    Path("val.json").write_text(json.dumps(items))
    vqa_tf.predict("val.json", PathReader(), images="red", out="r.json")
    assert json.loads(Path("r.json").read_text()) == [{"image": name, "answer": "red"} for name in answers]
    Path("val.json").write_text(json.dumps(items[::-1]))
    assert scores(
        write_results([{"image": name, "answer": answer} for name, answer in answers.items()]), "val.json"
    ) == (100, 2)


@pytest.mark.parametrize("out", OUTS[:2])
def test_results_about_other_photos_of_the_same_names_are_refused(questions, out):
    vqa_tf.predict(toy.write_csv(questions, ROWS[:4]), PathReader(), out=out)
    toy.write_csv(questions, ROWS[4:8])
    with pytest.raises(UserError, match=r"red/\w+\.png, but q\.csv asks it about another photo, green/"):
        scores(out)
    shutil.copytree("red", "copy")
    toy.write_csv(questions, [(image.replace("red", "copy"), *rest) for image, *rest in ROWS[:4]])
    assert scores(out) == (100, 4)


@pytest.mark.parametrize(("qids", "reason"), [((1, 2, 2), "qids in q.csv repeat"), ((1, 2, 3), "fit the positions")])
def test_results_are_not_matched_by_doubtful_ids(questions, qids, reason):
    rows = [(qid, *row) for qid, row in zip(qids, ROWS, strict=False)]
    toy.write_csv(questions, rows, ("qid", "image", "question", "answer"))
    write_results([{"question_id": index, "answer": row[-1]} for index, row in enumerate(rows)])
    with pytest.raises(UserError, match=f"{reason}.* --column id=none"):
        scores("r.json")
    assert scores("r.json", column="id=none") == (100, 3)
    vqa_tf.predict(questions, PathReader(), out="own.json")
    assert scores("own.json") == (100, 3)
