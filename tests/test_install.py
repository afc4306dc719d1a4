"""The files that install the project: the Makefile's choice of Python, and the lists of versions."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def script(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


def make_venv(*arguments):
    """Runs make with no programs on the path but those in ./bin."""
    command = [shutil.which("make"), ".venv/pyvenv.cfg", *arguments]
    return subprocess.run(command, env={"PATH": Path("bin").resolve()}, capture_output=True, text=True)


@pytest.fixture
def checkout():
    """The working folder has a .venv of Python 3.11, on a machine whose python3 is too new."""
    for name in ("Makefile", ".python-version"):
        (ROOT / name).copy(name)
    script("bin/python3", "echo Python 3.99.0")
    for program in ("cat", "rm"):
        Path("bin", program).symlink_to(shutil.which(program))
    script(".venv/bin/python", "echo 'pip 23.2.1 from here (python 3.11)'")
    for name in ("pyvenv.cfg", "installed"):
        Path(".venv", name).touch()


@pytest.mark.parametrize(
    ("python", "arguments"), [(f"bin/python{PYTHON_VERSION}", []), ("my tools/python", ["PYTHON=my tools/python"])]
)
def test_a_venv_of_another_python_is_replaced_once(python, arguments, checkout):
    script(python, f'exec "{sys.executable}" "$@"')
    assert make_venv(*arguments).returncode == 0
    assert subprocess.check_output([".venv/bin/python", "--version"], text=True).startswith(f"Python {PYTHON_VERSION}.")
    assert not Path(".venv/installed").exists()
    Path(".venv/installed").touch()
    assert make_venv(*arguments).returncode == 0 and Path(".venv/installed").exists()


def test_a_venv_whose_python_was_upgraded_under_it_is_replaced(checkout):
    script(f"bin/python{PYTHON_VERSION}", f'exec "{sys.executable}" "$@"')
    script(".venv/bin/python", f'exec "{sys.executable}" -S "$@"')  # the right version, but it finds no packages
    assert make_venv().returncode == 0 and not Path(".venv/installed").exists()


def test_without_the_right_python_make_says_how_to_get_it_and_keeps_the_old_venv(checkout):
    result = make_venv()
    assert result.returncode != 0 and f"needs Python {PYTHON_VERSION}; get it" in result.stderr
    assert Path(".venv/installed").exists()


def test_the_constraints_hold_a_bare_version_of_each_requirement():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
    tested = {canonicalize_name(name): version for name, version in pins}
    extras = project["optional-dependencies"]
    for requirement in map(Requirement, [*project["dependencies"], *extras["dev"], *extras["hub"]]):
        if requirement.name != project["name"]:
            assert tested[canonicalize_name(requirement.name)] in requirement.specifier, requirement
