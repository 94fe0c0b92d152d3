"""What the PTX of large programs consists of."""

import re

import harness
import pytest

WIDE = r"\.global(\.nc)?\.(v4\.[bfu]32|v2\.[bfu]64)"
ELEMENTS = ["i8", "f16", "f32", "f64"]


@pytest.fixture(params=["static", "dynamic"])
def kernels(request, tmp_path):
    """Maps a body from %x to %r to its kernels' PTX, by name."""

    def kernels(source, result, body):
        if request.param == "dynamic":
            source, result, body = (re.sub(r"\d{4,}x", "?x", t) for t in (source, result, body))
        path = tmp_path / "program.mlir"
        path.write_text(
            f"!x = tensor<{source}>\n!r = tensor<{result}>\n"
            f"func.func @main(%x: !x) -> !r {{\n{body}\nreturn %r : !r }}"
        )
        harness.assert_assembles(path, tmp_path)
        entries = harness.compile_ptx(path, "sm_90").split(".entry ")[1:]
        return {entry.split("(")[0]: entry for entry in entries}

    return kernels


def assert_wide(ptx):
    assert re.search("ld" + WIDE, ptx)
    assert re.search("st" + WIDE, ptx)


@pytest.mark.parametrize("element", ELEMENTS)
def test_tile(kernels, element):
    found = kernels(
        f"4096x1024x{element}", f"16384x4096x{element}", "%r = td.tile %x [4, 4] : !x -> !r"
    )
    assert list(found) == ["stream"]
    assert_wide(found["stream"])


@pytest.mark.parametrize("element", ELEMENTS)
def test_transposition(kernels, element):
    body = "%p = td.permute %x [1, 0] : !x -> !r\n%r = td.contiguous %p : !r"
    found = kernels(f"4096x8192x{element}", f"8192x4096x{element}", body)
    assert list(found) == ["staged"]
    assert_wide(found["staged"])
    assert "st.shared.v" in found["staged"]


@pytest.mark.parametrize("element", ["i1", *ELEMENTS])
def test_nonzero(kernels, element):
    found = kernels(f"8192x8192x{element}", "?x2xi64", "%r = td.nonzero %x : !x -> !r")
    assert sorted(found) == ["select_count", "select_write"]
    assert re.search("ld" + WIDE, found["select_count"])


def test_chain_of_views_is_one_kernel(kernels):
    body = """
        %a = td.reshape view %x [-1, 16, 32] : !x -> tensor<2048x16x32xf32>
        %b = td.permute %a [1, 0, 2] : tensor<2048x16x32xf32> -> tensor<16x2048x32xf32>
        %c = td.contiguous %b : tensor<16x2048x32xf32>
        %d = td.slice %c dim 0 [-1, 0, -2] : tensor<16x2048x32xf32> -> tensor<8x2048x32xf32>
        %e = td.expand %d [3, -1, -1, -1] : tensor<8x2048x32xf32> -> tensor<3x8x2048x32xf32>
        %r = td.tile %e [2] : tensor<3x8x2048x32xf32> -> !r"""
    found = kernels("2048x512xf32", "3x8x2048x64xf32", body)
    assert list(found) == ["stream"]
    assert_wide(found["stream"])


def test_more_elements_than_32_bits_count(kernels):
    found = kernels("65536x65536xi8", "131072x65536xi8", "%r = td.tile %x [2, 1] : !x -> !r")
    assert_wide(found["stream"])


def test_32_bit_indices_are_guarded_on_the_host():
    """No simulator could run a launch of that size, so this reads the bound."""
    kind = "tensor<?x?xi8>"
    body = f"%r = td.tile %x [2, 2] : {kind} -> {kind} return %r : {kind}"
    text = f"func.func @main(%x: {kind}) -> {kind} {{ {body} }}"
    host = harness.succeed(harness.BIN / "tensor-opt", "--td-to-gpu", input=text)
    bounds = re.findall(r"arith.cmpi slt, %\w+, %c(\d{10,18})(?:_\d+)? : index", host)
    assert bounds
    assert all(int(bound) < 2**31 for bound in bounds)
