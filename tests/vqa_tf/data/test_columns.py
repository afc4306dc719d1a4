import pytest

import vqa_tf
from tests.vqa_tf.data.helpers import load, rows, touch, write
from vqa_tf.core.errors import UserError
from vqa_tf.data.captions import read_labels
from vqa_tf.settings.data import DataSettings


@pytest.fixture(params=["csv", "json"])
def table(request):
    """Writes rows as CSV or as JSON, which must be read alike."""

    def make(header, *lines):
        records = [dict(zip(header.split(","), line.split(","), strict=True)) for line in lines]
        return write(f"t.{request.param}", "\n".join([header, *lines]) if request.param == "csv" else records)

    return make


@pytest.mark.parametrize(
    "header",
    [
        "qid,img_name,question,answer",
        "question_id,file_name,Question Text,Correct Answer",
        "questionId,imageId,query,label",
        "id,Photo,prompt,ground_truth",
        "QID,image_path,question,multiple_choice_answer",
    ],
)
def test_columns_are_found_under_their_usual_names(table, header):
    assert rows(table(header, "7,a.jpg,Why?,so")) == [(7, "a.jpg", "Why?", "so")]


def test_a_standard_name_wins_over_the_usual_ones(table):
    path = table("id,image_id,file_name,image,prompt,question,label,answer,qid", "7,1,x.jpg,a.jpg,P,Why?,L,so,9")
    assert rows(path) == [(7, "a.jpg", "Why?", "so")]
    assert rows(table("image_id,file_name,question", "1,a.jpg,Why?")) == [(0, "a.jpg", "Why?")]


def test_two_readings_get_one_message_whose_flag_works(table):
    path = table("image_name,file_path,question,label,gt", "a.jpg,b.jpg,Why?,x,y")
    with pytest.raises(UserError, match="'image_name' or 'file_path'; choose with --column image=image_name"):
        load(path)
    assert rows(path, column="image=file_path") == [(0, "b.jpg", "Why?")]
    with pytest.raises(UserError, match="--column answer=label"):
        load(path, column="image=file_path", need_answers=True)
    assert rows(path, column=("image=file_path", "answer=gt")) == [(0, "b.jpg", "Why?", "y")]


def test_a_missing_or_repeated_column_gets_one_message(table):
    with pytest.raises(UserError, match=r"no 'image' column \(it has shot, question\); .* --column image=NAME"):
        load(table("shot,question", *["a.jpg,Why?"] * 3))
    with pytest.raises(UserError, match="no 'image' column"):  # a mistyped flag is not replaced by a guess
        load(table("photo,question", "a.jpg,Why?"), column="image=foto")
    with pytest.raises(UserError, match="more than one 'answer'"):
        load(table("image,question,answer,Answer", "a.jpg,Why?,x,y"))


def test_either_of_two_ids_can_be_chosen(table, capsys):
    path = table("id,question_id,image,question", "1,2,a.jpg,Why?")
    assert [rows(path, column=f"id={name}")[0][0] for name in ("id", "question_id")] == [1, 2]
    if path.suffix == ".json":
        assert rows(path)[0][0] == 2 and "--column id=id" in capsys.readouterr().err
    else:
        with pytest.raises(UserError, match="--column id=id"):
            load(path)


def test_a_guess_that_does_not_fit_is_dropped(table):
    file = load(table("qid,image,question,answer,options", "5,a.jpg,Why?,so,sunroof|radio", "5,b.jpg,Why?,no,radio"))
    assert [(row.id, row.answers, row.choices) for row in file.examples] == [(0, ("so",), ()), (1, ("no",), ())]
    assert rows("box.json", [{"image": "a.jpg", "question": "Why?", "label": {"box": [1]}}]) == [(0, "a.jpg", "Why?")]


def test_a_stand_in_can_also_group_the_rows(table):
    assert load(table("image_id,question", "x,Why?"), group="image_id").examples[0].group == "x"


def test_the_question_flag_serves_only_a_table_that_has_none(table):
    assert rows(table("file,label", "a.jpg,cat"), question="Who?") == [(0, "a.jpg", "Who?", "cat")]
    assert rows(table("file,question", "a.jpg,Why?"), question="Who?") == [(0, "a.jpg", "Why?")]


def test_captions_name_their_photo_in_the_same_ways(table):
    touch("a.jpg")
    (photo,) = read_labels(table("file_name,caption", "a,A cat."), DataSettings())
    assert (photo.image.name, photo.text) == ("a.jpg", "A cat.")


@pytest.mark.parametrize(
    "content",
    [
        {"image": {"0": "a.jpg"}, "question": {"0": "Why?"}},
        {"image": ["a.jpg"], "question": ["Why?"]},
        {"image": "a.jpg", "question": "Why?"},
        {"0": {"image": "a.jpg", "question": "Why?"}},
        {"questions": [{"image_id": "a.jpg", "question": "Why?"}]},
    ],
)
def test_json_of_other_shapes(content):
    assert rows("t.json", content) == [(0, "a.jpg", "Why?")]


def test_one_of_several_json_lists_is_chosen_by_a_flag():
    content = {name: [{"image": f"{name}.jpg", "question": "Why?"}] for name in ("train", "val")}
    with pytest.raises(UserError, match=r"\(train, val\); choose one with --sheet"):
        load("t.json", content)
    assert rows("t.json", sheet="val") == [(0, "val.jpg", "Why?")]


def test_one_cause_gets_one_message_and_rare_ones_are_still_named(table):
    lines = [f"{number},{number}.jpg,Why?" for number in range(300)] + [f"{n},a.jpg,Why?" for n in range(100)]
    report = vqa_tf.check(table("id,image,question", *lines, "x,a.jpg,???"))
    repeats, wordless, missing = report.problems
    assert "another 99 rows: its id 0 is also" in repeats and "no words" in wordless
    assert "all 299 other rows: 0.jpg does not exist" in missing and "--images" in missing


@pytest.mark.parametrize(
    "body",
    [
        'image,question,answer\nx.png,Why?,so\na.png,And?,"\nb.png,Why?,so\nc.png,And?,"\n',
        'image;question;answer\nx.png;Why?;so\na.png;"Why?;so\nb.png;Is it 5";no\n',
        'question,answer,image_id\nwhy,so,x\nwhat is it,"a,image1\nwhat is that,b",image2\n',
    ],
)
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(body):
    with pytest.raises(UserError, match="row 3 has a stray quote"):
        load("t.csv", body)


def test_a_cell_may_still_have_several_lines():
    content = 'note,image,question,answer\n"see b.jpg, c.jpg\nand, too",a.jpg,"Which?\nred, blue",red\n'
    assert rows("t.csv", content) == [(0, "a.jpg", "Which?\nred, blue", "red")]


@pytest.mark.parametrize("photo", ["image", "file_name"])
def test_group_headings_above_the_header_are_a_title(photo):
    content = f"Photo,,Question,Answers\n{photo},camera,question,answer\na.jpg,x,Why?,so"
    assert rows("t.csv", content) == [(0, "a.jpg", "Why?", "so")]


def test_a_label_is_not_taken_for_the_header():
    assert [row[3] for row in rows("t.csv", "image_id,label\n1,image\n2,photo", question="Kind?")] == ["image", "photo"]


def test_a_note_of_several_lines_may_name_a_photo():
    content = 'image,question,answer,notes\nred.png,Colour?,red,"compare with\nblue.png, which is darker"\n'
    assert rows("t.csv", content) == [(0, "red.png", "Colour?", "red")]
