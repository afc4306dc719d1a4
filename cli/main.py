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
    ReviewSettings,
    ServeSettings,
    VerifySettings,
)
from vqa_tf.settings.data import DataSettings, FeatureSettings, PairSettings, SplitSettings, VocabSettings
from vqa_tf.settings.toml_files import SETTINGS_FILE
from vqa_tf.settings.training import AttributeSettings, ExperimentSettings, PretrainSettings, TrainSettings

_CTRL_C = 130  # typer's exit status after Ctrl+C

OutFile = Annotated[Path, typer.Option("--out", help="File to write.")]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _read_settings_file(context: typer.Context) -> None:
    """Train, evaluate and deploy small models that answer questions about photos."""
    group: Any = context.command
    context.default_map = option_defaults(group.commands)


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Folder for the demo's data, model and exports.")] = Path("vqa-demo"),
) -> None:
    """Train and try a model on pictures of shapes."""
    from vqa_tf.cli.demo import run_demo

    run_demo(out)


@app.command()
@options_from(AskSettings)
def ask(
    photo: Annotated[str, typer.Argument(metavar="PHOTO_OR_FOLDER...")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="QUESTION...")] = None,
    questions: Annotated[
        Path | None, typer.Option("--questions", help="File with a question on each line, or a `question` column.")
    ] = None,
    model: ModelOption = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Answer questions about photos or folders of photos."""
    from vqa_tf.cli.ask import run_ask

    run_ask([photo, *(arguments or [])], questions, model, AskSettings.of(options), as_json=json)


@app.command()
@options_from(ReviewSettings)
def review(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv, .xlsx or .jsonl table of answers.")],
    **options: Any,
) -> None:
    """Check and correct answers on a web page.

    The least sure come first, and each decision is saved in FILE.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the file gets the last decisions
    vqa_tf.review(file, **options)


@app.command()
@options_from(TrainSettings)
def train(data: Data, **options: Any) -> None:
    """Train a model and print its folder.

    Run the same command again to resume. The defaults shown are Architecture 1's.
    """
    print(vqa_tf.train(data, **options))


@app.command()
def teach(
    model: Annotated[Path, typer.Argument(metavar="MODEL")],
    out: OutFolder,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORD]...", help="Words, phrases, or files that list them.")
    ] = None,
    photos: Annotated[
        Path | None, typer.Option(help="Folder with a subfolder of photos for each thing, or with one WORD's photos.")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(help="A thing to forget. Repeat for each thing.")] = None,
    plurals: Annotated[bool, typer.Option(help="Also teach each word's plural.")] = True,
) -> None:
    """Teach a grounded model things by name or from photos.

    It needs no rows and no training.
    """
    print(vqa_tf.teach(model, words or (), out, photos=photos, remove=remove or (), plurals=plurals))


@app.command()
@options_from(PredictSettings)
def predict(data: Data, model: ModelOption = None, **options: Any) -> None:
    """Answer every question in a file.

    The answers are in the official VQA results format, or in a table if --out ends in .csv, .xlsx or .jsonl.
    """
    results = vqa_tf.predict(data, model, **options)
    if not options["out"]:
        print_json(results)


@app.command()
@options_from(EvaluateSettings)
def evaluate(data: Data, model: ModelOption = None, json: Json = False, **options: Any) -> None:
    """Measure the accuracy of a model or a results file."""
    summary = vqa_tf.evaluate(data, model, **options)
    if json:
        print_json(summary)
    else:
        print(summary_text(summary))


@app.command()
def init(data: Annotated[Path | None, typer.Argument(metavar="[DATA]")] = None) -> None:
    """Write a commented settings file, vqa-tf.toml."""
    from vqa_tf.core.files import exists
    from vqa_tf.core.outputs import write_text

    if data and not exists(data):
        raise vqa_tf.UserError(f"{data} does not exist; give your file of questions or your folder.")
    write_text(SETTINGS_FILE, commented_settings(data))
    print(SETTINGS_FILE)


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="vqa-v1, vqa-v2, coco-captions, glove, word2vec or nltk.")],
    out: Annotated[Path | None, typer.Option(help="Folder to write. By default ./data, or the cache for nltk.")] = None,
) -> None:
    """Download and unpack public data.

    Run the same command again to resume.
    """
    print(vqa_tf.download(name, out))


@app.command()
def trust(name: Annotated[str, typer.Argument(help="A TF Hub handle or folder, or a file of vectors.")]) -> None:
    """Allow models to use a TF Hub module or vector file.

    A model from someone else needs this before it can load one.
    """
    print(vqa_tf.trust(name))


