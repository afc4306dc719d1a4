from pathlib import Path

import pytest

from tests.vqa_tf.data.helpers import load, rows, touch, write
from vqa_tf.core.errors import UserError


def test_vizwiz():
    touch("val/VizWiz_val_00000001.jpg")
    item = {"image": "VizWiz_val_00000001.jpg", "question": "What?"}
    answered = item | {"answers": [{"answer": "soup", "answer_confidence": "yes"}] * 2, "answerable": 1}
    assert rows("Annotations/val.json", [answered]) == [
        (0, f"Annotations/../val/{item['image']}", "What?", *["soup"] * 2)
    ]
    assert load("test.json", [item]).layout == "vizwiz"
    assert load("own.json", [item | {"image": "a.jpg"}]).layout is None


def test_gqa():
    touch("images/2354786.jpg", "images/n161313.jpg")
    item = {"question": "Dark?", "answer": "yes", "fullAnswer": "Yes, it is.", "semantic": [{"operation": "select"}]}
    content = {"02930152": item | {"imageId": "2354786"}, "201307251": item | {"imageId": "n161313"}}
    assert rows("val_balanced_questions.json", content) == [
        ("02930152", "images/2354786.jpg", "Dark?", "yes"),
        (201307251, "images/n161313.jpg", "Dark?", "yes"),
    ]


def test_textvqa():
    touch("train_images/003a8ae2ef43b901.jpg")
    item = {"question": "Brand?", "image_id": "003a8ae2ef43b901", "question_id": 34602, "set_name": "val"}
    item |= {"answers": ["a", "b"], "image_classes": ["Camera"], "flickr_original_url": "https://example.org/1.jpg"}
    content = {"dataset_name": "textvqa", "data": [item]}
    assert rows("val.json", content) == [(34602, "train_images/003a8ae2ef43b901.jpg", "Brand?", "a", "b")]


def test_a_okvqa():
    touch("coco/val2017/000000461751.jpg")
    item = {"split": "val", "image_id": 461751, "question_id": "22jb", "question": "How many?"}
    item |= {"choices": ["1", "2", "3"], "correct_choice_idx": 1, "direct_answers": ["two", "pair"]}
    start = ("22jb", "coco/val2017/000000461751.jpg", "How many?")
    assert rows("val.json", [item], images="coco") == [(*start, "2")]
    assert rows("val.json", images="coco", column="answers=direct_answers") == [(*start, "two", "pair")]


def chat(*texts):
    return [{"from": ("human", "gpt")[index % 2], "value": text} for index, text in enumerate(texts)]


def test_llava(capsys):
    asked = "Red?\nAnswer the question using a single word or phrase.\n<image>"
    content = [
        {"id": "t", "model": "", "conversations": chat("Hello?", "Hello.")},
        {"id": "a", "image": "a.jpg", "conversations": chat("<image>\nWho?", "cat", "Why?", "so")},
        {"id": "b", "image": "b.jpg", "conversations": chat(asked, "no")},
    ]
    expected = [("a-1", "a.jpg", "Who?", "cat"), ("a-2", "a.jpg", "Why?", "so"), ("b", "b.jpg", "Red?", "no")]
    assert rows("mix.json", content) == expected
    assert "no photo: 1" in capsys.readouterr().err
    assert [row[0] for row in rows("twice.json", content * 2)] == list(range(6))
    bad = load("bad.json", [content[2], {"conversations": chat("<image>Who?")}, {"image": "a", "conversations": "x"}])
    assert "item 2: it names no photo" in bad.problems[0] and "item 3: it needs a list of turns" in bad.problems[1]


def test_a_turn_by_an_unknown_speaker_is_never_dropped_silently():
    item = {"image": "a.jpg", "conversations": chat("Who?", "cat", "Why?", "so")}
    item["conversations"][0]["from"] = " Human"
    assert len(rows("chat.json", [item])) == 2
    item["conversations"][2]["from"] = "guest"
    assert "human or gpt" in load("chat.json", [item]).problems[0]


def test_chat_messages():
    asked = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Who?"}]}
    messages = [{"role": "system", "content": "Be brief."}, asked, {"role": "assistant", "content": "cat"}]
    assert rows("chat.json", [{"images": ["a.jpg"], "messages": messages}]) == [(0, "a.jpg", "Who?", "cat")]
    assert "one photo" in load("two.json", [{"images": ["a.jpg", "b.jpg"], "messages": messages}]).problems[0]


