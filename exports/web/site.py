"""Writing a web export: a TFLite bundle in small parts, the module that runs it, and the page of `serve`."""

import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL, TEST_CASES
from vqa_tf.answering.metadata import ANSWERS, VOCABULARY
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import exists
from vqa_tf.core.manifest import MANIFEST, load_manifest, write_manifest
from vqa_tf.exports.web import litert_js
from vqa_tf.text.synonyms import SYNONYMS

PART_BYTES = 4 * 2**20  # what a broken download loses, and one step of the progress bar; hosts allow 25 MiB
_PARTS, _HASHES = "parts", "trained_on.npz"
_SERVED = "vqa-tf answers on the machine that serves this page, and keeps nothing."
_ON_DEVICE = "vqa-tf answers on this device, and your photos never leave it."
_CHARSET = '<meta charset="utf-8">'
_POLICY = (  # a static host sends no such header
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' blob: data:\">"
)


def write_site(bundle: Path, runtime: Mapping[str, bytes], folder: Path) -> None:
    """Write the site for a TFLite bundle into an empty folder. `runtime` holds the files of LiteRT.js."""

    def write(path: str, content: bytes) -> dict[str, Any]:
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(content)
        return {"path": path, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    def write_parts(content: bytes) -> list[dict[str, Any]]:
        # Named by their content, parts that two exports share are downloaded once, and no cache can serve a stale one.
        parts = (content[start : start + PART_BYTES] for start in range(0, len(content), PART_BYTES))
        return [write(f"{_PARTS}/{hashlib.sha256(part).hexdigest()[:24]}.bin", part) for part in parts]

    def of_bundle(*names: str) -> dict[str, bytes]:
        return {name: (bundle / name).read_bytes() for name in names if (bundle / name).exists()}

    pictures = [case["image"] for case in json.loads((bundle / TEST_CASES).read_bytes())]
    large = of_bundle(PHOTO_MODEL, ANSWER_MODEL) | {name: runtime[name] for name in runtime if name.endswith(".wasm")}
    small = of_bundle(VOCABULARY, ANSWERS, SYNONYMS, TEST_CASES, *pictures)
    files = {name: write_parts(content) for name, content in large.items()}
    files |= {name: [write(name, content)] for name, content in small.items()}
    page = page_files() | {f"{litert_js.FOLDER}/{name}": runtime[name] for name in runtime if name not in large}
    for path, content in (page | of_bundle(_HASHES)).items():
        write(path, content)
    own = ("kind", "format_version", "sha256", "digest")
    description = {key: value for key, value in load_manifest(bundle).items() if key not in own}
    litert = {"version": litert_js.VERSION, "folder": litert_js.FOLDER, "builds": litert_js.BUILDS}
    write_manifest(folder, "web", description | {"litert_js": litert, "files": files, "page": sorted(page)})


def page_files() -> dict[str, bytes]:
    """Return the module and the page, by file name. The page is that of `serve`, with the module as its back end."""
    cli, ours = resources.files("vqa_tf.cli"), resources.files("vqa_tf.exports.web")
    sources = [cli / "theme.css", *(cli / "server").iterdir(), *(ours / "page").iterdir(), *(ours / "module").iterdir()]
    files = {file.name: file.read_bytes() for file in sources if file.name.endswith((".html", ".css", ".js", ".ts"))}
    html = files.pop("page.html").decode()
    assert _SERVED in html and _CHARSET in html
    html = html.replace(_SERVED, _ON_DEVICE).replace(_CHARSET, f"{_CHARSET}\n  {_POLICY}")
    return files | {"index.html": html.encode()}


def _paths(site: Path) -> list[str]:
    """Return the paths of an export's own files, with the parts first and the manifest last."""
    manifest = load_manifest(site, "web", check_files=False)
    data = sorted({part["path"] for parts in manifest["files"].values() for part in parts})
    return [*sorted(data, key=lambda path: not path.startswith(_PARTS)), *manifest["page"], _HASHES, MANIFEST]


def replace_site(new: Path, old: Path) -> None:
    """Move a web export over an earlier one, and leave alone any other files there, such as a host's settings.

    The folder itself stays, since a server may be running in it. A browser goes by the manifest, which moves last.
    """
    paths, earlier = _paths(new), _paths(old)
    for path in {*paths, *earlier}:
        if (old / path).parent != old and (old / path).parent.is_symlink():
            raise UserError(f"{(old / path).parent} is a link; put a real folder there, or choose another --out.")
        is_new = path not in earlier and exists(old / path)
        if is_new and not ((old / path).is_file() and (old / path).read_bytes() == (new / path).read_bytes()):
            raise UserError(f"{old / path} is not part of the earlier export; move it away, or choose another --out.")
    for path in paths:
        (old / path).parent.mkdir(exist_ok=True)
        (new / path).replace(old / path)
    for stale in (old / path for path in set(earlier) - set(paths)):
        stale.unlink(missing_ok=True)
        if stale.parent.is_dir() and not any(stale.parent.iterdir()):
            stale.parent.rmdir()
