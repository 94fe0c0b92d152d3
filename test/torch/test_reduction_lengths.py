"""Each reduction compiles soon, and is right, at each length. `TD_LENGTHS=1:301` chooses others.

A short reduction is unrolled, and what LLVM makes of that changes from one length to the next.
"""

import os

import machine
import pytest
from program_campaign import PASSED, Worker
from program_judge import run_source
from program_values import FLOATS, INTEGERS

RANGE = os.environ.get("TD_LENGTHS")
LENGTHS = range(*map(int, RANGE.split(":"))) if RANGE else [1, 7, 16, 26, 36, 40, 65, 300]
DTYPES = [*FLOATS, *INTEGERS]
PROGRAM = """
def function(x, rows):
    found = [x.max(), x.min(), x.sum(), x.any(), x.all(), x.count_nonzero(), x.cumsum(0)]
    found += [x / x.max(), rows.amax(1), rows.amin(1), rows.sum(1)]
    return found + [x.mean()] * x.is_floating_point()

def call():
    return tensor(0, {dtype}, [{length}]) + 5, tensor(1, {dtype}, [3, {length}]) + 5

check(function, [call], export=True, target={target!r}, options={{"fallback": False}})
"""


def run(source):
    run_source(source)
    return PASSED


@pytest.fixture(scope="module")
def worker():
    process = Worker()
    yield process
    process.stop()


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("target", machine.among("cpu", "gpu-sim"))
def test_reductions(target, length, worker):
    # Besides f32, each length takes another dtype.
    for dtype in DTYPES if RANGE and target == "cpu" else {DTYPES[0], DTYPES[length % len(DTYPES)]}:
        outcome = worker.ask(run, PROGRAM.format(dtype=dtype, length=length, target=target))
        assert outcome == PASSED, f"{dtype}: {outcome}"
