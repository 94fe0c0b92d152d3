"""The output of --convert-td-to-linalg gives the kernels that td gives, stored or new."""

import re

import numpy as np
import pytest
from harness import execute, succeed
from machine import BIN, project_file

X = np.random.default_rng(0).integers(-1, 2, (5000, 4)).astype(np.float32)
ROWS = np.array([7, -1, 7])


def expected():
    added = X.copy()
    np.add.at(added, ROWS, X[ROWS])
    return [np.argwhere(X), X[X != 0], X.cumsum(0), added, np.tile(X, (1, 2))]


def list_kernels(source, *flags):
    text = succeed(BIN / "tensor-compile", source, "--emit=gpu", *flags)
    return sorted(re.findall(r"gpu\.launch_func\s+@kernels::@([a-z_]*[a-z])", text))


@pytest.fixture
def folder():
    return project_file("test/Stored/linalg")


def test_stored_output_runs(folder, target, tmp_path):
    results, _ = execute(folder / "exact.mlir", [X, ROWS], 5, tmp_path, target)
    for result, wanted in zip(results, expected(), strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_stored_output_of_bounded_mode_runs(folder, target, tmp_path):
    results, _ = execute(folder / "bounded.mlir", [X, ROWS], 5, tmp_path, target)
    for result, wanted in zip(results, expected(), strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize(("name", "flags"), [("exact", []), ("bounded", ["--bounded"])])
def test_stored_output_gives_the_same_kernels(folder, name, flags):
    direct = list_kernels(folder / "source.mlir", *flags)
    assert {"select_count" if name == "exact" else "select_clear", "scan"} <= set(direct)
    assert list_kernels(folder / f"{name}.mlir") == direct


@pytest.mark.parametrize("passes", [[], ["--canonicalize", "--cse"]])
@pytest.mark.parametrize("flags", [[], ["--bounded"]])
def test_new_output_gives_the_same_kernels(folder, tmp_path, flags, passes):
    source, lowered = folder / "source.mlir", tmp_path / "lowered.mlir"
    succeed(BIN / "tensor-compile", source, "--emit=linalg", *flags, "-o", lowered)
    assert not re.search(r"\btdk?\.", lowered.read_text())
    succeed(BIN / "tensor-opt", lowered, *passes, "-o", changed := tmp_path / "changed.mlir")
    assert list_kernels(changed) == list_kernels(source, *flags)
