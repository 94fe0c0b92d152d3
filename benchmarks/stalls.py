"""The slowest of 10,000 calls whose sizes change, while variants for those sizes are compiled."""

import gc
import random
import statistics
import time

import allocator
import tensor_dialect as td
import torch

CALLS, SIZES = 10_000, 20
# One thread runs the first, and all of them the second.
ROWS = {"small": range(8, 40), "large": range(500, 3000)}


def select_and_turn(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x[x > 0] * 2, x.t().contiguous() + 1


def time_calls(rows: range) -> list[float]:
    torch.compiler.reset()
    function = td.torch.compile(select_and_turn, dynamic=True, cache=False)
    inputs = [torch.randn(n, 64) for n in random.sample(rows, SIZES)]
    function(inputs[0])
    # Tracing leaves much garbage, and a full collection would be the slowest call.
    gc.collect()
    times = []
    for x in random.choices(inputs, k=CALLS):
        start = time.perf_counter()
        function(x)
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    allocator.restart_with_reuse()
    random.seed(0)
    for name, rows in ROWS.items():
        times = time_calls(rows)
        print(
            f"{name}: median {1e3 * statistics.median(times):.3f} ms, most {1e3 * max(times):.2f}"
        )


if __name__ == "__main__":
    main()
