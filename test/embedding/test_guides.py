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


def run(script, folder):
    options = {"cwd": folder, "env": os.environ | {"PATH": PATH}, "text": True}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, **options)
    assert done.returncode == 0, script + done.stderr
    return done.stdout + done.stderr


def verify(text):
    """A fragment goes into a function, whose arguments the parser's errors tell."""
    if text.startswith("func.func") and "return" not in text:
        text = text.replace("func.func", "func.func private", 1)
    arguments = {}
    for _ in range(20):
        listed = ", ".join(f"{name}: {kind}" for name, kind in arguments.items())
        whole = text if "func.func" in text else f"func.func @f({listed}) {{\n{text}return }}"
        done = subprocess.run(
            ROOT / "build/bin/tensor-opt", input=whole, capture_output=True, text=True
        )
        if done.returncode == 0:
            return
        if found := re.search(r":(\d+):(\d+): error: use of undeclared SSA", done.stderr):
            rest = whole.splitlines()[int(found[1]) - 1][int(found[2]) - 1 :]
            arguments[re.match(r"%\w+", rest)[0]] = "none"
        else:
            found = re.search(
                r"value '(%\w+)' expects different type .*: '(.*)' vs 'none'", done.stderr
            )
            assert found, done.stderr
            arguments[found[1]] = found[2]
    raise AssertionError(done.stderr)


def test_every_example_verifies():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    examples = [text for page in pages for kind, text in find_blocks(page) if kind == "mlir"]
    assert len(examples) >= 20
    for text in examples:
        verify(text)


FLOATS, LIST, MASK = "tensor<6x4xf32>", "tensor<6xi64>", "tensor<6x4xi1>"
# What follows the colon, for the ops that take more than a matrix. Every other value is an index.
SIGNATURES = {
    "td.expand": "tensor<6x1xf32>",
    "td.masked_select": f"{FLOATS}, {MASK}",
    "td.masked_scatter": f"{FLOATS}, {MASK}, {FLOATS}",
    "td.gather": f"tensor<2x6x4xf32>, {LIST}, {LIST}",
    "td.scatter": f"{FLOATS} into {FLOATS}, {LIST}",
    "td.searchsorted": f"{FLOATS}, {FLOATS}",
    "td.bincount": LIST,
    "td.suppress": f"{FLOATS}, {LIST}",
    "td.total": LIST,
    "td.repeat_interleave": LIST,
    "td.segment_reduce": f"{FLOATS}, {LIST}",
}


def test_every_syntax_in_a_table_parses():
    rows = [
        line
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for line in page.read_text().splitlines()
        if line.startswith("|")
    ]
    spelled = re.findall(r"`((?:%[\w%, ]+ = )?(td\.\w+) [^`]*%[^`]*)`", "\n".join(rows))
    assert len(spelled) >= 30
    for text, op in spelled:
        verify(f"{text} : {SIGNATURES.get(op, FLOATS)}\n")


@pytest.mark.parametrize("page", ["tutorial.md", "embedding.md", "schedules.md"])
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
