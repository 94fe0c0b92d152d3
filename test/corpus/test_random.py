"""Random programs. `TD_SEEDS=100:2000` runs another range of them."""

import os

import pytest
from generator import Generator

SEEDS = range(*map(int, os.environ.get("TD_SEEDS", "0:40").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, check):
    check(Generator(seed).generate())
