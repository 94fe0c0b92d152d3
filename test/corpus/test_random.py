"""Random programs. `TD_SEEDS=100:2000` runs another range of them."""

import os

import pytest
from generator import Generator

SEEDS = range(*map(int, os.environ.get("TD_SEEDS", "0:40").split(":")))


# The last two have kernels that ptxas spills unless it is allowed more registers.
@pytest.mark.parametrize("seed", [*SEEDS, 2048, 2229])
def test_random_program(seed, check):
    check(Generator(seed).generate())
