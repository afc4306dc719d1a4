"""The bundle's run.py: the product's own modules joined into one file, so that no logic is written twice."""

import ast
import importlib.util
from pathlib import Path

_ENTRY = "vqa_tf.answering.bundle_runner"
_HEADER = '''"""Runs the vqa-tf bundle in this folder. It needs only: pip install ai-edge-litert numpy pillow

python run.py                            check the answers, and print latency and memory
python run.py photo.jpg "What is this?"  answer questions about a photo
"""
'''


def runner_script() -> str:
    sources: dict[str, str] = {}
    _gather(_ENTRY, sources)
    footer = 'if __name__ == "__main__":\n    run_bundle(Path(__file__).parent)\n'
    return "\n\n".join([_HEADER, *sources.values(), footer])


def _gather(module: str, sources: dict[str, str]) -> None:
    """Add a module after those of ours that it imports, with those imports taken out."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    text = Path(spec.origin).read_text(encoding="utf-8")
    lines = text.splitlines(keepends=True)
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("vqa_tf"):
            if node.module not in sources:
                _gather(node.module, sources)
            del lines[node.lineno - 1 : node.end_lineno]
    sources[module] = "".join(lines)
