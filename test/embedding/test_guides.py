"""The examples of the pages on MLIR."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LLVM = re.search('llvm_tools_dir = "(.*)"', (ROOT / "build/test/lit.site.cfg.py").read_text())[1]
PATH = os.pathsep.join(map(str, [ROOT / "build/bin", LLVM, ROOT / ".venv/bin", os.environ["PATH"]]))


def find_blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def run(script, folder, text=None):
    options = {"cwd": folder, "env": os.environ | {"PATH": PATH}, "text": True, "input": text}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, **options)
    assert done.returncode == 0, script + done.stderr
    return done.stdout + done.stderr


def test_every_function_verifies(tmp_path):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    functions = [
        text
        for page in pages
        for kind, text in find_blocks(page)
        if kind == "mlir" and "return" in text
    ]
    assert len(functions) >= 3
    for text in functions:
        run("tensor-opt --td-optimize", tmp_path, text)


@pytest.mark.parametrize("page", ["tutorial.md", "embedding.md"])
def test_commands_print_what_is_shown(page, tmp_path):
    """An mlir block is f.mlir. A plain one holds lines of the last command's output."""
    for name in ("build", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    printed, shown = "", 0
    for kind, text in find_blocks(ROOT / "docs" / page):
        if kind == "mlir":
            (tmp_path / "f.mlir").write_text(text)
        elif kind == "sh":
            printed = " ".join(run(text, tmp_path).split())
        elif kind == "cmake":
            example = (ROOT / "examples/embedding/CMakeLists.txt").read_text()
            assert all(line in example for line in text.splitlines())
        else:
            shown += 1
            for part in re.split(r"\n|\.\.\.", text):
                assert " ".join(part.split()) in printed
    assert shown > 0
