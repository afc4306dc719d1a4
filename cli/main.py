"""The `vqa-tf` command: its subcommands, its settings file, and how errors reach the user."""

import dataclasses
import io
import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import vqa_tf
from vqa_tf.cli.options import Data, Json, ModelOption, OutFolder, commented_settings, option_defaults, options_from
from vqa_tf.core.errors import UserError
from vqa_tf.evaluation.summary_text import summary_text
from vqa_tf.settings.answering import (
    AskSettings,
    EvaluateSettings,
    ExportSettings,
    PredictSettings,
    ServeSettings,
    VerifySettings,
)
from vqa_tf.settings.data import DataSettings, FeatureSettings, PairSettings, SplitSettings, VocabSettings
from vqa_tf.settings.toml_files import SETTINGS_FILE
from vqa_tf.settings.training import AttributeSettings, ExperimentSettings, PretrainSettings, TrainSettings

_CTRL_C = 130  # the status that typer gives it

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _read_settings_file(context: typer.Context) -> None:
    """Train a small model that answers questions about photos, and ship it."""
    group: Any = context.command
    context.default_map = option_defaults(group.commands)


@app.command()
def demo(out: Annotated[Path, typer.Option(help="Folder for its data and model.")] = Path("vqa-demo")) -> None:
    """Train on pictures of shapes, evaluate, and answer a few questions."""
    from vqa_tf.cli.demo import run_demo

    run_demo(out)


@app.command()
@options_from(AskSettings)
def ask(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO")],
    questions: Annotated[list[str], typer.Argument(metavar="QUESTION...")],
    model: ModelOption = None,
    json: Json = False,
    **settings: Any,
) -> None:
    """Answer questions about a photo."""
    replies = vqa_tf.ask(photo, questions, model, **settings)
    if json:
        print_json([dataclasses.asdict(reply) for reply in replies])
    else:
        print(*replies, sep="\n\n")


@app.command()
@options_from(TrainSettings)
def train(data: Data, **settings: Any) -> None:
    """Train a model, and print its folder. Run it again to resume.

    The defaults shown are Architecture 1's.
    """
    print(vqa_tf.train(data, **settings))


@app.command()
def teach(
    model: Annotated[Path, typer.Argument(metavar="MODEL")],
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="Words, phrases, or files that list them.")],
    out: OutFolder,
    plurals: Annotated[bool, typer.Option(help="Teach each one's plural too.")] = True,
) -> None:
    """Add objects to a grounded model, with no photos and no training."""
    print(vqa_tf.teach(model, words, out, plurals=plurals))


@app.command()
@options_from(PredictSettings)
def predict(data: Data, model: ModelOption = None, **settings: Any) -> None:
    """Answer every question of a file, in the official results format."""
    results = vqa_tf.predict(data, model, **settings)
    if not settings["out"]:
        print_json(results)


@app.command()
@options_from(EvaluateSettings)
def evaluate(data: Data, model: ModelOption = None, json: Json = False, **settings: Any) -> None:
    """Score a model or a results file."""
    summary = vqa_tf.evaluate(data, model, **settings)
    if json:
        print_json(summary)
    else:
        print(summary_text(summary))


@app.command()
def init(data: Annotated[Path | None, typer.Argument(metavar="[DATA]")] = None) -> None:
    """Write a commented vqa-tf.toml in this folder."""
    from vqa_tf.core.files import is_file
    from vqa_tf.core.outputs import write_text

    if data and not is_file(data):
        raise vqa_tf.UserError(f"{data} does not exist; give your file of questions.")
    write_text(SETTINGS_FILE, commented_settings(data))
    print(SETTINGS_FILE)


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="vqa-v1, vqa-v2, coco-captions, glove, word2vec or nltk.")],
    out: Annotated[Path | None, typer.Option(help="By default ./data; for nltk, the cache.")] = None,
) -> None:
    """Fetch, verify and unpack public data. Run it again to resume."""
    print(vqa_tf.download(name, out))


@app.command()
def trust(name: Annotated[str, typer.Argument(help="A TF Hub handle or folder, or a file of vectors.")]) -> None:
    """Let a model from elsewhere use a TF Hub module or a file of vectors."""
    print(vqa_tf.trust(name))


@app.command()
@options_from(DataSettings)
def check(
    data: Data,
    features: Annotated[str | None, typer.Option(help="A file of vectors to check in place of the photos.")] = None,
    **settings: Any,
) -> None:
    """Name every bad row and photo, and sum up the rest."""
    report = vqa_tf.check(data, features=features, **settings)
    print(report)
    if report.problems:
        raise vqa_tf.UserError(f"Problems in {data}: {len(report.problems):,}.")


@app.command()
@options_from(FeatureSettings)
def features(data: Data, **settings: Any) -> None:
    """Store the features of a file's photos ahead of training. Run it again to resume."""
    print(*vqa_tf.store_features(data, **settings), sep="\n")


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


@app.command()
@options_from(ExportSettings)
def export(
    format: Annotated[str, typer.Option(metavar="savedmodel|tflite", help="For TF Serving, or for a phone.")],
    out: OutFolder,
    model: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="By default, the newest run.")] = None,
    **settings: Any,
) -> None:
    """Make a deployable, and keep it only if it answers as the model does."""
    print(vqa_tf.export(model, format=format, out=out, **settings))


@app.command()
@options_from(VerifySettings)
def verify(
    export: Annotated[Path, typer.Argument(metavar="EXPORT")],
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="By default, generated cases.")] = None,
    json: Json = False,
    **settings: Any,
) -> None:
    """Compare an export with its source model."""
    result = vqa_tf.verify(export, data, **settings)
    if json:
        print_json(dataclasses.asdict(result))
    else:
        print(result)
    if not result.passed:
        raise vqa_tf.UserError(f"{export} does not answer as its source model does; export it again.")


@app.command()
@options_from(ServeSettings)
def serve(model: ModelOption = None, **settings: Any) -> None:
    """Answer on a web page and over TF Serving's REST protocol.

    --min-score applies to the page only.
    """
    from vqa_tf.cli.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that requests under way are finished
    serving.serve(model, **settings)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a letter must not lose the result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:  # a full disk, a read-only folder
        place = f" at {error.filename}" if error.filename else ""
        sys.exit(f"{error.strerror or error}{place}; put that right and run the command again.")
    except MemoryError:
        sys.exit("There is not enough memory; free some, or use less data or smaller sizes, and run the command again.")
    except SystemExit as stop:
        if stop.code == _CTRL_C:
            print("\nStopped; run the same command again to go on.", file=sys.stderr)
        raise
