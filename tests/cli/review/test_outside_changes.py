from pathlib import Path

import pytest

from tests.cli.review.helpers import FORMATS, client_of, decide, notices, opened, row, saved, table, undo, wait_until
from vqa_tf.cli.hosting import RequestError
from vqa_tf.cli.review.table_file import ChangedMeanwhile
from vqa_tf.core.errors import UserError


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("after_a_crash", [False, True])
def test_decisions_follow_their_rows_and_the_other_program_wins_a_clash(kind, after_a_crash):
    review = opened(path := table(kind))
    for id in range(3):
        decide(review, id, typed=f"mine {id}")
    table(kind, [row("new.png"), row("b.png", answer="theirs"), row("a.png")])
    if after_a_crash:
        review = opened(path)
    else:
        with pytest.raises(ChangedMeanwhile):
            review.save()
        review.reload()
    review.save()
    assert saved(path) == [
        ("new.png", "red", 0.5, False),
        ("b.png", "theirs", 0.5, False),
        ("a.png", "mine 0", "", True),
    ]
    assert "its change was kept: b.png" in notices(review) and "no longer in the file: c.png" in notices(review)


def test_rows_with_one_photo_and_question_are_told_apart_by_their_other_columns():
    (path := Path("t.csv")).write_text("image,question,answer,who\na,Q,x,ann\na,Q,x,bob\na,Q,x,cy\n")
    review = opened(path)
    decide(review, 0, typed="first")
    decide(review, 1, typed="second")
    path.write_text("image,question,answer,who\na,Q,x,cy\na,Q,x,ann\n")
    review.reload()
    review.save()
    assert path.read_text().splitlines()[1:] == ["a,Q,x,cy,,,,", "a,Q,first,ann,,,yes,"]


def test_a_change_to_another_cell_of_the_row_or_to_the_layout_is_no_clash():
    (path := Path("t.csv")).write_text("image,question,answer,score,model\na,Q,x,0.123456789,m\n")
    review = opened(path)
    decide(review, 0)
    path.write_text("note;image;question;answer;score;model\nhi;a;Q;x;0,12345679;m\n")
    review.reload()
    review.save()
    assert path.read_text().splitlines()[1:] == ["hi;a;Q;x;0,12345679;m;yes;"]
    assert not notices(review)


def test_a_crash_between_writing_the_file_and_clearing_the_journal_repeats_nothing():
    review = opened(path := table(rows=[row("a.png")] * 2))
    decide(review, 0)
    undo(review, 0)
    decide(review, 0, pick=0)
    journal = review.journal.path.read_bytes()
    review.save()
    review.journal.path.write_bytes(journal + b'\n[["a.png", "cut o')
    review = opened(path)
    review.save()
    assert saved(path) == [("a.png", "blue", 0.25, True), ("a.png", "red", 0.5, False)] and not notices(review)


def test_a_decision_made_during_a_save_is_kept(monkeypatch):
    review = opened(path := table())
    decide(review, 0, pick=0)
    replace = review.file.replace
    with monkeypatch.context() as patch:
        patch.setattr(review.file, "replace", lambda *both: (undo(review, 0), decide(review, 1), replace(*both))[2])
        review.save()
    opened(path).save()
    assert saved(path)[:2] == [("a.png", "red", 0.5, False), ("b.png", "red", 0.5, True)]


def test_a_half_written_file_loses_no_decision():
    review = opened(path := table())
    decide(review, 2)
    whole = path.read_bytes()
    for data in (whole[: whole.index(b"c.png")], whole):
        path.write_bytes(data)
        review.reload()
        review.save()
    assert saved(path)[2] == ("c.png", "red", 0.5, True)


def test_a_decision_whose_row_is_gone_outlasts_the_review(capsys):
    decide(opened(path := table()), 2)
    for rows in ([row("a.png")], None):
        with client_of(table(rows=rows)):
            pass
    assert saved(path)[2][3] and capsys.readouterr().err.count("whose rows are gone") == 1


def test_decisions_that_an_older_copy_took_back_return_only_on_request():
    review = opened(path := table())
    decide(review, 0, pick=0)
    decide(review, 1)
    review.save()
    table(rows=[row("a.png"), row("b.png", answer="theirs")])
    review.reload()
    assert not review.needs_saving and review.contents()["restorable"] == 1
    with pytest.raises(RequestError, match="changed elsewhere"):
        review.decide(1, 1)
    with pytest.raises(RequestError, match="nothing to undo"):
        undo(review, 1)
    review.restore()
    review.save()
    assert saved(path) == [("a.png", "blue", 0.25, True), ("b.png", "theirs", 0.5, False)]


@pytest.mark.parametrize("trouble", ["open in Excel", "No such file", "no 'image' column"])
def test_decisions_wait_while_the_file_cannot_be_written(trouble):
    data, owner = (path := table()).read_bytes(), Path("~$answers.csv")
    with client_of(path) as client:
        match trouble:
            case "open in Excel":
                owner.touch()
            case "No such file":
                path.unlink()
            case _:
                path.write_text("something else")
        assert client.post("/rows/0/decide", json={"revision": 0}).is_success
        wait_until(lambda: trouble in client.get("/status").json()["problem"])
        path.write_bytes(data)
        owner.unlink(missing_ok=True)
        wait_until(lambda: not client.get("/status").json()["problem"])
        assert saved(path)[0][3]


def test_stopping_while_the_file_is_locked_says_where_the_decisions_are():
    path, owner = table(), Path(".~lock.answers.csv#")
    with pytest.raises(UserError, match=r"decisions are in \S+review-journal"), client_of(path) as client:
        owner.touch()
        client.post("/rows/0/decide", json={"revision": 0})
    owner.unlink()
    with client_of(path):
        pass
    assert saved(path)[0][3] and sorted(file.name for file in Path().glob("*answers*")) == ["answers.csv"]
