"""Runs a range of random programs, and prints each failure, shrunk.

.venv/bin/python test/fuzz/campaign.py 0:100000 --targets cpu gpu-sim
"""

import argparse
import multiprocessing
import os
import signal
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "support"))

import machine

BATCH = 250
SECONDS_FOR_A_CASE = 600


def work(progress, stop, options, failures):
    """In a process of its own, which a fault in compiled code or a hang ends."""
    import trial

    while progress.value < stop:
        signal.alarm(SECONDS_FOR_A_CASE)
        case = trial.draw(progress.value, options.targets, options.nested)
        try:
            report = (error := trial.find_mismatch(case)) and trial.describe(case, error)
        except Exception:
            report = traceback.format_exc()
        if report:
            failures.value += 1
            print(f"seed {case.seed}: {report}", flush=True)
        progress.value += 1


def run_batch(seeds, options):
    """Gives the number of failures."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    progress, failures = context.Value("q", seeds.start), context.Value("q", 0)
    while progress.value < seeds.stop:
        worker = context.Process(target=work, args=(progress, seeds.stop, options, failures))
        worker.start()
        worker.join()
        if worker.exitcode != 0:
            print(f"seed {progress.value}: the process ended with {worker.exitcode}", flush=True)
            failures.value += 1
            progress.value += 1
    print(f"seeds {seeds.start}:{seeds.stop}: {failures.value} failed", flush=True)
    return failures.value


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("seeds", help="such as 0:1000")
    parser.add_argument("--targets", nargs="*", help="by default those of the tests")
    parser.add_argument("--nested", action="store_true", help="in control flow and calls")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    try:
        if options.targets is None:
            options.targets = machine.targets()
        elif options.targets:
            options.targets = machine.read_targets(",".join(options.targets))
    except pytest.UsageError as error:
        parser.error(str(error))
    seeds = range(*map(int, options.seeds.split(":")))
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = sum(pool.map(lambda batch: run_batch(batch, options), batches))
    print(f"{failures} of {len(seeds)} programs failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
