"""Runs the tools on a program, and compares what they give with NumPy."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TD_BIN", ROOT / "build/bin"))
# A command to put before tensor-run on cuda, such as compute-sanitizer.
CUDA_WRAPPER = shlex.split(os.environ.get("TD_CUDA_WRAPPER", ""))
CHIPS = ["sm_80", "sm_90"]
LAYOUT = re.compile(r"layout \d+: (\[.*\]):(\[.*\]) offset -?\d+, (?:shares )?(.*)")


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


@functools.cache
def has_gpu():
    empty = "func.func @main() { return }"
    return run(BIN / "tensor-run", "-", "--target=cuda", input=empty).returncode == 0


def targets():
    """`TD_TARGETS` narrows the choice, as in `TD_TARGETS=cuda`."""
    if "TD_TARGETS" in os.environ:
        return os.environ["TD_TARGETS"].split(",")
    return ["cpu", "gpu-sim"] + (["cuda"] if has_gpu() else [])


@functools.cache
def ptxas():
    roots = [os.environ.get("CUDA_ROOT"), os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    roots.append(ROOT / ".venv/cuda")
    places = [f"{root}/bin" for root in roots if root] + os.get_exec_path()
    found = shutil.which("ptxas", path=os.pathsep.join(places))
    assert found, "ptxas is missing; scripts/test installs it"
    return found


def save_inputs(inputs, directory):
    flags = []
    for number, value in enumerate(inputs):
        if isinstance(value, np.ndarray):
            np.save(directory / f"in{number}.npy", value)
            value = directory / f"in{number}.npy"
        flags += ["--input", value]
    return flags


def execute(source, inputs, count, directory, target, *flags):
    """Returns the `count` results, and the lines that describe their layouts."""
    outputs = [directory / f"out{number}.npy" for number in range(count)]
    for output in outputs:
        output.unlink(missing_ok=True)
    printed = succeed(
        *(CUDA_WRAPPER if target == "cuda" else []),
        BIN / "tensor-run",
        source,
        f"--target={target}",
        "--print-layout",
        *flags,
        *save_inputs(inputs, directory),
        *(f"--output={output}" for output in outputs),
    )
    return [np.load(output) for output in outputs], LAYOUT.findall(printed)


def assert_same_bits(actual, expected, nans_may_differ=False):
    """Arithmetic may give any NaN, where a copy keeps the bits."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if nans_may_differ and expected.dtype.kind == "f":
        actual = np.where(np.isnan(actual) & np.isnan(expected), expected, actual)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError("the values are equal, but their bits differ")


def assert_same_layouts(layouts, results):
    """Neither the stride of a dimension of size 1 nor an empty tensor's layout means anything."""
    owners = []
    for number, (layout, result) in enumerate(zip(layouts, results, strict=True)):
        _, strides, sharing = layout
        if sharing.startswith("result"):
            sharing = owners[int(sharing.split()[1])]
        owners.append(f"fresh {number}" if sharing == "fresh" else sharing)
        array = result.array
        if array.size == 0:
            continue
        for size, actual, step in zip(array.shape, json.loads(strides), array.strides, strict=True):
            assert size == 1 or actual * array.itemsize == step, f"strides of result {number}"
        if "argument" in owners[-1] + result.storage:
            assert owners[-1] == result.storage, f"storage of result {number}"
        for other, earlier in enumerate(results[:number]):
            shares = owners[other] == owners[-1]
            assert earlier.array.size == 0 or shares == (earlier.storage == result.storage), (
                f"sharing of results {other} and {number}"
            )


def compile_ptx(source, chip, *flags):
    return succeed(BIN / "tensor-compile", source, "--emit=ptx", f"--chip={chip}", *flags)


def assert_assembles(source, directory, bounded=False):
    for chip in CHIPS:
        modes = [[], ["--no-optimize"]] + [["--bounded"]] * (bounded and chip == CHIPS[-1])
        for ptx in {compile_ptx(source, chip, *flags) for flags in modes}:
            (directory / "kernels.ptx").write_text(ptx)
            done = run(ptxas(), "-v", f"-arch={chip}", "kernels.ptx", cwd=directory)
            assert done.returncode == 0, done.stderr
            spills = re.findall(r"(\d+) bytes spill stores", done.stderr + done.stdout)
            assert spills == ["0"] * ptx.count(".entry "), done.stderr


def check(program, directory, assemble=True, nans_may_differ=False):
    """On every target, with and without optimization, and in bounded mode if that differs."""
    source = directory / "program.mlir"
    source.write_text(program.text())
    modes = [["--seed=1"], ["--seed=2", "--no-optimize"]]
    bounded = bool(re.search(r"td\.(nonzero|masked_select) ", program.text()))
    if bounded:
        modes.append(["--seed=3", "--bounded"])
    for target in targets():
        for flags in modes:
            try:
                arrays, layouts = execute(
                    source, program.inputs, len(program.results), directory, target, *flags
                )
                for array, result in zip(arrays, program.results, strict=True):
                    assert_same_bits(array, result.array, nans_may_differ)
                if "--bounded" not in flags:
                    assert_same_layouts(layouts, program.results)
            except AssertionError as error:
                raise AssertionError(f"on {target} with {flags}:\n{program.text()}") from error
    if assemble:
        assert_assembles(source, directory, bounded)
