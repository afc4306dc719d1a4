"""Commands of the novel-object protocol."""

from pathlib import Path
from typing import Annotated, Any

import typer

import vqa_tf
from vqa_tf.cli.options import Data, OutFolder, options_from
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.experiment import ExperimentSettings
from vqa_tf.settings.preparing import PairSettings, SplitSettings, VocabSettings
from vqa_tf.settings.pretraining import AttributeSettings, PretrainSettings

app = typer.Typer()

OutFile = Annotated[Path, typer.Option("--out", help="File to write.")]


@app.command()
@options_from(SplitSettings)
def split(data: Annotated[list[Path], typer.Argument(metavar="DATA...")], out: OutFolder, **settings: Any) -> None:
    """Split questions so that some objects occur only in the test file."""
    print(vqa_tf.split(data, out, **settings))


@app.command()
@options_from(VocabSettings)
def vocab(data: Data, out: OutFile, **settings: Any) -> None:
    """Write a word list for pretrain-ae and train."""
    print(f"{len(vqa_tf.make_vocabulary(data, out, **settings)):,} words in {out}")


@app.command()
@options_from(PairSettings)
def pair(
    classes: Annotated[Path, typer.Option(help="Folders of photos, named by word or ImageNet id.")],
    out: OutFile,
    **settings: Any,
) -> None:
    """Pair labelled photos with sentences that name their class."""
    vqa_tf.make_pairs(classes, out, **settings)
    print(out)


@app.command()
@options_from(PretrainSettings)
def pretrain_ae(**settings: Any) -> None:
    """Pre-train a question encoder on outside text. Run it again to resume."""
    print(vqa_tf.pretrain_ae(**settings))


@app.command()
@options_from(AttributeSettings)
def train_attributes(captions: Annotated[list[Path], typer.Argument(metavar="CAPTIONS...")], **settings: Any) -> None:
    """Learn photo features that are words, from captions or labels."""
    print(vqa_tf.train_attributes(captions, **settings))


@app.command()
@options_from(DataSettings)
def fuse(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...")],
    out: OutFolder,
    val: Annotated[Path | None, typer.Option(help="Questions to calibrate the scores on.")] = None,
    **settings: Any,
) -> None:
    """Make one model of several, by the mean of their logits."""
    print(vqa_tf.fuse(models, out, val=val, **settings))


@app.command()
@options_from(ExperimentSettings)
def experiment(grid: Annotated[str, typer.Argument(metavar="RECIPE")], **settings: Any) -> None:
    """Run a recipe's rows over several seeds, and write their table."""
    print(vqa_tf.run_experiment(grid, **settings))
