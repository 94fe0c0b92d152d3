"""What a call from Python and a compilation cost, beside NumPy and a cold compile."""

import statistics
import tempfile
import time
from collections.abc import Callable

import numpy as np
import tensor_dialect as td

SOURCE = """func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = td.tile %x [2, 2] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}"""
ROUNDS = 15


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


if __name__ == "__main__":
    main()
