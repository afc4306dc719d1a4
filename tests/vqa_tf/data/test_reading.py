import gzip
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.data.reading import read_questions
from vqa_tf.settings.data import DataSettings

ROWS = [
    ("p/a.jpg", "Qué, exactly?", "None"),
    ("p/b.jpg", "Code?", "007"),
    ("p/b.jpg", "Real?", "TRUE"),
    ("p/c.jpg", "How many?", "2"),
]
RECORDS = [dict(zip(("image", "question", "answer"), row, strict=True)) for row in ROWS]


def table(separator, header=("image", "question", "answer"), end="\n"):
    return "".join(
        separator.join(f'"{cell}"' if "," in cell else cell for cell in row) + end for row in (header, *ROWS)
    )


def read(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    file = read_questions(Path(name), DataSettings(**options))
    assert file.problems == []
    return file.examples


def plain(examples):
    return [(example.image.as_posix(), example.question, *example.answers) for example in examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", table(",")),
        ("tabs.tsv", table("\t")),
        ("semicolons.csv", table(";")),
        ("spaced.csv", table(", ")),
        ("windows.CSV", "\ufeff" + table(",", end="\r\n").replace("/", "\\")),
        ("old-mac.csv", table(",", end="\r")),
        ("unicode.txt", table("\t").encode("utf-16")),
        ("title.csv", "sep=;\nOur questions, 2026;;\n;;\n" + table(";", end="\n;;\n\n")),
        ("headings.csv", table(",", header=(" Image", "QUESTION ", "Answer"))),
        ("zipped.csv.gz", gzip.compress(table(",").encode(), mtime=0)),
        ("lines.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        ("lines.json", "\n".join(map(json.dumps, RECORDS))),
        ("list.jsonl", json.dumps(RECORDS, indent=1)),
        ("list.json", json.dumps(RECORDS)),
        ("wrapped.json", json.dumps({"version": 1, "rows": RECORDS})),
        ("typed.json", json.dumps(RECORDS).replace('"TRUE"', "true").replace('"2"', "2.0")),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(name, content):
    assert plain(read(name, content)) == ROWS


def test_excel_cells_stay_as_their_author_saw_them():
    book = openpyxl.Workbook()
    book.active.append(["Notes, not questions"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["Photo", "Question", "Answer"], *ROWS[:2], [*ROWS[2][:2], True], [*ROWS[3][:2], 2.0]):
        sheet.append(row)
    book.save("book.xlsx")
    examples = read("book.xlsx", column="image=photo")
    assert plain(examples) == ROWS
    assert examples[0].origin == "book.xlsx row 4"
    book.copy_worksheet(sheet)
    book.save("book.xlsx")
    with pytest.raises(UserError, match="--sheet"):
        read("book.xlsx", column="image=photo")
    assert plain(read("book.xlsx", column="image=photo", sheet="data")) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "answers\na.jpg,Q?,NA|b",
        'answers\na.jpg,Q?,"[""NA"", ""b""]"',
        "answers\na.jpg,Q?,\"['NA', 'b']\"",
        "answers\na.jpg,Q?,\"['NA'\n 'b']\"",
        "answer1,answer 2\na.jpg,Q?,NA,b",
        "answer,answer2\na.jpg,Q?,NA,b",
        "answer,answer.1\na.jpg,Q?,NA,b",
        "answer,answer_01,answer_02\na.jpg,Q?,b,NA,b",
        "note,answers,Note\na.jpg,Q?,one,NA|b,two",
    ],
)
def test_several_answers(content):
    assert read("a.csv", "image,question," + content)[0].answers == ("NA", "b")


def test_a_column_that_names_the_right_choice_is_no_choice():
    assert read("a.csv", "image,question,choice,choice1,choice2\na.jpg,Q?,B,cat,dog")[0].choices == ("cat", "dog")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab ,;\t\"'\n|é猫=", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4))
