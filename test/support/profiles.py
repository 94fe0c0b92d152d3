"""Runs `tensor-run --profile`, and reads its table."""

import tempfile
from pathlib import Path

import harness
import machine

# What an H100 needs to reach its bandwidth.
ENOUGH_IN_FLIGHT = 16 << 10


def profile_source(source, inputs, *options):
    """A row for each launch. With one multiprocessor, blocks take as many chunks as in a large
    run."""
    machine.ptxas()
    count = source.read_text().rpartition("return")[2].count("%")
    with tempfile.TemporaryDirectory() as directory:
        printed = harness.succeed(
            harness.BIN / "tensor-run",
            source,
            "--profile",
            "--multiprocessors=1",
            *options,
            *harness.save_inputs(inputs, Path(directory)),
            *(f"--output={directory}/{n}.npy" for n in range(count)),
        )
    titles, *rows = map(str.split, printed.splitlines())
    assert rows
    return [dict(zip(titles, row, strict=True)) for row in rows]


def total(launches, column):
    return sum(int(launch[column]) for launch in launches)


def in_flight(launch):
    machine.require(launch["in-flight"] != "-", "nvdisasm")
    return int(launch["in-flight"])
