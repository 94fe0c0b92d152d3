"""Times the workloads beside a plain copy and the peers, and checks each result."""

import argparse
import dataclasses
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import report
import sweeps
import tensor_dialect as td
import torch
from contenders import CONTENDERS
from timing import find_peak_bytes, time_device, time_in_turns
from workloads import WORKLOADS, Tensors, Workload, as_tuple, nbytes

# More than any cache holds.
ROTATED_BYTES = 400_000_000
ONLY_ON_GPU = ("xla", "cub", "replay")


def measure_copy(device: str) -> float:
    """Bytes read and written in a second, between buffers that exist already."""
    source = torch.ones(2**26, device=device)
    times = time_in_turns({"copy": torch.zeros_like(source).copy_}, [(source,)], device, rounds=15)
    return 2 * nbytes(source) / statistics.median(times["copy"])


def check(contender: str, results: Tensors, expected: Tensors) -> None:
    for result, wanted in zip(results, expected, strict=True):
        result = td.torch.trim(result) if contender == "replay" else torch.from_dlpack(result)
        if torch.equal(result, wanted):
            continue
        # These two round a chain of ops only once, and ours differs in exp alone.
        if contender in ("inductor", "xla"):
            torch.testing.assert_close(result.float(), wanted.float(), rtol=0.05, atol=0.1)
        else:
            torch.testing.assert_close(result, wanted, rtol=1e-5, atol=1e-3)


def measure_from_mlir(row: report.Row, text: str, inputs: Tensors, device: str) -> None:
    start = time.perf_counter()
    function = td.compile(text, device, cache=False)
    row.from_mlir = time.perf_counter() - start
    results = as_tuple(function(*inputs))
    row.extra_bytes["ours"] = function.statistics.peak_bytes - nbytes(*results)


def measure(
    name: str, work: Workload, contenders: list[str], device: str, bandwidth: float
) -> report.Row:
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(device):
        inputs = [work.make(True)]
        inputs += [work.make(True) for _ in range(min(7, ROTATED_BYTES // nbytes(*inputs[0])))]
    expected = as_tuple(work.fn(*inputs[0]))
    floor = work.min_bytes(inputs[0], expected) / bandwidth
    row = report.Row(name, work.group, floor, nbytes(*inputs[0]))
    functions: dict[str, Any] = {}
    for contender in contenders:
        print(f"{name}: {contender}", file=sys.stderr)
        start = time.perf_counter()
        if not (function := CONTENDERS[contender](work, inputs[0])):
            continue
        results = as_tuple(function(*inputs[0]))
        row.first_call[contender] = time.perf_counter() - start
        check(contender, results, expected)
        functions[contender] = function
        del results
        if contender in ("eager", "inductor"):
            row.extra_bytes[contender] = find_peak_bytes(function, inputs[0]) - nbytes(*expected)
    del expected
    measure_from_mlir(row, functions["ours"].mlir, inputs[0], device)

    times = time_in_turns(functions, inputs, device, seconds=0.5)
    row.wall = {contender: statistics.median(x) for contender, x in times.items()}
    if device != "cpu":
        row.device = {contender: time_device(f, inputs) for contender, f in functions.items()}
    return row


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every workload")
    parser.add_argument("--sweep", action="store_true", help="sizes and keep rates instead")
    parser.add_argument("--layouts", nargs="+", type=int, help="the random layouts of these seeds")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    optional = [name for name in CONTENDERS if name not in ("eager", "ours")]
    parser.add_argument("--without", nargs="*", default=[], choices=optional)
    parser.add_argument("--xla", action="store_true", help="on the CPU too")
    parser.add_argument("--json", type=Path, help="where to write every figure")
    parser.add_argument("--plot", type=Path, help="where to draw them, as .svg or .png")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - WORKLOADS.keys():
        parser.error(f"there is no workload {unknown.pop()}")
    if arguments.device == "cpu":
        arguments.without += [x for x in ONLY_ON_GPU if not (x == "xla" and arguments.xla)]
    return arguments


def warm_up(contenders: list[str], device: str) -> None:
    """Imports and the compilers' own start count towards no workload."""
    work = Workload("", lambda x: x.flip(0) + 1, lambda _: (torch.ones(99),), lambda *_: 1)
    measure("warming up", work, contenders, device, 1)


def main() -> None:
    arguments = parse_arguments()
    device, contenders = arguments.device, [x for x in CONTENDERS if x not in arguments.without]
    works = {name: WORKLOADS[name] for name in arguments.names or WORKLOADS}
    if arguments.sweep:
        works = sweeps.make_sweeps()
    elif arguments.layouts:
        works = dict(map(sweeps.make_layout, arguments.layouts))

    torch.set_grad_enabled(False)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    bandwidth = measure_copy(device)
    place = (
        f"{torch.get_num_threads()} CPU threads"
        if device == "cpu"
        else torch.cuda.get_device_name()
    )
    title = f"{place}, PyTorch {torch.__version__}, copy at {bandwidth / 1e9:.1f} GB/s"
    print(f"{title}. Times are in milliseconds.\n\n{report.spell_header(contenders)}")
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        warm_up(contenders, device)
        for name, work in works.items():
            rows.append(measure(name, work, contenders, device, bandwidth))
            print(report.spell_row(rows[-1], contenders), flush=True)
    print("", *report.summarize(rows), sep="\n")
    if arguments.json:
        figures = {"title": title, "rows": list(map(dataclasses.asdict, rows))}
        arguments.json.write_text(json.dumps(figures, indent=1))
    if arguments.plot:
        report.plot(rows, title, arguments.plot)


if __name__ == "__main__":
    main()
