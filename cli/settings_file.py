"""`vqa-tf.toml`: values for any option of any command, which flags override."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.settings.fields import did_you_mean
from vqa_tf.settings.model import FREE_SETTINGS, ModelSettings
from vqa_tf.settings.toml_files import SETTINGS_FILE, read_toml, setting_name
from vqa_tf.settings.training import TrainSettings

_RIVALS = {
    "steps": ["epochs"],
    "results": ["model"],
    "model": ["results"],
    "random": ["novel_words"],
    "init": [name for name in ModelSettings.names() if name not in FREE_SETTINGS],
}


def option_defaults(commands: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By command. A top-level value goes to every command that has the option; a table, to its own."""
    if not SETTINGS_FILE.exists():
        return {}
    content = read_toml(SETTINGS_FILE)
    options = {name: {option.name: option for option in command.params} for name, command in commands.items()}
    known = {*map(setting_name, commands), *(name for names in options.values() for name in names)}
    for name in content.keys() - known:
        raise UserError(f"{SETTINGS_FILE} has no use for {name!r}{did_you_mean(name, known)}")
    defaults = {}
    for command, own in options.items():
        table = content.get(setting_name(command))
        table = table if isinstance(table, dict) else {}
        for name in table.keys() - own.keys():
            raise UserError(f"{SETTINGS_FILE}: {command} has no setting {name!r}{did_you_mean(name, own)}")
        shared = {name: value for name, value in content.items() if name in own and not isinstance(value, dict)}
        defaults[command] = {name: _as_typed(value, own[name]) for name, value in (shared | table).items()}
    return defaults


def _as_typed(value: Any, option: Any) -> Any:
    """As text, so that it is checked as a flag is: 2.5 epochs must not pass for 2."""
    if option.multiple or option.nargs == -1:
        return [str(item) for item in (value if isinstance(value, list) else [value])]
    return str(value)


def overruled(context: Any, values: Mapping[str, Any]) -> set[str]:
    """Values from the file that give way to a flag of another name."""
    sources = {name: context.get_parameter_source(name).name for name in values}
    typed = {name for name, source in sources.items() if source == "COMMANDLINE"}
    rivals = {rival for name in typed for rival in _RIVALS.get(name, ())}
    if "arch" in typed and (architecture := ARCHITECTURES.get(values["arch"])) and architecture.is_grounded:
        rivals.add("features")
    return {name for name in rivals if sources.get(name) == "DEFAULT_MAP"}


def commented_settings(data: Path | None) -> str:
    named = f"data = {json.dumps(data.as_posix(), ensure_ascii=False)}" if data else '# data = "questions.csv"'
    lines = [
        "# Settings for vqa-tf commands run in this folder. Flags override them.",
        "# A value above the first table goes to every command that has it; one under [train], only to train.",
        "# The values shown are Architecture 1's defaults. Remove a # to change one.",
        "",
        *(line for command in ("check", "split") for line in (f"[{command}]", named, "")),
        "[train]",
        "# The file of photos, questions and answers.",
        named,
    ]
    for field in dataclasses.fields(TrainSettings):
        choices = f" One of {', '.join(field.metadata['choices'])}." if field.metadata["choices"] else ""
        value = "..." if field.default is None else json.dumps(field.default, default=str)
        lines += ["", f"# {field.metadata['help']}{choices}", f"# {field.name} = {value}"]
    return "\n".join(lines) + "\n"
