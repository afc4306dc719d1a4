"""Each epoch's figures, as a CSV file and as TensorBoard curves."""

from pathlib import Path

from vqa_tf.files import write_text
from vqa_tf.tensorflow_setup import tf

HISTORY = "history.csv"

Figures = dict[str, float]


def record(folder: Path, history: list[Figures], first_new: int) -> None:
    lines = [",".join(history[0]), *(",".join(f"{value:.7g}" for value in row.values()) for row in history)]
    write_text(folder / HISTORY, "\n".join(lines) + "\n", overwrite=True)
    writer = tf.summary.create_file_writer(str(folder / "tensorboard"))
    with writer.as_default():
        for figures in history[first_new:]:
            for name in figures.keys() - {"epoch", "step"}:
                tf.summary.scalar(name, figures[name], step=int(figures["step"]))
    writer.close()
