"""Random programs, through the tools. `TD_SEEDS=100:2000` runs another range of them."""

import os
from pathlib import Path

import harness
import pytest
from generator import generate
from recipe import draw

SEEDS = range(*map(int, os.environ.get("TD_SEEDS", "0:12").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, tmp_path):
    harness.check(generate(draw(seed)), tmp_path, nans_may_differ=True)


@pytest.mark.parametrize("name", ["registers-1", "registers-2"])
def test_kernels_that_need_many_registers(name, tmp_path):
    source = Path(__file__).parent / "programs" / f"{name}.mlir"
    harness.assert_assembles(source, tmp_path, bounded=True)