UPLOAD = "/data/upload/3/0a1b2c3d-a.png"
LABELLED = [("5-1", "a.png", "Colour?", "red", "pink", "rose"), ("5-2", "a.png", "Blue?", "no")]


def test_label_studio_json():
    def annotation(**texts):
        results = [{"from_name": name, "type": "textarea", "value": {"text": text}} for name, text in texts.items()]
        span = {"from_name": "aspect", "type": "labels", "value": {"text": "Colour", "labels": ["counting"]}}
        return {"result": [span, *results], "was_cancelled": False}

    touch("a.png")
    annotations = [annotation(answer1=["red"], answer2=["no"]), annotation(answer1=["pink", "rose"])]
    task = {
        "id": 5,
        "data": {"image": UPLOAD, "q1": "Colour?", "q2": "Blue?", "q3": ""},
        "annotations": [*annotations, annotation(answer1=["skipped"]) | {"was_cancelled": True}],
        "predictions": [annotation(answer1=["guessed"])],
    }
    assert rows("export.json", [task]) == LABELLED


def test_label_studio_csv():
    touch("a.png")
    lines = [
        "annotation_id,annotator,answer1,answer2,id,image,lead_time,q1,q2,was_cancelled",
        f"1,1,red,no,5,{UPLOAD},2.5,Colour?,Blue?,False",
        f'2,2,"{{""text"": [""pink"", ""rose""]}}",,5,{UPLOAD},2.5,Colour?,Blue?,False',
        f"3,3,skipped,,5,{UPLOAD},2.5,Colour?,Blue?,True",
    ]
    assert rows("export.csv", "\n".join(lines)) == LABELLED


def test_numbered_questions_keep_their_own_answers():
    write("t.csv", "image,q1,q2,answer1,answer2\na.png,Colour?,Blue?,red,no")
    assert rows("t.csv") == [(0, "a.png", "Colour?", "red"), (1, "a.png", "Blue?", "no")]
    assert rows("t.csv", column="question=q2") == [(0, "a.png", "Blue?", "no")]
    assert rows("t.csv", column=("question=q1", "answer=answer1")) == [(0, "a.png", "Colour?", "red")]
    assert rows("t.csv", column=("question=q2", "answer=answer2")) == [(0, "a.png", "Blue?", "no")]
    write("one.csv", "image,Question 1,answer1,answer2\na.png,Colour?,red,pink")
    for column in ((), "question=Question 1"):
        assert rows("one.csv", column=column) == [(0, "a.png", "Colour?", "red", "pink")]


@pytest.mark.parametrize(("year", "folder"), [(2017, "scene_img_abstract_v002_train2017"), (2015, "train2015")])
def test_abstract_scenes(year, folder):
    touch(photo := f"{folder}/abstract_v002_train2015_000000000087.png")
    annotation = {"question_id": 870, "answers": [{"answer": "no"}]}
    write(f"abstract_v002_train{year}_annotations.json", {"annotations": [annotation]})
    content = {"data_type": "abstract_v002", "questions": [{"image_id": 87, "question_id": 870, "question": "Up?"}]}
    path = write(f"OpenEnded_abstract_v002_train{year}_questions.json", content)
    assert rows(path) == rows(path, images=Path(folder)) == [(870, photo, "Up?", "no")]


def test_numbered_columns_lose_no_question_or_answer():
    start = (0, "a.png", "Colour?", "red")
    assert rows("t.csv", "image,question_text,answer,Q1,Q2\na.png,Colour?,red,good,bad") == [start]
    assert rows("t.csv", "image,q1,a1\na.png,Colour?,red") == [start]
    assert rows("t.csv", "image,q1,a1,a2\na.png,Colour?,red,pink") == [(*start, "pink")]
    for first, second in (("question1", "question2"), ("prompt", "q1")):
        with pytest.raises(UserError, match=f"--column question={first}"):
            load("t.csv", f"image,{first},{second},answer\na.png,Colour?,Shape?,red")
        assert rows("t.csv", column=f"question={first}") == [start]
