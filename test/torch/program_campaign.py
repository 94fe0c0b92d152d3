"""Runs a range of random PyTorch programs, and prints each failure, shrunk.

.venv/bin/python test/torch/program_campaign.py 0:20000 --jobs 2
.venv/bin/python test/torch/program_campaign.py failure.py
"""

import argparse
import logging
import multiprocessing
import os
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from program_judge import MismatchError, UntraceableError, run_source
from programs import AmbiguousError, find_inexact, find_names, generate, replay

SECONDS_FOR_A_PROGRAM = 60
SECONDS_FOR_SHRINKING = 300
# Dynamo does not give back all of its memory.
PROGRAMS_FOR_A_PROCESS = 1000
PASSED, UNTRACEABLE = "passed", "untraceable"


def judge(program):
    """The first line is the kind of the outcome."""
    try:
        run_source(program.spell())
    except UntraceableError:
        return UNTRACEABLE
    except MismatchError as mismatch:
        return str(mismatch)
    return PASSED


def judge_changed(program):
    try:
        for call in range(program.calls):
            replay(program.arguments, program.steps, call)
    except AmbiguousError:
        return "ambiguous"
    return judge(program)


def cut(program, name):
    """Makes an argument of a step's result."""
    names, texts = list(program.steps), []
    before = {x: program.steps[x] for x in names[: names.index(name) + 1]}
    for call in range(program.calls):
        x = replay(program.arguments, before, call).get(name)
        if x is None or x.is_complex():
            return None
        span = 1 + sum(
            (size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True)
        )
        elements = x.as_strided([span if x.numel() else 0], [1]).tolist()
        if len(elements) > 300:
            return None
        view = f"as_strided({tuple(x.shape)}, {x.stride()}).detach()"
        texts.append(f"torch.tensor({elements}, dtype={x.dtype}).{view}")
    steps = {x: step for x, step in program.steps.items() if x != name}
    return replace(program, arguments=program.arguments | {name: tuple(texts)}, steps=steps)


def serve(connection):
    torch.set_num_threads(1)
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(*arguments))
        except Exception:
            connection.send(f"fault of the test\n{traceback.format_exc()}")


class Worker:
    """A process of its own, so that a crash or a hang in native code is one more outcome."""

    def __init__(self, seconds=SECONDS_FOR_A_PROGRAM):
        self.seconds, self.process, self.requests = seconds, None, 0

    def start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch._dynamo", "tensor_dialect.torch"])
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
        self.process, self.requests = None, 0

    def ask(self, function, *arguments):
        if self.requests == 2 * PROGRAMS_FOR_A_PROCESS:
            self.stop()
        if not self.process:
            self.start()
        self.requests += 1
        self.connection.send((function, arguments))
        try:
            if self.connection.poll(self.seconds):
                return self.connection.recv()
            outcome = f"hang\nno end in {self.seconds} s"
        except (EOFError, ConnectionError):
            self.process.join()
            outcome = f"crash\nthe process ended with {self.process.exitcode}"
        self.stop()
        return outcome


def prune(program):
    """Without what no result and no write needs."""
    needed, steps = set(program.results), {}
    for name, step in reversed(program.steps.items()):
        if name in needed or step.writes:
            needed.update(find_names(step.text))
            steps = {name: step} | steps
    for name, texts in reversed(program.arguments.items()):
        needed.update(find_names(" ".join(texts)) if name in needed else ())
    arguments = {name: texts for name, texts in program.arguments.items() if name in needed}
    arguments = arguments or dict([next(iter(program.arguments.items()))])
    return replace(program, arguments=arguments, steps=steps)


def bypass(program, name):
    """Its readers get its first operand."""
    operand = next(iter(find_names(program.steps[name].text)), None)

    def rename(text):
        return re.sub(rf"\b{name}\b", operand, text)

    if operand is None:
        return None
    steps = {
        x: replace(step, text=rename(step.text), needs=rename(step.needs))
        for x, step in program.steps.items()
        if x != name
    }
    return replace(program, steps=steps, results=tuple(dict.fromkeys(map(rename, program.results))))


