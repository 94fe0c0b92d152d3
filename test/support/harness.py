"""Runs the tools on a program, and compares what they give with NumPy."""

import json
import re
import subprocess

import machine
import numpy as np
from machine import BIN, ptxas, targets
from machine import ROOT as ROOT

SANITIZER_FINDING = re.compile(r"^=+ (\w+ SUMMARY: [1-9]|Error: )", re.M)
CHIPS = ["sm_80", "sm_90"]
LAYOUT = re.compile(r"layout \d+: (\[.*\]):(\[.*\]) offset -?\d+, (?:shares )?(.*)")


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )
    # The tools end a crash as they do an error.
    assert "the compiler crashed" not in done.stderr, command
    return done


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def run_on(target, *arguments, **options):
    """tensor-run, on cuda under the wrapper."""
    wrapper = machine.cuda_wrapper() if target == "cuda" else []
    done = run(*wrapper, BIN / "tensor-run", *arguments, f"--target={target}", **options)
    # The sanitizer sets the exit status only of a program that succeeds.
    assert not SANITIZER_FINDING.search(done.stdout + done.stderr), done.stdout + done.stderr
    return done


def assembles():
    """Whether each program's kernels go through ptxas. On cuda the driver assembles them."""
    return "gpu-sim" in targets() and bool(machine.IS_CHECKOUT or machine.find_ptxas())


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
    done = run_on(
        target,
        source,
        "--print-layout",
        *flags,
        *save_inputs(inputs, directory),
        *(f"--output={output}" for output in outputs),
    )
    assert done.returncode == 0, done.stderr + done.stdout
    return [np.load(output) for output in outputs], LAYOUT.findall(done.stdout)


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


def assert_assembles(source, directory, bounded=False, on_each_chip=False):
    """Each form of the program has its own chip, unless all are asked for."""
    forms = [("sm_90", []), ("sm_80", ["--no-optimize"])] + [("sm_90", ["--bounded"])] * bounded
    if on_each_chip or machine.is_thorough():
        forms += [("sm_80", []), ("sm_90", ["--no-optimize"])]
    for chip, ptx in {(chip, compile_ptx(source, chip, *flags)) for chip, flags in forms}:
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
    if assemble and assembles():
        assert_assembles(source, directory, bounded)
