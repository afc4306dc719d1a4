import json
import shutil
from pathlib import Path

import pytest

import vqa_tf
from tests.exports.web.helpers import COLOUR, STORED
from vqa_tf.core.errors import UserError
from vqa_tf.exports.web import litert_js

MODEL = STORED / "model"


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def fake_program(name, body):
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
    Path("bin", name).chmod(0o755)


def test_an_export_is_verified_in_chromium_and_stands_in_for_its_model(first_export, site):
    assert first_export.passed and first_export.max_score_error < 0.002 and "in headless Chromium" in str(first_export)
    ours, theirs = (vqa_tf.ask(STORED / "red-top.png", COLOUR, model)[0] for model in (site, MODEL))
    assert (ours.answer, ours.score) == (theirs.answer, pytest.approx(theirs.score, abs=0.002))
    assert json.loads((site / "manifest.json").read_text())["min_runtime_version"].startswith("2.")


def test_verify_notices_a_module_that_answers_wrongly(site):
    script = site / "pixels.js"
    script.write_text(script.read_text().replace("green += source[from + 1]", "green += source[from]"))
    with pytest.raises(UserError, match=r"does not run in Chromium: The self-test failed: case \d should be"):
        vqa_tf.verify(site, model=MODEL)


def test_without_a_browser_verify_says_what_it_checked(site, monkeypatch):
    fake_program("chromium", "exit 1")
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))
    result = vqa_tf.verify(site, model=MODEL)
    assert result.passed and "no JavaScript was run, since Chromium does not start" in str(result)
    part = max((site / "parts").iterdir(), key=lambda file: file.stat().st_size)  # of the runtime, which Python skips
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.raises(UserError, match=f"{part.name} fails its checksum"):
        vqa_tf.verify(site, model=MODEL)


def test_only_overwrite_replaces_an_export_and_other_files_stay(site, monkeypatch):
    monkeypatch.setenv("VQA_TF_CHROMIUM", "none")
    (site / "CNAME").write_text("mine")
    before = contents(site)
    with pytest.raises(UserError, match="give --overwrite"):
        vqa_tf.export(STORED / "mlp-bow", format="web", out=site)
    with pytest.raises(UserError, match="already holds other work"):
        vqa_tf.export(MODEL, format="web", out=site.parent, overwrite=True)
    assert contents(site) == before
    assert vqa_tf.export(STORED / "mlp-bow", format="web", out=site, overwrite=True).passed
    after, manifest = contents(site), json.loads((site / "manifest.json").read_text())
    listed = {part["path"] for parts in manifest["files"].values() for part in parts} | set(manifest["page"])
    assert after.keys() - listed == {"CNAME", "manifest.json", "trained_on.npz"} and after["CNAME"] == b"mine"
    assert before.keys() - after.keys()


def test_the_runtime_needs_node_only_until_it_is_cached_whole(first_export, monkeypatch):
    cache = Path(shutil.copytree(litert_js.cache_folder() / "npm", "cache/npm"))
    monkeypatch.setenv("VQA_TF_CACHE", str(cache.parent.resolve()))
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))
    assert litert_js.runtime_files()["litert_wasm_internal.wasm"].startswith(b"\0asm")
    archive = next(cache.glob("*core*"))
    archive.write_bytes(archive.read_bytes()[:-1])
    for node, npm, problem in (
        (None, None, "needs Node.js 26 or later; install it"),
        ("echo v24.1.0", "exit 0", r"this machine has v24\.1\.0; upgrade it"),
        ("echo v26.0.0", "echo 'npm error network' >&2; exit 1", r"cannot fetch .* \(npm error network\)"),
        ("echo v26.0.0", f"echo other > {archive.name}", "fails its checksum"),
    ):
        if node:
            fake_program("node", node), fake_program("npm", npm)
        with pytest.raises(UserError, match=problem):
            vqa_tf.export(MODEL, format="web", out="new")
    assert not Path("new").exists()
