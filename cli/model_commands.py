"""Commands that train, question and score models."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import vqa_tf
from vqa_tf.cli.options import Data, Json, ModelOption, OutFolder, options_from
from vqa_tf.cli.output import print_json
from vqa_tf.evaluation.summary_text import summary_text
from vqa_tf.settings.answering import AskSettings, EvaluateSettings, PredictSettings
from vqa_tf.settings.training import TrainSettings

app = typer.Typer()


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
