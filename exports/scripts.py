"""Making scripts that run without vqa-tf, by pasting in the modules of ours that they import."""

import ast
import importlib.util
from pathlib import Path


def standalone(script: str) -> str:
    """Return a script's source with each import from vqa-tf replaced by that module's source, once."""
    return _pasted(script, set())


def _pasted(source: str, done: set[str]) -> str:
    lines = source.splitlines(keepends=True)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("vqa_tf"):
            assert node.end_lineno
            lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
            if node.module not in done:
                done.add(node.module)
                spec = importlib.util.find_spec(node.module)
                assert spec and spec.origin
                lines[node.lineno - 1] = _pasted(Path(spec.origin).read_text(encoding="utf-8"), done) + "\n\n"
    return "".join(lines)
