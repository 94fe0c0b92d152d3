"""Times the workloads beside a plain copy, eager PyTorch and Inductor, and checks each result."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensor_dialect as td
import torch
from timing import time_device, time_in_turns
from workloads import WORKLOADS, Function, Tensors, Workload, as_tuple, nbytes

# More than any cache holds.
ROTATED_BYTES = 400_000_000
OURS = {"fallback": False, "cache": False, "specialize_after": 0}
CONTENDERS: dict[str, Callable[[Function, Tensors], Any]] = {
    "eager": lambda f, x: f,
    "inductor": lambda f, x: torch.compile(f, fullgraph=True, dynamic=False),
    "ours": lambda f, x: td.torch.export(f, x, options=OURS),
    "dynamic": lambda f, x: td.torch.export(f, x, dynamic=True, options=OURS),
    "compile": lambda f, x: torch.compile(
        f, backend="tensor_dialect", fullgraph=True, dynamic=False, options=OURS
    ),
}
Row = dict[str, Any]


def measure_copy(device: str) -> float:
    """Bytes read and written in a second, between buffers that exist already."""
    source = torch.ones(2**26, device=device)
    times = time_in_turns({"copy": torch.zeros_like(source).copy_}, [(source,)], device, rounds=15)
    return 2 * nbytes(source) / statistics.median(times["copy"])


def check(results: Tensors, expected: Tensors) -> None:
    for result, wanted in zip(results, expected, strict=True):
        if not torch.equal(result, wanted):
            torch.testing.assert_close(result, wanted, rtol=1e-5, atol=1e-3)


def measure(name: str, work: Workload, contenders: list[str], device: str) -> Row:
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(device):
        inputs = [work.make(True)]
        inputs += [work.make(True) for _ in range(min(7, ROTATED_BYTES // nbytes(*inputs[0])))]
    expected = as_tuple(work.fn(*inputs[0]))
    row: Row = {"name": name, "group": work.group, "bytes": work.min_bytes(inputs[0], expected)}
    functions, row["first_call"] = {}, {}
    for contender in contenders:
        print(f"{name}: {contender}", file=sys.stderr)
        start = time.perf_counter()
        functions[contender] = CONTENDERS[contender](work.fn, inputs[0])
        results = as_tuple(functions[contender](*inputs[0]))
        row["first_call"][contender] = time.perf_counter() - start
        # Inductor rounds otherwise.
        if contender != "inductor":
            check(results, expected)
        del results
    del expected
    times = time_in_turns(functions, inputs, device, seconds=0.5)
    row["seconds"] = {contender: statistics.median(x) for contender, x in times.items()}
    if device != "cpu":
        row["device_seconds"] = {
            contender: time_device(f, inputs) for contender, f in functions.items()
        }
    return row


def find_speedup(row: Row) -> float:
    """Over the faster of PyTorch's two modes."""
    seconds: dict[str, float] = row["seconds"]
    return min(seconds[peer] for peer in ("eager", "inductor") if peer in seconds) / seconds["ours"]


def spell_row(row: Row, bandwidth: float) -> str:
    cells = [row["name"], f"{row['bytes'] / bandwidth * 1e3:.3g}"]
    for contender, seconds in row["seconds"].items():
        busy = row.get("device_seconds", {}).get(contender)
        cells.append(f"{seconds * 1e3:.3g}" + (f" ({busy * 1e3:.3g})" if busy else ""))
    return f"| {' | '.join(cells)} | {find_speedup(row):.1f} |"


def summarize(rows: list[Row], bandwidth: float) -> None:
    mean = statistics.geometric_mean
    for group in dict.fromkeys(row["group"] for row in rows):
        members = [row for row in rows if row["group"] == group]
        share = mean(row["bytes"] / bandwidth / row["seconds"]["ours"] for row in members)
        speedups = list(map(find_speedup, members))
        print(
            f"{group}: {mean(speedups):.2f} times PyTorch, at least {min(speedups):.2f}; {share:.0%} of the copy"
        )
    if "dynamic" in rows[0]["seconds"]:
        print(
            f"dynamic over static: {mean(x['seconds']['dynamic'] / x['seconds']['ours'] for x in rows):.2f}"
        )
    for contender in rows[0]["first_call"].keys() - {"eager"}:
        print(f"first call, {contender}: {mean(x['first_call'][contender] for x in rows):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every workload")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument(
        "--without", nargs="+", default=[], choices=["inductor", "dynamic", "compile"]
    )
    parser.add_argument("--json", type=Path, help="where to write every figure")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - WORKLOADS.keys():
        parser.error(f"there is no workload {unknown.pop()}")
    contenders = [name for name in CONTENDERS if name not in arguments.without]

    torch.set_grad_enabled(False)
    bandwidth = measure_copy(arguments.device)
    print(f"PyTorch {torch.__version__}, {arguments.device}, {torch.get_num_threads()} threads")
    print(f"A copy moves {bandwidth / 1e9:.1f} GB/s. Times are in milliseconds.\n")
    print(
        f"| workload | floor | {' | '.join(contenders)} | speed-up |\n{'|---' * (len(contenders) + 3)}|"
    )
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        for name in arguments.names or WORKLOADS:
            rows.append(measure(name, WORKLOADS[name], contenders, arguments.device))
            print(spell_row(rows[-1], bandwidth), flush=True)
    print()
    summarize(rows, bandwidth)
    if arguments.json:
        arguments.json.write_text(json.dumps({"bandwidth": bandwidth, "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