def test_any_answer_survives_a_csv_file(answers):
    toy.write_csv(Path("any.csv"), [("a.jpg", "Why?", answer) for answer in answers])
    assert [example.answers[0] for example in read("any.csv")] == answers


@pytest.mark.parametrize(("prefix", "task"), [("", "OpenEnded"), ("", "MultipleChoice"), ("v2_", "OpenEnded")])
def test_official_files_find_their_annotations_and_photos(prefix, task):
    question = {"question_id": 90, "image_id": 9, "question": "What is it?"}
    question |= {"multiple_choices": ["cat", "dog"]} if task == "MultipleChoice" else {}
    annotation = {
        "question_id": 90,
        "question_type": "what is",
        "answer_type": "other",
        "answers": [{"answer": "cat"}] * 10,
    }
    Path(f"{prefix}mscoco_val2014_annotations.json").write_text(json.dumps({"annotations": [annotation]}))
    content = json.dumps({"data_subtype": "val2014", "questions": [question]})
    (example,) = read(f"{prefix}{task}_mscoco_val2014_questions.json", content)
    assert (example.id, example.image) == (90, Path("val2014/COCO_val2014_000000000009.jpg"))
    assert (example.answers, example.question_type) == (("cat",) * 10, "what is")
    assert list(example.choices) == question.get("multiple_choices", [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("shot,question\na,b", "no 'image' column .* --column image=NAME"),
        ("image,question,Question\na,b,c", "more than one 'question'"),
        ('image,question\na,"open\nb,c', "row 2 has a stray or unclosed quote"),
        ("image,question\na,Qué?".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_an_unreadable_file_gets_its_cause(content, cause):
    with pytest.raises(UserError, match=cause):
        read("bad.csv", content)


def test_check_and_train_name_every_bad_row_and_photo_at_once():
    toy.picture("red", "top").save("good.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:200])
    rows = [
        "good.png,Fine?,yes",
        "good.png,???,yes",
        "gone.png,Here?,no",
        "cut.png,Whole?,no",
        "good.png,Blank?,",
        "good.png,Red, or not?,no",
        ",Which?,no",
    ]
    Path("rows.csv").write_text("\n".join(["image,question,answer", *rows]))
    report = vqa_tf.check("rows.csv")
    assert sorted(problem.split(":")[0] for problem in report.problems) == [
        f"rows.csv row {row}" for row in range(3, 9)
    ]
    assert report.questions == 1
    with pytest.raises(UserError) as refusal:
        vqa_tf.train("rows.csv", features="thumbnail")
    assert sorted(str(refusal.value).splitlines()) == sorted(report.problems)
    assert not Path("runs").exists()


def test_ids_that_a_spreadsheet_stored_as_decimals_are_whole_numbers():
    examples = read("ids.csv", "id;image;question\n2.0;a.jpg;Why?\n3,0;a.jpg;Why?\n2.5;a.jpg;Why?\n007;a.jpg;Why?")
    assert [example.id for example in examples] == [2, 3, "2.5", "007"]


@pytest.mark.parametrize(
    "written", ["photos/café.jpg", "PHOTOS\\Cafe\u0301.JPG", '"C:\\Users\\me\\Photos\\café.jpg"', "./photos/CAFÉ.jpg"]
)
def test_a_photo_is_found_as_windows_and_macos_would_find_it(written):
    Path("photos").mkdir()
    Path("photos/café.jpg").write_text("this one")
    toy.write_csv(Path("q.csv"), [(written, "Why?", "so")])
    assert read("q.csv")[0].image.read_text() == "this one"


def test_a_name_that_fits_two_photos_is_not_guessed_at():
    for name in ("a.jpg", "A.jpg"):
        Path(name).touch()
    examples = read("q.csv", "image,question\nA.jpg,Why?\nA.JPG,Why?")
    assert [example.image.name for example in examples] == ["A.jpg", "A.JPG"]
