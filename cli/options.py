"""Building command-line options from the settings classes, and reading and writing `vqa-tf.toml`."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from vqa_tf.core.errors import UserError
from vqa_tf.models import get_architecture
from vqa_tf.settings.base import Settings, did_you_mean, flag, value_type
from vqa_tf.settings.toml_files import SETTINGS_FILE, read_toml, setting_name
from vqa_tf.settings.training import ARCHITECTURE_NAMES, WEIGHT_INDEPENDENT_SETTINGS, ModelSettings, TrainSettings

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A file of photos and questions, or a folder with a subfolder for each answer."
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="ready, blip, a model folder, an export, or the URL of a server with OpenAI's chat protocol. "
        "By default, the newest run in ./runs, or else ready.",
    ),
]
OutFolder = Annotated[Path, typer.Option("--out", help="Folder to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# A flag on the command line cancels these values from the settings file.
_OVERRIDES = {
    "steps": ["epochs"],
    "results": ["model"],
    "model": ["results"],
    "random": ["novel_words"],
    "init": [name for name in ModelSettings.model_fields if name not in WEIGHT_INDEPENDENT_SETTINGS],
}


def options_from(settings_class: type[Settings]) -> Callable[[Callable], Callable]:
    """Return a decorator that gives a command an option for each setting. An option that is left out is None."""

    def decorate(command: Callable) -> Callable:
        *declared, _ = inspect.signature(command).parameters.values()
        context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
        parameters = [*declared, context, *(_parameter(*field) for field in settings_class.model_fields.items())]

        @functools.wraps(command)
        def run(context: typer.Context, **values: Any) -> None:
            command(**values | dict.fromkeys(_overridden(context, values)))

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kind, is_list, choices = value_type(field.annotation)
    option = typer.Option(
        f"{flag(name)}/--no-{flag(name)[2:]}" if kind is bool else flag(name),
        help=f"{field.description}  [default: {field.default}]" if field.default else field.description,
        metavar="|".join(choices) or (None if kind is bool else f"<{kind.__name__.lower()}>"),
        show_default=False,
    )
    annotation: Any = (list[kind] if is_list else kind) | None  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation, option]
    )


def option_defaults(commands: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each command's defaults from the settings file.

    A top-level value goes to every command that has the option. A table goes only to the command that it names.
    """
    if not SETTINGS_FILE.exists():
        return {}
    content = read_toml(SETTINGS_FILE)
    options = {name: {option.name: option for option in command.params} for name, command in commands.items()}
    known = {*map(setting_name, commands), *(name for names in options.values() for name in names)}
    for name in content.keys() - known:
        raise UserError(f"{SETTINGS_FILE} has no use for {name!r}{did_you_mean(name, known)}")
    defaults = {}
    for command, accepted in options.items():
        table = content.get(setting_name(command))
        table = table if isinstance(table, dict) else {}
        for name in table.keys() - accepted.keys():
            raise UserError(f"{SETTINGS_FILE}: {command} has no setting {name!r}{did_you_mean(name, accepted)}")
        shared = {name: value for name, value in content.items() if name in accepted and not isinstance(value, dict)}
        if command == "ask":  # a shared `out` names a folder for other commands, and `ask` must still print
            shared.pop("out", None)
        defaults[command] = {name: _as_text(value, accepted[name]) for name, value in (shared | table).items()}
    return defaults


def _as_text(value: Any, option: Any) -> Any:
    """Convert a value to text, so that it is checked as a flag is: 2.5 epochs must not pass for 2."""
    if option.multiple or option.nargs == -1:
        return [str(item) for item in (value if isinstance(value, list) else [value])]
    return str(value)


def _overridden(context: Any, values: Mapping[str, Any]) -> set[str]:
    """Return the names of the settings file's values that a flag of another name cancels."""
    sources = {name: context.get_parameter_source(name).name for name in values}
    on_command_line = {name for name, source in sources.items() if source == "COMMANDLINE"}
    overridden = {other for name in on_command_line for other in _OVERRIDES.get(name, ())}
    if (
        "arch" in on_command_line
        and values["arch"] in ARCHITECTURE_NAMES
        and get_architecture(values["arch"]).is_grounded
    ):
        overridden.add("features")
    return {name for name in overridden if sources.get(name) == "DEFAULT_MAP"}


def commented_settings(data: Path | None) -> str:
    """Return the text that `init` writes, which lists every training setting as a comment."""
    data_line = f"data = {json.dumps(data.as_posix(), ensure_ascii=False)}" if data else '# data = "questions.csv"'
    lines = [
        "# Settings for vqa-tf commands run in this folder. Flags override them.",
        "# A value above the first table goes to every command that has it; one under [train], only to train.",
        "# The values shown are Architecture 1's defaults. Remove a # to change one.",
        "",
        *(line for command in ("check", "split") for line in (f"[{command}]", data_line, "")),
        "[train]",
        "# The file of photos, questions and answers.",
        data_line,
    ]
    for name, field in TrainSettings.model_fields.items():
        choices = value_type(field.annotation).choices
        one_of = f" One of {', '.join(choices)}." if choices else ""
        value = "..." if field.default is None else json.dumps(field.default, default=str)
        lines += ["", f"# {field.description}{one_of}", f"# {name} = {value}"]
    return "\n".join(lines) + "\n"
