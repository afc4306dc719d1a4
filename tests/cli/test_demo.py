from pathlib import Path

import easy_vqa

import vqa_tf
from vqa_tf.cli import demo


def test_the_demo_learns_and_leaves_a_folder_to_go_on_in(monkeypatch, capsys):
    for split in ("train", "test"):
        columns = getattr(easy_vqa, f"get_{split}_questions")()
        monkeypatch.setattr(easy_vqa, f"get_{split}_questions", lambda all=columns: [column[:400] for column in all])
    monkeypatch.setattr(demo, "_FEATURES", "thumbnail")
    exported = []
    monkeypatch.setattr(vqa_tf, "export", lambda model, **settings: exported.append(settings["format"]))
    demo.run_demo(Path("demo"))
    assert "What color is the shape?" in capsys.readouterr().out and exported == ["savedmodel", "tflite"]
    monkeypatch.chdir("demo")
    assert vqa_tf.evaluate("test.csv")["overall"] > 50
