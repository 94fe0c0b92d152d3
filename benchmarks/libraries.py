"""Unmodified library code: its results and times in eager PyTorch, with Inductor, and with ours."""

import argparse
import statistics
import time
from typing import Any

import allocator
import tensor_dialect as td
import torch
from library_code import CASES
from timing import time_in_turns
from torch.utils import _pytree as pytree

SEEDS = 3


def settle_ties(name: str, results: Any) -> Any:
    """Equal scores may come in any order, so a detector's results are compared as sorted sets."""
    if name not in ("retinanet", "ssd", "faster_rcnn"):
        return results
    return pytree.tree_map(lambda x: x.sort(0).values, results)


def measure(name: str, seconds: float) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds of a call, and of the first calls, which compile."""
    torch.manual_seed(0)
    function, make_arguments = CASES[name]()
    inputs = [make_arguments() for _ in range(SEEDS)]
    torch.compiler.reset()
    functions = {"inductor": torch.compile(function), "ours": td.torch.compile(function)}
    firsts = {}
    for peer, compiled in functions.items():
        start = time.perf_counter()
        results = [compiled(*arguments) for arguments in inputs]
        firsts[peer] = time.perf_counter() - start
        for found, arguments in zip(results, inputs, strict=True) if peer == "ours" else ():
            pair = (settle_ties(name, x) for x in (found, function(*arguments)))
            torch.testing.assert_close(*pair, rtol=1e-4, atol=1e-4)
    times = time_in_turns({"eager": function, **functions}, inputs, "cpu", 10, seconds)
    return {peer: statistics.median(samples) for peer, samples in times.items()}, firsts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(CASES)}")
    parser.add_argument("--seconds", type=float, default=3, help="of timing, for each case")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    allocator.restart_with_reuse()

    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads, {allocator.describe()}")
    print("\n| code | eager, ms | inductor | ours | speed-up | compiling, s: inductor | ours |")
    print("|---" * 7 + "|")
    gains = []
    for name in arguments.names or CASES:
        with torch.no_grad():
            times, firsts = measure(name, arguments.seconds)
        gains.append(min(times["eager"], times["inductor"]) / times["ours"])
        cells = [f"{1e3 * times[peer]:.3g}" for peer in ("eager", "inductor", "ours")]
        cells += [f"{gains[-1]:.2f}", f"{firsts['inductor']:.1f}", f"{firsts['ours']:.1f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nspeed-up: {statistics.geometric_mean(gains):.2f} in the geometric mean")


if __name__ == "__main__":
    main()
