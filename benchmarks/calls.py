"""What a call from Python and a compilation cost, beside NumPy, eager and a cold compile."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import tensor_dialect as td
import torch

SOURCE = """func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = td.tile %x [2, 2] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}"""
ROUNDS = 15


def assign_row(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    x[3] = y[5]
    return x


# On two tensors of 40 x 25.
SMALL: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "x + 1": lambda x, y: x + 1,
    "x * y": lambda x, y: x * y,
    "(x * y).relu()": lambda x, y: (x * y).relu(),
    "x.t().contiguous()": lambda x, y: x.t().contiguous(),
    "x.sum()": lambda x, y: x.sum(),
    "x[y > 0]": lambda x, y: x[y > 0],
    "x.add_(y)": lambda x, y: x.add_(y),
    "x[3] = y[5]": assign_row,
}


def medians(calls: int, *works: Callable[[], object]) -> list[float]:
    """Seconds for each call. The works take turns, and their first round only warms up."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                work()
            own.append((time.perf_counter() - start) / calls)
    return [statistics.median(own[1:]) for own in times]


def time_small_calls() -> None:
    tensors = torch.randn(40, 25), torch.randn(40, 25)
    for name, function in SMALL.items():
        works = (partial(x, *tensors) for x in (td.torch.export(function, tensors), function))
        ours, eager = medians(5000, *works)
        print(f"{name}: {ours * 1e6:.2f} us; eager: {eager * 1e6:.2f} us")


def time_long_concatenation() -> None:
    parts = [torch.rand(50, 3 + number) for number in range(100)]
    text = td.torch.export(lambda *x: torch.cat(x, 1), parts, dynamic=True, cache=False).mlir
    start = time.perf_counter()
    td.compile(text, cache=False)
    print(f"compiling a cat of 100 tensors of unknown sizes: {time.perf_counter() - start:.2f} s")


def main() -> None:
    x, f = np.ones((2, 3), np.float32), td.compile(SOURCE, cache=False)
    np.testing.assert_array_equal(f(x), np.tile(x, (2, 2)))
    ours, peer = medians(20_000, lambda: f(x), lambda: np.tile(x, (2, 2)))
    print(f"a call: {ours * 1e6:.2f} us; numpy.tile: {peer * 1e6:.2f} us")
    with tempfile.TemporaryDirectory() as folder:
        cold, hit = medians(
            1, lambda: td.compile(SOURCE, cache=False), lambda: td.compile(SOURCE, cache=folder)
        )
    print(f"a cold compile: {cold * 1e3:.1f} ms")
    print(f"a cache hit: {hit * 1e3:.2f} ms, {cold / hit:.0f} times as fast")
    time_small_calls()
    time_long_concatenation()


if __name__ == "__main__":
    main()
