import datetime
import random
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, InlineFont, TextBlock

import vqa_tf
from tests.cli.review.helpers import decide, opened, shown, table, undo
from tests.vqa_tf.data.helpers import rows as questions
from tests.vqa_tf.data.helpers import write
from vqa_tf.core.errors import UserError
from vqa_tf.data.tables import Columns, read_records

HEADER = ["image", "question", "answer"]
SHOWN = [["a.png", "What?", answer] for answer in ("50%", "$2.50", "007", "3:30 PM", "TRUE")]


@pytest.fixture(autouse=True, params=["small", "large"])
def size(request, monkeypatch):
    """A large sheet may go to another reader, which must give the same cells."""
    if request.param == "large":
        monkeypatch.setattr("vqa_tf.data.sheet_cells._LARGE_SHEET_BYTES", 0)


def workbook(rows, merged=(), **cells):
    """Save rows in which a cell may be a (value, format) pair, with further cells by address."""
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, start=1):
        for column, cell in enumerate(row, start=1):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(number, column, value).number_format = code
    for area in merged:
        book.active.merge_cells(area)
    for address, value in cells.items():
        book.active[address] = value
    book.save("book.xlsx")
    return Path("book.xlsx")


def read(path):
    records = list(read_records(path, Columns(("image", "question"), str)))
    assert not any(record.problem for record in records)
    return [list(record.values.values()) for record in records]


def test_answers_are_what_their_cells_show():
    cells = [(0.5, "0%"), (2.5, '"$"0.00'), (7, "000"), (datetime.time(15, 30), "h:mm AM/PM"), True]
    assert read(workbook([HEADER, *(["a.png", "What?", cell] for cell in cells)])) == SHOWN


def test_an_excel_97_file_with_formats_merged_cells_and_a_stray_one():
    assert read(Path(__file__).with_name("shown.xls")) == SHOWN


def test_an_opendocument_file_with_repeats_merged_cells_and_a_comment():
    def cell(text, attributes=""):
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    comment = "<office:annotation><text:p>unsure</text:p></office:annotation></table:table-cell>"
    rows = [
        (1, "".join(map(cell, HEADER))),
        (1, cell("a.png", 'table:number-rows-spanned="3"') + cell("A<text:s/>b") + cell("50 %", 'office:value=".5"')),
        (2, "<table:covered-table-cell/>" + cell("c", 'table:number-columns-repeated="2"')),
        (1_000_000, '<table:table-cell table:number-columns-repeated="16384"/>'),
    ]
    xml = "".join(f'<table:table-row table:number-rows-repeated="{n}">{row}</table:table-row>' for n, row in rows)
    xml = xml.replace("c</text:p></table:table-cell>", f"c</text:p>{comment}")
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("content.xml", f'<a {names}><table:table table:name="One">{xml}</table:table></a>')
    assert read(Path("book.ods")) == [["a.png", "A b", "50 %"], *[["a.png", "c", "c"]] * 2]


def test_ids_and_scores_keep_their_values_and_a_photos_name_its_zeros():
    rows = [[(7, "0000"), "Q", "A", (1001, "#,##0"), (0.876, "0%")], [(1001, "#,##0"), "Q", "A", (2, "0.00"), 1]]
    assert read(workbook([[*HEADER, "id", "score"], *rows])) == [
        ["0007", "Q", "A", "1001", "0.876"],
        ["1001", "Q", "A", "2", "1"],
    ]


def test_merged_cells_fill_the_rows_of_the_table_and_nothing_else():
    rows = [["Title"], HEADER, ["a.png", "Q1", "yes"], [None, "Q2"], [], ["b.png", "Q3", "no"]]
    assert read(workbook(rows, ["A1:C1", "A3:A5", "C3:D4", "A6:A9"])) == [
        ["a.png", "Q1", "yes"],
        ["a.png", "Q2", "yes"],
        ["b.png", "Q3", "no"],
    ]


def test_a_stray_cell_costs_no_memory():
    path = workbook([HEADER, SHOWN[0]], XFD50000="stray", Z1048576=" ")
    tracemalloc.start()
    try:
        assert read(path) == SHOWN[:1] and tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_any_text_comes_back_and_an_error_is_no_answer():
    rng = random.Random(0)
    texts = ["".join(rng.choices("a<&>\"' \n07é日🙂", k=9)).strip() for _ in range(50)]
    rich = CellRichText("very ", TextBlock(InlineFont(b=True), "red"))
    path = workbook([HEADER, *(["a.png", "Q", text] for text in [*texts, rich, "a_x0041_", "#N/A"])])
    assert ["".join(row[2:]) for row in read(path)] == [*texts, "very red", "aA", ""]


@pytest.mark.parametrize("ending", ["xlsx", "xlsm", "xlsb", "xls", "ods"])
def test_a_damaged_workbook_is_named(ending):
    (path := Path(f"bad.{ending}")).write_bytes(workbook([HEADER]).read_bytes()[:-99])
    with pytest.raises(UserError, match=rf"Cannot read bad\.{ending} as a workbook"):
        read(path)


def test_review_shows_what_the_reader_reads_and_undo_restores_the_number():
    table()  # for its photos
    rows = [HEADER, ["a.png", "Q1", (0.5, "0%")], [None, "Q2", "yes"], ["b.png", "Q3"]]
    review = opened(path := workbook(rows, ["A2:A3", "C3:C4"], E9="stray"))
    assert [shown(review, index)["answer"] for index in range(3)] == ["50%", "yes", "yes"]
    for index in (1, 2):
        with pytest.raises(UserError, match=f"The answer in row {index + 2} is"):
            decide(review, index, typed="no")
    decide(review, 0, typed="half")
    review.save()
    assert [row[2] for row in read(path)[:3]] == ["half", "yes", "yes"]
    undo(review, 0)
    review.save()
    sheet = openpyxl.load_workbook(path).active
    assert (sheet["C2"].value, sheet["C2"].number_format, sheet["E1"].value) == (0.5, "0%", None)


def test_formatted_numbers_score_as_their_values():
    accounting = '_(* #,##0_);_(* \\(#,##0\\);_(* "-"_);_(@_)'
    cells = [(2, "0.00"), (3, "0.0"), (0, accounting), (2.5, "0.00"), (1200, "#,##0.000")]
    path = workbook([HEADER, *(["a.png", "How many?", cell] for cell in cells)])
    results = [{"question_id": index, "answer": str(number)} for index, (number, _) in enumerate(cells)]
    assert vqa_tf.evaluate(path, results=write("r.json", results))["overall"] == 100


def test_columns_that_stand_in_for_ids_lose_their_formats():
    path = workbook([["qid", "image_id", "question"], [(1234, "#,##0"), (5678, "#,##0"), "Why?"]])
    assert questions(path) == [(1234, "5678", "Why?")]


def test_the_standard_names_win_among_rows_and_among_sheets():
    book = openpyxl.load_workbook(path := workbook([["Photo", "Question", "Answers"], HEADER, ["a.png", "Why?", "so"]]))
    book.create_sheet("notes", 0).append(["file", "prompt"])
    book.save(path)
    assert questions(path) == [(0, "a.png", "Why?", "so")]