def find_smaller(program, worker):
    for name in program.steps:
        yield replace(program, results=(name,))
    for name in program.results if len(program.results) > 1 else ():
        yield replace(program, results=tuple(x for x in program.results if x != name))
    for call in reversed(range(program.calls)) if program.calls > 1 else ():
        rest = {x: texts[:call] + texts[call + 1 :] for x, texts in program.arguments.items()}
        yield replace(program, arguments=rest)
    for name in reversed(program.steps):
        yield bypass(program, name)
        if name not in program.results and name not in find_inexact(program.steps):
            yield worker.ask(cut, program, name)
    for change in ({"gradients": False}, {"dynamic": False}, {"target": "cpu"}, {"options": {}}):
        yield replace(program, settings=program.settings | change)
    for name, texts in program.arguments.items():
        plain = (re.sub(r"\), '\w+', ", "), 'rows', ", text) for text in texts)
        yield replace(program, arguments=program.arguments | {name: tuple(plain)})


def weigh(program):
    text = program.spell()
    return len(program.steps), program.calls, len(program.results), -text.count("'rows'"), len(text)


def shrink(program, outcome, worker, judge_changed=judge_changed):
    """The smallest program found whose outcome is of the same kind, and that outcome."""
    deadline, tried = time.monotonic() + SECONDS_FOR_SHRINKING, set()
    while time.monotonic() < deadline:
        for smaller in find_smaller(program, worker):
            if not isinstance(smaller, type(program)) or time.monotonic() > deadline:
                continue
            smaller = prune(smaller)
            if weigh(smaller) >= weigh(program) or smaller.spell() in tried:
                continue
            tried.add(smaller.spell())
            found = worker.ask(judge_changed, smaller)
            if found.partition("\n")[0] == outcome.partition("\n")[0]:
                program, outcome = smaller, found
                break
        else:
            break
    return program, outcome


def try_seed(seed, targets, worker, shrinks=True):
    """`PASSED`, `UNTRACEABLE`, or a report that is a Python program."""
    program = worker.ask(generate, seed, targets)
    if isinstance(program, str):
        return f"# seed {seed}, while it was drawn in eager: {program}"
    outcome = worker.ask(judge, program)
    if outcome in (PASSED, UNTRACEABLE):
        return outcome
    if shrinks:
        program, outcome = shrink(program, outcome, worker)
    comment = f"seed {seed}: {outcome}".strip().replace("\n", "\n# ")
    return f"# {comment}\n{program.spell()}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("seeds", help="such as 0:1000 or 7,19; or a file with a printed program")
    parser.add_argument("--targets", nargs="+", default=["cpu", "gpu-sim"], help="most: the first")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=int, default=SECONDS_FOR_A_PROGRAM, help="for a program")
    parser.add_argument("--no-shrinking", action="store_true")
    options = parser.parse_args()
    if options.seeds.endswith(".py"):
        return run_source(Path(options.seeds).read_text())
    os.environ.setdefault("TD_THREADS", "1")
    numbers = list(map(int, re.split("[:,]", options.seeds)))
    seeds = iter(range(*numbers) if ":" in options.seeds else numbers)
    outcomes, start = [], time.monotonic()

    def work(job):
        worker = Worker(options.seconds)
        for seed in seeds:
            outcome = try_seed(seed, options.targets, worker, not options.no_shrinking)
            outcomes.append(outcome if outcome in (PASSED, UNTRACEABLE) else "failed")
            if outcomes[-1] == "failed":
                print(outcome, flush=True)
            if len(outcomes) % 500 == 0:
                print(f"# at seed {seed}: {dict(Counter(outcomes))}", flush=True)
        worker.stop()

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(work, range(options.jobs)))
    print(
        f"# {len(outcomes)} programs in {time.monotonic() - start:.0f} s: {dict(Counter(outcomes))}"
    )
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
