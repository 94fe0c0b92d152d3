"""Checks and times the contenders, for supervisor.py."""

import contextlib
import dataclasses
import json
import os
import statistics
import sys
import time
import traceback
from collections.abc import Iterator
from typing import Any

import allocator
import sweeps
import tensor_dialect as td
import torch
from contenders import CONTENDERS
from figures import PEERS, Row
from supervisor import WARM_UP, Order
from timing import find_peak_bytes, measure_copy, time_device, time_in_turns
from workloads import Tensors, Workload, as_tuple, nbytes

# More than any cache holds.
ROTATED_BYTES = 400_000_000
# Imports and the compilers' own start count towards no workload.
WARM_UP_WORK = Workload("", lambda x: x.flip(0) + 1, lambda _: (torch.ones(99),), lambda *_: 1)


def check(contender: str, results: Tensors, expected: Tensors) -> None:
    for result, wanted in zip(results, expected, strict=True):
        result = td.torch.trim(result) if contender == "replay" else torch.from_dlpack(result)
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        is_narrow = result.is_floating_point() and result.itemsize < 4
        if result.is_floating_point() and result.itemsize == 1:
            result, wanted = result.half(), wanted.half()
        if torch.equal(result, wanted):
            continue
        # These two round a chain of ops only once, which moves an 8-bit float by up to an eighth.
        if contender in ("inductor", "xla"):
            torch.testing.assert_close(result.float(), wanted.float(), rtol=0.13, atol=0.1)
        else:
            # Ours differs in `math` functions and in the order of sums, by a rounding or two.
            rtol = 2 * torch.finfo(result.dtype).eps if is_narrow else 1e-5
            torch.testing.assert_close(result, wanted, rtol=rtol, atol=1e-3)


def find_effects(work: Workload, function: Any, inputs: Tensors) -> Tensors:
    """The results of a call; for an update, a copy of the first argument after it."""
    if work.group != "update":
        return as_tuple(function(*inputs))
    target = inputs[0].clone()
    function(target, *inputs[1:])
    return (target,)


class Worker:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.device = "cuda" if order.target == "cuda" else "cpu"
        self.failed: set[str] = set()

    def send(self, *event: Any) -> None:
        os.write(self.order.channel, json.dumps(event).encode() + b"\n")

    @contextlib.contextmanager
    def attempt(self, name: str, contender: str = "") -> Iterator[None]:
        self.send("begin", name, contender)
        wait = torch.get_device_module(self.device).synchronize
        try:
            yield
            wait()
        except Exception as error:
            traceback.print_exc()
            self.failed.add(contender)
            self.send("failed", name, contender, f"{type(error).__name__}: {error}"[:2000])
            # After a kernel's fault, only a new process can use the GPU again.
            try:
                wait()
            except RuntimeError:
                sys.exit(1)
        if contender:
            self.send("begin", name, "")

    def describe_machine(self) -> None:
        self.order.bandwidth = measure_copy(self.device)
        if self.device == "cuda":
            place = torch.cuda.get_device_name()
        else:
            place = f"{torch.get_num_threads()} CPU threads, {allocator.describe()}"
        if self.order.target == "gpu-sim":
            place = f"A rehearsal in gpu-sim; {place}"
        title = (
            f"{place}, PyTorch {torch.__version__}, copy at {self.order.bandwidth / 1e9:.1f} GB/s"
        )
        self.send("machine", title, self.order.bandwidth)

    def make_inputs(self, work: Workload) -> list[Tensors]:
        torch.manual_seed(0)
        torch.compiler.reset()
        is_full = self.order.target != "gpu-sim"
        with torch.device(self.device):
            first = work.make(is_full)
            more = min(7, ROTATED_BYTES // nbytes(*first))
            return [first, *(work.make(is_full) for _ in range(more))]

    def measure_from_mlir(self, row: Row, text: str, inputs: Tensors) -> None:
        start = time.perf_counter()
        function = td.compile(text, self.order.target, cache=False)
        row.from_mlir = time.perf_counter() - start
        results = as_tuple(function(*inputs))
        row.extra_bytes["ours"] = max(function.statistics.peak_bytes - nbytes(*results), 0)

    def time_walls(self, name: str, work: Workload, contenders: list[str]) -> dict[str, Any]:
        inputs = self.make_inputs(work)
        expected = find_effects(work, work.fn, inputs[0])
        updates = work.group == "update"
        floor = work.min_bytes(inputs[0], expected) / self.order.bandwidth
        row = Row(name, work.group, floor, nbytes(*inputs[0]))
        functions: dict[str, Any] = {}
        for contender in contenders:
            with self.attempt(name, contender):
                start = time.perf_counter()
                function: Any = CONTENDERS[contender](work, inputs[0], self.order.target)
                if not function:
                    continue
                results = find_effects(work, function, inputs[0])
                first_call = time.perf_counter() - start
                # The calls before have changed an update's argument.
                expected = find_effects(work, work.fn, inputs[0]) if updates else expected
                check(contender, results, expected)
                del results
                # A fault that shows only while they take turns would lose the whole row.
                for others in inputs[1:]:
                    function(*others)
                if contender == "ours":
                    self.measure_from_mlir(row, function.mlir, inputs[0])
                functions[contender], row.first_call[contender] = function, first_call
        del expected
        times = time_in_turns(functions, inputs, self.device, seconds=0.5)
        row.wall = {contender: statistics.median(x) for contender, x in times.items()}
        return dataclasses.asdict(row)

    def profile(self, name: str, work: Workload, contenders: list[str]) -> dict[str, Any]:
        inputs = self.make_inputs(work)
        busy, extra_bytes = {}, {}
        weighed = ("eager", "inductor")
        wanted = weighed if self.order.target == "cpu" else (*PEERS, "ours", "replay")
        for contender in filter(wanted.__contains__, contenders):
            with self.attempt(name, contender):
                if not (function := CONTENDERS[contender](work, inputs[0], self.order.target)):
                    continue
                function(*inputs[0])
                if self.device == "cuda" and (seconds := time_device(function, inputs)):
                    busy[contender] = seconds
                if contender in weighed:
                    kept = nbytes(*as_tuple(function(*inputs[0])))
                    extra_bytes[contender] = find_peak_bytes(function, inputs[0]) - kept
        return {"device": busy, "extra_bytes": extra_bytes}

    def run(self) -> None:
        torch.set_grad_enabled(False)
        if not self.order.bandwidth:
            self.describe_machine()
        measure = self.time_walls if self.order.phase == "wall" else self.profile
        entries = self.order.entries
        warming = entries.pop(WARM_UP)
        if self.order.phase == "wall":
            self.time_walls(WARM_UP, WARM_UP_WORK, warming)
        out = self.failed.intersection(PEERS)
        for name, contenders in entries.items():
            print(f"{self.order.phase}: {name}", file=sys.stderr)
            with self.attempt(name):
                work = sweeps.find_workload(name)
                self.send(
                    "done", name, measure(name, work, [x for x in contenders if x not in out])
                )


if __name__ == "__main__":
    Worker(Order(**json.loads(sys.argv[-1]))).run()
