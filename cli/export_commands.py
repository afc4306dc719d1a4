"""Commands that make and check deployables."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import vqa_tf
from vqa_tf.cli.options import Json, OutFolder, options_from
from vqa_tf.cli.output import print_json
from vqa_tf.settings.exporting import ExportSettings, VerifySettings

app = typer.Typer()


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
