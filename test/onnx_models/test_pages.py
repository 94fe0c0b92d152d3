"""The pages on td.jit and td.onnx show what they do."""

import re

import listings
import machine
import pytest

machine.require_modules("onnx", "onnxruntime")


@pytest.mark.parametrize("path", listings.PAGES)
def test_a_list_is_current(path):
    machine.require(machine.IS_CHECKOUT, "a checkout")
    assert (machine.ROOT / path).read_text() == listings.PAGES[path](), (
        "run test/support/listings.py"
    )


@pytest.mark.parametrize("page", ["numpy.md", "onnx.md"])
def test_an_example_prints_what_is_shown(page, capsys):
    text, scope = machine.project_file(f"docs/{page}").read_text(), {}
    example = re.search(r"```python\n(.*?)```", text, re.S)[1]
    exec(example, scope)
    assert capsys.readouterr().out == example.rpartition("# ")[2]
    for split in re.findall(r"```text\n(.*?)```", text, re.S):
        lines = [
            line for line in str(scope["run"].explain()).splitlines() if "schedule" not in line
        ]
        assert lines == split.splitlines()
