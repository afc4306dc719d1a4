"""Commands that fetch, check and prepare data."""

from pathlib import Path
from typing import Annotated, Any

import typer

import vqa_tf
from vqa_tf.cli.options import Data, options_from
from vqa_tf.cli.settings_file import commented_settings
from vqa_tf.settings.data import DataSettings, FeatureSettings
from vqa_tf.settings.toml_files import SETTINGS_FILE

app = typer.Typer()


@app.command()
def init(data: Annotated[Path | None, typer.Argument(metavar="[DATA]")] = None) -> None:
    """Write a commented vqa-tf.toml in this folder."""
    from vqa_tf.files import is_file, write_text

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
