"""Workloads that vary in one respect, and random layouts. The group names the sweep."""

import math
import random
from collections.abc import Callable

import torch
from torch import Tensor
from workloads import WORKLOADS, Function, Workload, nbytes

SIZES = [10**power for power in range(3, 10)]
RATES = [0.001, 0.01, 0.1, 0.5, 0.9, 1]
DTYPES = [torch.uint8, torch.float16, torch.float32, torch.int64]
LAYOUT_BYTES = 48 << 20


def vary(group: str, function: Function, make: Callable[[], Tensor]) -> Workload:
    return Workload(group, function, lambda _: (make(),), lambda ins, outs: nbytes(*ins, *outs))


def flags(count: int, rate: float) -> Tensor:
    return torch.empty(count, dtype=torch.bool).bernoulli_(rate)


def square(count: int) -> Tensor:
    return torch.randint(256, (math.isqrt(count),) * 2, dtype=torch.uint8)


def by_size(count: int) -> dict[str, Workload]:
    kinds: dict[str, tuple[str, Callable[[], Tensor]]] = {
        "tile": ("tile_2d", lambda: square(count // 16)),
        "transpose": ("transpose_u8", lambda: square(count)),
        "nonzero": ("nonzero_sparse", lambda: flags(count, 0.01)),
    }
    return {
        f"{kind} {count:.0e}": vary(f"{kind} by size", WORKLOADS[name].fn, make)
        for kind, (name, make) in kinds.items()
    }


def by_rate(rate: float) -> dict[str, Workload]:
    kinds: dict[str, tuple[str, Callable[[], Tensor]]] = {
        "nonzero": ("nonzero_dense", lambda: flags(2**25, rate)),
        "select": ("select_positive", lambda: torch.rand(2**25) - (1 - rate)),
    }
    return {
        f"{kind} {rate}": vary(f"{kind} by keep rate", WORKLOADS[name].fn, make)
        for kind, (name, make) in kinds.items()
    }


def make_sweeps() -> dict[str, Workload]:
    steps = [*map(by_size, SIZES), *map(by_rate, RATES)]
    return {name: work for step in steps for name, work in step.items()}


def make_layout(seed: int) -> tuple[str, Workload]:
    """A copy of a view that may be permuted, stepped and tiled, with short and odd dimensions."""
    draw = random.Random(seed)
    dtype, rank = draw.choice(DTYPES), draw.randint(2, 5)
    order, repeats, steps = draw.sample(range(rank), rank), [1] * rank, [1] * rank
    repeats[draw.randrange(rank)] = draw.choice([1, 1, 1, 2, 5])
    steps[draw.randrange(rank)] = draw.choice([1, 1, 1, 2, 3])
    room, shape = LAYOUT_BYTES // dtype.itemsize // math.prod(repeats), []
    for _ in range(rank - 1):
        shape.append(min(draw.choice([2, 3, 4, 7, 16, 24, 33, 64, 100, 257, 1024]), room // 32 + 2))
        room //= shape[-1]
    shape.insert(draw.randrange(rank), max(room, 2))

    def copy(x: Tensor) -> Tensor:
        view = x[tuple(slice(None, None, step) for step in steps)].permute(order)
        return view.repeat(repeats)

    def count_bytes(ins: tuple[Tensor, ...], outs: tuple[Tensor, ...]) -> int:
        return nbytes(*ins) // math.prod(steps[:-1]) + nbytes(*outs)

    name = f"{seed}: {str(dtype)[6:]}{shape} steps {steps} order {order} repeats {repeats}"
    return name, Workload(
        "layouts", copy, lambda _: (torch.randint(99, shape, dtype=dtype),), count_bytes
    )


def find_workload(name: str) -> Workload:
    """By its name in `workloads`, in a sweep, or as a random layout."""
    seed = name.partition(":")[0]
    if seed.lstrip("-").isdigit():
        return make_layout(int(seed))[1]
    return (WORKLOADS | make_sweeps())[name]
