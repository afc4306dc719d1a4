"""Each epoch's figures, as a CSV file and as TensorBoard curves."""

from pathlib import Path

from vqa_tf.files import write_text
from vqa_tf.manifest import HISTORY
from vqa_tf.tensorflow_setup import tf

Figures = dict[str, float]


class History:
    """Follows a growing list of epochs. Those already in it were written before the run was stopped."""

    def __init__(self, epochs: list[Figures]) -> None:
        self._epochs, self._written = epochs, len(epochs)

    def write(self, folder: Path) -> None:
        if new := self._epochs[self._written :]:
            rows = (",".join(f"{value:.7g}" for value in row.values()) for row in self._epochs)
            write_text(folder / HISTORY, "\n".join([",".join(new[0]), *rows]) + "\n", overwrite=True)
            _add_to_curves(folder / "tensorboard", new)
            self._written = len(self._epochs)


def _add_to_curves(folder: Path, epochs: list[Figures]) -> None:
    try:
        writer = tf.summary.create_file_writer(str(folder))
        with writer.as_default():
            for figures in epochs:
                for name in figures.keys() - {"epoch", "step"}:
                    tf.summary.scalar(name, figures[name], step=int(figures["step"]))
        writer.close()
    except tf.errors.OpError as error:
        raise OSError("TensorBoard's curves could not be saved") from error
