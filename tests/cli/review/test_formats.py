import csv
import datetime
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.drawing.image import Image
from openpyxl.styles import Font

from tests.cli.review.helpers import FORMATS, decide, opened, row, saved, shown, table, undo
from vqa_tf.core.errors import UserError
from vqa_tf.data.reading import read_questions


@pytest.mark.parametrize("kind", FORMATS)
def test_each_decision_sets_its_cells_and_undo_puts_them_back(kind):
    review = opened(path := table(kind))
    before, data = saved(path), path.read_bytes()
    decide(review, 0)
    decide(review, 1, pick=1)
    decide(review, 2, typed="  dark   red ")
    review.save()
    assert saved(path) == [("a.png", "red", 0.5, True), ("b.png", "green", 0.12, True), ("c.png", "dark red", "", True)]
    assert [each["model"] for each in opened(path).contents()["rows"]] == ["blip"] * 3
    assert [example.answers for example in read_questions(path).examples] == [("red",), ("green",), ("dark red",)]
    for id in range(3):
        undo(review, id)
    review.save()
    assert saved(path) == before and (kind == "xlsx" or path.read_bytes() == data)
    assert not review.journal.path.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("separator", "end"), [(";", "\r\n"), ("\t", "\n"), ("|", "\r")])
def test_a_csv_file_changes_only_in_the_decided_cells(encoding, separator, end):
    def content(middle):
        lines = ["My labels", "", "Note;IMAGE;Question;Answer;Score;Checked;Alternatives;Model"]
        lines += [f'"two{end}long ""lines"";";"é.png";Why?;{middle};blue (0,25)', ";;;", "=1+1; b.png ;Why?;007;0,75"]
        return end.join(lines).replace(";", separator).encode(encoding)

    (path := Path("t.csv")).write_bytes(content("red;0,5;no"))
    review = opened(path)
    decide(review, 0, pick=0)
    review.save()
    assert path.read_bytes() == content("blue;0,25;yes")


def test_a_plain_csv_file_gains_the_columns_that_it_lacks():
    (path := Path("t.csv")).write_text("Photo,question\na.png,Why?\n\nb.png,Why?,stray\n,No photo?\n")
    review = opened(path, column=["image=Photo", "answer=Label"])
    with pytest.raises(UserError, match="no answer to accept"):
        decide(review, 0)
    decide(review, 0, typed='="b", c')
    review.save()
    lines = ["Photo,question,,Label,score,model,checked,alternatives", 'a.png,Why?,,"\'=""b"", c",,,yes,', ""]
    assert path.read_text().splitlines() == [*lines, "b.png,Why?,stray,,,,,", ",No photo?,,,,,,"]
    assert review.table.left_out == [5]
    assert read_questions(path, review.table.settings).examples[0].answers == ('="b", c',)


def test_json_lines_keep_their_spelling_and_their_bad_lines():
    rest = '\r\n\nnot json\n[1]\n{"image": "b.png", "question": "Why?"}'
    line = '{"n":1.10, "x":{"answer":"}"},"Image":"a.png","question":"Caf\\u00e9?","answer" : %s }'
    (path := Path("t.jsonl")).write_bytes((line % "2" + rest).encode())
    review = opened(path)
    decide(review, 0, typed="thé")
    review.save()
    assert path.read_bytes().decode() == line % '"thé", "checked": true' + rest


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"=+-@'\";,<&é7", "_x0041_", "]]>", "\\"]), min_size=1, max_size=6).map("".join))
def test_typed_text_stays_text(kind, text):
    review = opened(path := table(kind))
    decide(review, 0, typed=text)
    review.save()
    assert saved(path)[0][1] == text
    if kind == "csv":
        cell = list(csv.reader(path.read_text().splitlines()))[1][2]
        assert cell[0] not in "=+-@" or re.fullmatch("-7+", cell)
    elif kind == "xlsx":
        assert openpyxl.load_workbook(path).active["C2"].data_type == "s"
    else:
        assert json.loads(path.read_text().splitlines()[0])["answer"] == text


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "x" * 1001, " "])
def test_an_answer_that_no_spreadsheet_holds_is_refused(text):
    review = opened(table())
    with pytest.raises(UserError):
        decide(review, 0, typed=text)
    assert not review.needs_saving


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, name, change):
    contents = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for part, data in (contents | {name: change(contents[name])}).items():
            archive.writestr(part, data)


def test_a_workbook_keeps_its_sheets_styles_formulas_charts_and_pictures():
    table()
    book = openpyxl.Workbook()
    book.active.append(["notes", 3])
    sheet = book.create_sheet("R&D")
    rows = [["Title"], [], ["Image", "Question", "Answer"], ["a.png", "When?", datetime.time(3, 30), "=LEN(C4)"]]
    for cells in [*rows, ["b.png", "Why?", "=A1"]]:
        sheet.append(cells)
    sheet["C4"].font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(book.active, 2, 1))
    sheet.add_chart(chart, "H2")
    sheet.add_image(Image("a.png"), "H20")
    book.save(path := Path("t.xlsx"))
    rewrite(path, "xl/worksheets/sheet2.xml", lambda xml: re.sub(rb"(LEN\(C4\)</f>)<v ?/>", rb"\1<v>4</v>", xml))
    before = parts(path)

    review = opened(path)
    with pytest.raises(UserError, match="The answer in row 5 is a formula"):
        decide(review, 1, typed="x")
    decide(review, 0, typed="noon")
    review.save()
    assert [name for name, data in parts(path).items() if data != before[name]] == ["xl/worksheets/sheet2.xml"]
    sheet = openpyxl.load_workbook(path, read_only=True)["R&D"]
    assert [cell.value for cell in sheet[4]] == ["a.png", "When?", "noon", "=LEN(C4)", None, None, "yes", None]
    assert sheet["G3"].value == "checked" and sheet["C4"].font.bold
    assert openpyxl.load_workbook(path, data_only=True)["R&D"]["D4"].value == 4
    undo(review, 0)
    review.save()
    assert openpyxl.load_workbook(path)["R&D"]["C4"].value == datetime.time(3, 30)


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: re.sub(rb'<row r="\d+"', b"<row", xml),
        lambda xml: xml.replace(b"<row ", b'\n <row spans="1:7" ').replace(b"<c ", b"\n  <c "),
    ],
)
def test_sheets_are_edited_however_their_xml_is_written(change):
    rewrite(path := table("xlsx"), "xl/worksheets/sheet1.xml", change)
    review = opened(path)
    decide(review, 1, pick=0)
    review.save()
    cells = [cell.value for cell in openpyxl.load_workbook(path).active[3]]
    assert cells[:6] == ["b.png", "What colour is it?", "blue", 0.25, "blip", "yes"]


def test_the_answer_is_not_offered_as_its_own_runner_up():
    review = opened(table(rows=[row("a.png", answer="blue")]))
    assert shown(review, 0)["alternatives"] == [("green", 0.12)]


def test_a_link_stays_a_link_and_the_file_keeps_its_mode():
    (path := table()).chmod(0o640)
    (link := Path("link.csv")).symlink_to(path)
    review = opened(link)
    decide(review, 0)
    review.save()
    assert link.is_symlink() and saved(path)[0][3] and path.stat().st_mode & 0o777 == 0o640
