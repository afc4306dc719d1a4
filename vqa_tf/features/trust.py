"""Which outside features the user has named. A model's manifest may lead to those, and to no others."""

import shlex
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.files import cache_folder, exists, write_text
from vqa_tf.hashing import digest


def trust(name: str | Path) -> str:
    """Let models use this TF Hub handle or folder, or this file of vectors. Returns the name as it is noted."""
    name = str(name)
    if "://" not in name:
        if not exists(path := Path(name).expanduser()):
            raise UserError(f"{name} does not exist; give a TF Hub handle or folder, or a file of vectors.")
        name = str(path.resolve())
    write_text(_note(name), name + "\n", overwrite=True)
    return name


def trusted(name: str, model: Path, *, is_program: bool) -> str:
    """`name`, as the manifest of `model` gives it, if the user has named it too."""
    if not name.isprintable():
        raise UserError(f"{model} is damaged (it names the features {name!r}); restore it from a copy.")
    if _note(name).is_file():
        return name
    command = f"`vqa-tf trust {shlex.quote(name)}`"
    if is_program:
        raise UserError(f"{model} would run the TF Hub program {name}; if you trust that, run {command} once.")
    raise UserError(
        f"{model} would read photo vectors from {name}; name your file with --precomputed, or run {command} once."
    )


def _note(name: str) -> Path:
    return cache_folder() / "trusted" / digest(name)
