"""The example runs kernels from their manifest, on the simulator's driver or on a GPU's."""

import json
import runpy
import sys

import harness
import machine
import numpy as np
import pytest

machine.require(machine.IS_CHECKOUT, "a checkout")
EXAMPLE = machine.ROOT / "examples/manifest"
DRIVERS = {
    "gpu-sim": str(machine.ROOT / "build/lib/td-simulated-driver.so"),
    "cuda": "libcuda.so.1",
}
LAUNCH = runpy.run_path(str(EXAMPLE / "launch.py"))


@pytest.fixture(params=machine.among(*machine.GPUS))
def driver(request):
    return DRIVERS[request.param]


def compile_with_manifest(text, folder, *flags):
    (folder / "f.mlir").write_text(text)
    flags = ["--emit=ptx", "-o", "f.ptx", "--manifest", "f.json", *flags]
    return harness.run(machine.BIN / "tensor-compile", "f.mlir", *flags, cwd=folder)


@pytest.fixture
def load(driver, tmp_path):
    def load(text, *flags):
        done = compile_with_manifest(text, tmp_path, *flags)
        assert done.returncode == 0, done.stderr
        manifest = json.loads((tmp_path / "f.json").read_text())
        ptx = (tmp_path / "f.ptx").read_bytes()
        return LAUNCH["Program"](LAUNCH["Device"](driver), ptx, manifest)

    return load


def test_the_example_as_documented(driver, tmp_path):
    assert compile_with_manifest((EXAMPLE / "program.mlir").read_text(), tmp_path).returncode == 0
    command = [sys.executable, EXAMPLE / "launch.py", "f.ptx", "f.json", "--driver", driver]
    x = np.array([[0, 1.5], [2.5, 0]], np.float32)
    expected = f"tile\n{np.tile(x, (2, 3))}\nnonzero\n{np.argwhere(x)}\n"
    assert harness.succeed(*command, cwd=tmp_path) == expected


def test_any_sizes(load):
    program = load((EXAMPLE / "program.mlir").read_text())
    random = np.random.default_rng(0)
    for sizes in [(0, 3), (1, 1), (7, 13), (16, 64), (150, 201)]:
        x = np.maximum(random.standard_normal(sizes, np.float32), 0)
        np.testing.assert_array_equal(program("tile", x)[0], np.tile(x, (2, 3)))
        np.testing.assert_array_equal(program("nonzero", x)[0], np.argwhere(x))


def test_kernels_are_described_as_the_ptx_declares_them(load, tmp_path):
    kernels = load((EXAMPLE / "program.mlir").read_text()).manifest["kernels"]
    entries = (tmp_path / "f.ptx").read_text().split(".entry ")[1:]
    assert len(entries) == len(kernels) >= 3
    for entry in entries:
        name, _, rest = entry.partition("(")
        declared = [line.split()[1][2:] for line in rest.partition(")")[0].split(",")]
        assert declared == [kind[1:] for kind in kernels[name]["parameters"]]
        assert (".shared" in entry) == (kernels[name]["shared_bytes"] > 0)


GATHER = """func.func @main(%i: tensor<?xi64>) -> tensor<?xi16> {
    %table = arith.constant dense<[5, -6, 7]> : tensor<3xi16>
    %r = td.gather %table[%i] dims [0] : tensor<3xi16>, tensor<?xi64>
    return %r : tensor<?xi16>
}"""


def test_constants_and_the_checks_of_kernels(load):
    program = load(GATHER)
    assert program("main", np.array([2, -2, 0]))[0].tolist() == [7, -6, 5]
    with pytest.raises(ValueError, match="the index 9 is out of range for dimension 0, of size 3"):
        program("main", np.array([0, 9]))


def test_the_checks_of_the_host(load):
    program = load("""func.func @main(%x: tensor<?xf32>) -> tensor<?x4xf32> {
        %r = td.reshape copy %x [-1, 4] : tensor<?xf32>
        return %r : tensor<?x4xf32>
    }""")
    assert program("main", np.ones(8, "f4"))[0].shape == (2, 4)
    with pytest.raises(ValueError, match=r"reshape: .*\b7\b"):
        program("main", np.ones(7, "f4"))


def test_loops_sorts_and_views(load):
    program = load("""func.func @main(%x: tensor<?xi32>, %n: tensor<i8>) -> tensor<?xi32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %read = tensor.extract %n[] : tensor<i8>
        %negated = arith.index_cast %read : i8 to index
        %turns = arith.subi %c0, %negated : index
        %doubled = scf.for %i = %c0 to %turns step %c1 iter_args(%y = %x) -> tensor<?xi32> {
          %sum = arith.addi %y, %y : tensor<?xi32>
          scf.yield %sum : tensor<?xi32>
        }
        %sorted, %order = td.sort %doubled dim 0 : tensor<?xi32>
        %r = td.slice %sorted dim 0 [::-2] : tensor<?xi32>
        return %r : tensor<?xi32>
    }""")
    x = np.random.default_rng(0).integers(-999, 999, 5000, np.int32)
    np.testing.assert_array_equal(program("main", x, np.int8(-3))[0], np.sort(8 * x)[::-2])


def test_while_and_switch(load):
    program = load("""!n = tensor<i32>
    func.func @main(%first: !n, %limit: !n) -> !n {
        %r = scf.while (%n = %first) : (!n) -> !n {
          %below = arith.cmpi slt, %n, %limit : !n
          %goes = tensor.extract %below[] : tensor<i1>
          scf.condition(%goes) %n : !n
        } do {
        ^bb0(%n: !n):
          %read = tensor.extract %n[] : !n
          %which = arith.index_cast %read : i32 to index
          %next = scf.index_switch %which -> !n
          case 1 { %a = arith.addi %n, %first : !n  scf.yield %a : !n }
          case 2 { %a = arith.muli %n, %n : !n  %b = arith.addi %a, %first : !n  scf.yield %b : !n }
          default { %a = arith.muli %n, %n : !n  scf.yield %a : !n }
          scf.yield %next : !n
        }
        return %r : !n
    }""")
    assert [program("main", np.int32(1), np.int32(limit))[0] for limit in (1, 3, 26)] == [1, 5, 625]


def test_bounded_mode_has_no_wait(load, tmp_path):
    program = load((EXAMPLE / "program.mlir").read_text(), "--bounded")
    assert '"wait"' not in (tmp_path / "f.json").read_text()
    rows, count = program("nonzero", np.eye(3, dtype="f4"))
    assert rows[: count.item()].tolist() == [[0, 0], [1, 1], [2, 2]]


def test_what_the_host_cannot_do_is_named(tmp_path):
    text = """func.func @main(%a: f32) -> f32 {
        %r = math.sin %a : f32
        return %r : f32
    }"""
    assert "'math.sin' op has no counterpart" in compile_with_manifest(text, tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["f.mlir"]
