"""What torch-mlir and JAX export gives their own results, in few kernels."""

import functools
import re
import subprocess
import sys

import exporters
import harness
import jax_programs
import machine
import numpy as np
import pytest
import tensor_dialect as td
import torch_programs

TORCH_FORMS = [f"{form}-{sizes}" for form in exporters.FORMS for sizes in ("static", "dynamic")]
CASES = [(form, name) for form in TORCH_FORMS for name in torch_programs.PROGRAMS]
CASES += [("jax", name) for name in jax_programs.PROGRAMS]
# TOSA's cast to a byte saturates at 127, where PyTorch's is unsigned.
MISTRANSLATED = {("tosa-static", "to_bytes"), ("tosa-dynamic", "to_bytes")}


@functools.cache
def export(form, name):
    if form == "jax":
        function, *arguments = jax_programs.PROGRAMS[name]
        return exporters.from_jax(function, arguments)
    function, *arguments = torch_programs.PROGRAMS[name]
    return exporters.from_torch(function, arguments, form.split("-")[0], "dynamic" in form)


def lower(form, name, passes):
    first = "td-from-tosa" if "tosa" in form else "convert-to-td"
    return td.opt(export(form, name).text, f"{first},{passes}")


def list_kernels(form, name):
    return re.findall(r"launch_func +@\w+::@([a-z]+)", lower(form, name, "td-optimize,td-to-gpu"))


@pytest.mark.parametrize(("form", "name"), [case for case in CASES if case not in MISTRANSLATED])
def test_results(form, name):
    try:
        program = export(form, name)
    except exporters.ExportError:
        pytest.skip("torch-mlir cannot export it")
    for target in machine.targets():
        results = exporters.as_tuple(td.compile(program.text, target)(*program.arguments))
        for result, expected in zip(results, program.results, strict=True):
            # MLIR's integers have no sign.
            signed = result.view(expected.dtype) if expected.dtype.kind == "u" else result
            np.testing.assert_allclose(signed, expected, 2e-4, 2e-5, err_msg=target, strict=True)


LINALG = ["linalg-static", "linalg-dynamic", "jax"]


@pytest.mark.parametrize("form", [*LINALG, "tosa-static"])
@pytest.mark.parametrize("name", ["embedding", "index_select", "gather"])
def test_a_gather_is_raised(form, name):
    assert "td.gather" in lower(form, name, "td-optimize")


@pytest.mark.parametrize("form", LINALG[:2])
@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("index_add", "td.scatter"),
        ("cumsum", "td.cumsum"),
        ("sort", "td.sort"),
        ("nonzero", "td.nonzero"),
        ("nonzero_2d", "td.nonzero"),
    ],
)
def test_tm_tensor_is_raised(form, name, op):
    assert op in lower(form, name, "td-optimize")


@pytest.mark.parametrize("form", LINALG)
@pytest.mark.parametrize(
    "name",
    [
        *("tile_of_flipped", "pad_reflect", "pad_replicate", "roll", "space_to_depth"),
        *("embedding", "softmax", "layer_norm", "argmax", "max_pool"),
    ],
)
def test_one_kernel(form, name):
    assert len(list_kernels(form, name)) == 1


@pytest.mark.parametrize(
    "name", ["tile_of_flipped", "pad_reflect", "pad_replicate", "space_to_depth"]
)
def test_one_kernel_from_tosa(name):
    assert len(list_kernels("tosa-static", name)) == 1


@pytest.mark.parametrize("form", [*LINALG, "tosa-static"])
def test_a_transformer_block(form):
    kernels = list_kernels(form, "block")
    assert 0 < len(kernels) - kernels.count("product") <= 12


def test_the_guide(tmp_path):
    """A plain block holds a line of what the commands before it print."""
    page = (machine.ROOT / "docs/frontends.md").read_text()
    printed = ""
    for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", page, re.S | re.M):
        if kind == "python":
            (tmp_path / "example.py").write_text(text)
            harness.succeed(sys.executable, "example.py", cwd=tmp_path)
        elif kind == "sh":
            script = f"set -e; PATH={machine.BIN}:$PATH; exec 2>&1\n{text}"
            printed = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)
        else:
            assert text.strip() in printed
    assert all(
        ".entry" in (tmp_path / f"{name}.ptx").read_text() for name in ("encoder", "pattern")
    )
