"""A quick set of random programs. `TD_SEEDS=first:last` chooses others."""

import os

import machine
import pytest
from program_campaign import PASSED, UNTRACEABLE, Worker, shrink, try_seed
from program_judge import MismatchError, run_source
from program_steps import STEPS
from programs import generate

SEEDS = range(*map(int, os.environ.get("TD_SEEDS", "0:100").split(":")))
TARGETS = [name for name in machine.targets() if name != "cuda"]


@pytest.fixture(scope="module")
def worker():
    process = Worker()
    yield process
    process.stop()


@pytest.mark.skipif(not TARGETS, reason="their arguments are CPU tensors")
@pytest.mark.parametrize("number", SEEDS)
def test_program(number, worker):
    """A seed begins with the step of its number, so these are spread over all of them."""
    seed = number if "TD_SEEDS" in os.environ else number * len(STEPS) // len(SEEDS)
    outcome = try_seed(seed, TARGETS, worker)
    assert outcome in (PASSED, UNTRACEABLE), outcome


@pytest.mark.usefixtures("own_table")
def test_the_judge_sees_a_wrong_converter():
    import tensor_dialect as td
    import torch

    td.torch.converter(torch.ops.aten.neg)(lambda b, x: b.map(lambda element: element, x))
    source = "check(lambda x: (x.flip(0).neg(),), [lambda: (torch.ones(3),)], export=True)"
    with pytest.raises(MismatchError, match=r"^value"):
        run_source(source)


def blame_a_flip(program):
    return "flips" if any(".flip(" in step.text for step in program.steps.values()) else PASSED


def test_a_failure_is_shrunk(worker):
    programs = (generate(seed) for seed in range(1000))
    program = next(x for x in programs if len(x.steps) > 5 and blame_a_flip(x) != PASSED)
    smallest, _ = shrink(program, "flips", worker, blame_a_flip)
    assert len(smallest.steps) == 1
    assert blame_a_flip(smallest) == "flips"
