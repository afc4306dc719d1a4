"""The pictures of shapes in Victor Zhou's easy-vqa package, laid out as a user's own data would be."""

import csv
import io
import shutil
from pathlib import Path

import easy_vqa

from vqa_tf.files import atomic, write_text


def write_easy_vqa(folder: Path) -> None:
    """Writes train.csv, test.csv, their pictures, and corpus.txt with the training questions as text."""
    splits = {
        "train": (easy_vqa.get_train_questions(), easy_vqa.get_train_image_paths()),
        "test": (easy_vqa.get_test_questions(), easy_vqa.get_test_image_paths()),
    }
    for split, (columns, pictures) in splits.items():
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(("image", "question", "answer"))
        for question, answer, picture in zip(*columns, strict=True):
            writer.writerow((f"{split}/{Path(pictures[picture]).name}", question, answer))
        write_text(folder / f"{split}.csv", table.getvalue())
        if not (folder / split).exists():
            with atomic(folder / split) as scratch:
                shutil.copytree(Path(pictures[0]).parent, scratch)
    write_text(folder / "corpus.txt", "\n".join(splits["train"][0][0][:10_000]) + "\n")
