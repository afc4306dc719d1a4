"""Fetching the pinned release of LiteRT.js with the npm client, and picking the files that a site needs."""

import base64
import hashlib
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import cache_folder
from vqa_tf.core.outputs import atomic

VERSION = "2.5.3"
FOLDER = f"litert-{VERSION}"
BUILDS = ("litert_wasm_internal", "litert_wasm_compat_internal")  # for browsers with relaxed SIMD, and without
_INTEGRITY = {  # from `npm view PACKAGE dist.integrity`
    "core": "sha512-PlGmbMOq9WitX7FO0jhbdJw9GthatsyuCQXjTt/wJZo0FLaw48q4tz8IwqgqCIkviYGr9OFDL1kCnN4nzWoyJQ==",
    "wasm-utils": "sha512-4fJiw6tBQnIs+0jH/OQ16nYOiSl8/+zZnn5h2ul8aTKHi05sVqZW580Tmk78pC2kT39A9OYBVdFawteZ/sI1kQ==",
}
_NODE = 26
_NOTICE = f"""This site includes LiteRT.js {VERSION}: the npm packages @litertjs/core and @litertjs/wasm-utils.
They are by Google, under the Apache License 2.0 (https://www.apache.org/licenses/LICENSE-2.0).
core.js imports wasm-utils.js by its path, and neither names its source map. The .wasm files are split, in ../parts.
"""


def runtime_files() -> dict[str, bytes]:
    """Return LiteRT.js's scripts, its WebAssembly and a notice of its licence, by file name."""
    wanted = {"core.js": "dist/index.js"} | {
        name: f"wasm/{name}" for build in BUILDS for name in (f"{build}.js", f"{build}.wasm")
    }
    files = _unpacked("core", wanted) | _unpacked("wasm-utils", {"wasm-utils.js": "dist/index.js"})
    # A worker has no import map.
    files["core.js"] = files["core.js"].replace(b'from "@litertjs/wasm-utils"', b'from "./wasm-utils.js"')
    for name in ("core.js", "wasm-utils.js"):
        files[name] = files[name].partition(b"//# sourceMappingURL=")[0]
    return files | {"NOTICE.txt": _NOTICE.encode()}


def _unpacked(package: str, paths: dict[str, str]) -> dict[str, bytes]:
    files = {}
    with tarfile.open(_archive(package)) as archive:
        for name, path in paths.items():
            member = archive.extractfile(f"package/{path}")
            assert member
            files[name] = member.read()
    return files


def _is_intact(archive: Path, package: str) -> bool:
    checksum = base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode() if archive.is_file() else None
    return f"sha512-{checksum}" == _INTEGRITY[package]


def _archive(package: str) -> Path:
    """Return a package's archive in the cache, fetching it if it is missing or damaged."""
    archive = cache_folder() / "npm" / f"litertjs-{package}-{VERSION}.tgz"  # as `npm pack` names it
    if _is_intact(archive, package):
        return archive
    npm, name = _npm(), f"@litertjs/{package}@{VERSION}"
    log(f"fetching {name} with npm (once only)")
    with atomic(archive) as draft:
        command = [npm, "pack", name, "--ignore-scripts", "--loglevel=error"]
        run = subprocess.run(command, cwd=draft.parent, capture_output=True, text=True, errors="replace", check=False)
        if run.returncode:
            cause = run.stderr.strip().partition("\n")[0] or f"exit status {run.returncode}"
            raise UserError(f"npm cannot fetch {name} ({cause}); check the connection, then run the command again.")
        if not _is_intact(draft, package):
            raise UserError(f"The {name} that npm fetched fails its checksum; check which registry npm is set to use.")
    return archive


def _npm() -> str:
    """Return the path of npm, or raise `UserError` unless a recent enough Node.js is installed with it."""
    node, npm = shutil.which("node"), shutil.which("npm")
    need = f"The first web export fetches LiteRT.js with npm, which needs Node.js {_NODE} or later"
    if not (node and npm):
        raise UserError(f"{need}; install it from nodejs.org.")
    version = subprocess.run([node, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if not (major := re.match(r"v(\d+)", version)) or int(major[1]) < _NODE:
        raise UserError(f"{need}, and this machine has {version or 'one that does not run'}; upgrade it.")
    return npm
