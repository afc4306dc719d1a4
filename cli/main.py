"""The `vqa-tf` command: its subcommands, its settings file, and how errors reach the user."""

import io
import sys
from typing import Any

import typer

from vqa_tf.cli import data_commands, export_commands, model_commands, novel_commands, serve_command
from vqa_tf.cli.settings_file import option_defaults
from vqa_tf.errors import UserError

_CTRL_C = 130  # the status that typer gives it

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(model_commands.app)
app.add_typer(data_commands.app)
app.add_typer(novel_commands.app)
app.add_typer(export_commands.app)
app.add_typer(serve_command.app)


@app.callback()
def _read_settings_file(context: typer.Context) -> None:
    """Train a small model that answers questions about photos, and ship it."""
    group: Any = context.command
    context.default_map = option_defaults(group.commands)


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
