"""Command-line options made from settings classes, so that each default and help text is written once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vqa_tf.cli.settings_file import overruled
from vqa_tf.settings.fields import Settings, flag, value_type

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A file of photos and questions.")]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", help="Model folder or export. By default the newest run in ./runs, else the ready model."),
]
OutFolder = Annotated[Path, typer.Option("--out", help="Folder to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def options_from(settings: type[Settings]) -> Callable[[Callable], Callable]:
    """Give a command that takes `**settings` an option for each. One that the user leaves out is None."""

    def decorate(command: Callable) -> Callable:
        *own, _ = inspect.signature(command).parameters.values()
        context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
        parameters = [*own, context, *map(_parameter, dataclasses.fields(settings))]

        @functools.wraps(command)
        def run(context: typer.Context, **values: Any) -> None:
            command(**values | dict.fromkeys(overruled(context, values)))

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(field: dataclasses.Field) -> inspect.Parameter:
    kind, several = value_type(field.type)
    name = flag(field.name)
    option = typer.Option(
        f"{name}/--no-{name[2:]}" if kind is bool else name,
        help=field.metadata["help"] + (f"  [default: {field.default}]" if field.default else ""),
        metavar="|".join(field.metadata["choices"]) or (None if kind is bool else f"<{kind.__name__.lower()}>"),
        show_default=False,
    )
    annotation: Any = (list[kind] if several else kind) | None  # type: ignore[valid-type]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation, option]
    )