@app.command()
@options_from(DataSettings)
def check(
    data: Data,
    features: Annotated[str | None, typer.Option(help="A file of vectors to check in place of the photos.")] = None,
    **options: Any,
) -> None:
    """Check a file of questions and its photos.

    It lists the bad rows and photos, and summarises the rest.
    """
    report = vqa_tf.check(data, features=features, **options)
    print(report)
    if report.problems:
        raise vqa_tf.UserError(f"Problems in {data}: {len(report.problems):,}.")


@app.command()
@options_from(FeatureSettings)
def features(data: Data, **options: Any) -> None:
    """Compute and store photo features before training.

    Run the same command again to resume.
    """
    print(*vqa_tf.store_features(data, **options), sep="\n")


@app.command()
@options_from(SplitSettings)
def split(data: Annotated[list[Path], typer.Argument(metavar="DATA...")], out: OutFolder, **options: Any) -> None:
    """Split questions into train, val and test files.

    By default, some objects occur only in the test file.
    """
    print(vqa_tf.split(data, out, **options))


@app.command()
@options_from(VocabSettings)
def vocab(data: Data, out: OutFile, **options: Any) -> None:
    """Write a word list for pretrain-ae and train."""
    print(f"{len(vqa_tf.make_vocabulary(data, out, **options)):,} words in {out}")


@app.command()
@options_from(PairSettings)
def pair(
    classes: Annotated[Path, typer.Option(help="Folders of photos, named by word or ImageNet id.")],
    out: OutFile,
    **options: Any,
) -> None:
    """Pair labelled photos with sentences.

    Each sentence names the photo's class. The result is for pretrain-ae --pairs.
    """
    vqa_tf.make_pairs(classes, out, **options)
    print(out)


@app.command()
@options_from(PretrainSettings)
def pretrain_ae(**options: Any) -> None:
    """Pre-train a question encoder as an autoencoder.

    It learns from a text corpus. Run the same command again to resume.
    """
    print(vqa_tf.pretrain_ae(**options))


@app.command()
@options_from(AttributeSettings)
def train_attributes(captions: Annotated[list[Path], typer.Argument(metavar="CAPTIONS...")], **options: Any) -> None:
    """Train photo features that predict words.

    They are learnt from captions or labels. Give the resulting folder to train --features.
    """
    print(vqa_tf.train_attributes(captions, **options))


@app.command()
@options_from(DataSettings)
def fuse(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...")],
    out: OutFolder,
    val: Annotated[Path | None, typer.Option(help="Questions to calibrate the scores on.")] = None,
    **options: Any,
) -> None:
    """Combine models by averaging their logits."""
    print(vqa_tf.fuse(models, out, val=val, **options))


@app.command()
@options_from(ExperimentSettings)
def experiment(grid: Annotated[str, typer.Argument(metavar="RECIPE")], **options: Any) -> None:
    """Run a recipe's experiments and tabulate the scores."""
    print(vqa_tf.run_experiment(grid, **options))


@app.command()
@options_from(ExportSettings)
def export(
    format: Annotated[
        str, typer.Option(metavar="savedmodel|tflite|web", help="For TF Serving, a phone's app, or any browser.")
    ],
    out: OutFolder,
    model: Annotated[Path | None, typer.Argument(metavar="MODEL", help="By default, the newest run.")] = None,
    **options: Any,
) -> None:
    """Export a model for TF Serving, TFLite or the web.

    The export is kept only if its answers match the model's.
    """
    print(vqa_tf.export(model, format=format, out=out, **options))


@app.command()
@options_from(VerifySettings)
def verify(
    export: Annotated[Path, typer.Argument(metavar="EXPORT")],
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Questions to compare on. By default, generated ones.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Check that an export answers like its source model."""
    result = vqa_tf.verify(export, data, **options)
    if json:
        print_json(dataclasses.asdict(result))
    else:
        print(result)
    if not result.passed:
        raise vqa_tf.UserError(f"{export} does not answer as its source model does; export it again.")


@app.command()
@options_from(ServeSettings)
def serve(model: ModelOption = None, **options: Any) -> None:
    """Serve a model with a web page and a REST API.

    The API is TF Serving's. --min-score applies only to the page.
    """
    from vqa_tf.cli.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that requests under way are finished
    serving.serve(model, **options)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def main() -> None:
    """Run the command line, and report expected errors as one sentence without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # print the result even if the terminal cannot encode it
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:  # a full disk, a read-only folder
        place = f" at {error.filename}" if error.filename else ""
        sys.exit(f"{error.strerror or error}{place}; fix that and run the command again.")
    except MemoryError:
        sys.exit("There is not enough memory; free some, or use less data or smaller sizes, and run the command again.")
    except SystemExit as stop:
        if stop.code == _CTRL_C:
            print("\nStopped; run the same command again to go on.", file=sys.stderr)
        raise
