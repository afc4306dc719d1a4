import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.photo_kinds import write_swapped

# Runs a script as if only the standard library and these three packages were installed.
BARE = """
import runpy, sys
class Bare:
    def find_spec(self, name, path=None, target=None):
        if name.split(".")[0] not in {*sys.stdlib_module_names, "ai_edge_litert", "numpy", "PIL"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Bare())
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run(bundle, *arguments):
    return subprocess.run([sys.executable, "-c", BARE, bundle / "run.py", *arguments], capture_output=True, text=True)


def test_the_runner_needs_only_litert_numpy_and_pillow(data, exported):
    result = run(exported("tflite"))
    assert (result.returncode, result.stderr) == (0, "")
    assert all(word in result.stdout for word in ("passed", "latency", "memory"))
    photo = write_swapped(data / "test/test0.png", Path("swapped.png"))
    assert "band?  red" in run(exported("tflite"), photo, "What colour is the band?").stdout


def test_the_scripts_in_exports_keep_to_the_syntax_of_older_pythons(exported):
    scripts = [*exported("tflite").glob("*.py"), *exported("savedmodel").glob("*.py")]
    assert len(scripts) == 3
    for script in scripts:
        ast.parse(script.read_text(encoding="utf-8"), script.name, feature_version=(3, 10))


@pytest.mark.parametrize(
    "name", ["photo.tflite", "answer.tflite", "vocabulary.json", "answers.json", "manifest.json", "test_cases/0.jpg"]
)
def test_the_self_test_fails_on_damage(name, exported):
    bundle = Path(shutil.copytree(exported("tflite"), "bundle"))
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-50])
    result = run(bundle)
    assert result.returncode == 1 and "damaged" in result.stderr and "Traceback" not in result.stderr


def test_the_self_test_fails_on_other_answers(exported):
    bundle = Path(shutil.copytree(exported("tflite"), "bundle"))
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["tokenizer"]["singles"] = [[ord("a"), ord("z")]]
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    assert "FAILED: case" in run(bundle).stderr


@pytest.mark.parametrize("half", ["photo", "answer"])
def test_only_built_in_ops_behind_a_named_signature(half, exported):
    model = schema.ModelT.InitFromPackedBuf((exported("tflite") / f"{half}.tflite").read_bytes())
    assert [signature.signatureKey.decode() for signature in model.signatureDefs] == [half]
    assert model.operatorCodes and not any(code.customCode for code in model.operatorCodes)


def test_asking_a_bundle_does_not_import_tensorflow(data, exported):
    arguments = ["ask", data / "test/test0.png", "Where is the band?", "--model", exported("tflite")]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "vqa_tf.cli", *arguments], capture_output=True, text=True
    )
    assert "band?  top" in result.stdout and "tensorflow" not in result.stderr
