"""A lone sort, top-k or unique on the CPU, beside PyTorch, NumPy and Polars.

Each result is first checked against PyTorch's. Times are in nanoseconds for a key.
"""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import allocator
import numpy as np
import polars as pl
import tensor_dialect as td
import torch
from timing import time_in_turns

K = 100


@dataclass(frozen=True)
class Task:
    """The same function in each library. Ours is compiled from the first."""

    torch: Callable[[torch.Tensor], torch.Tensor]
    numpy: Callable[[Any], Any]
    polars: Callable[[pl.Series], Any]


TASKS = {
    "sort": Task(lambda x: x.sort().values, np.sort, pl.Series.sort),
    # NumPy's default is not stable, and is its fastest.
    "argsort": Task(lambda x: x.argsort(stable=True), np.argsort, pl.Series.arg_sort),
    "top_k": Task(
        lambda x: x.topk(K).values,
        lambda x: np.sort(np.partition(x, -K)[-K:]),
        lambda x: x.top_k(K),
    ),
    "unique": Task(torch.unique, np.unique, lambda x: x.unique().sort()),
}
KINDS = ("random", "sorted", "few")


def make_keys(kind: str, count: int, dtype: torch.dtype) -> torch.Tensor:
    keys = torch.randn(count) if dtype.is_floating_point else torch.randint(2**62, (count,))
    if kind == "few":
        return keys[torch.randint(16, (count,))]
    return torch.from_numpy(np.sort(keys.numpy())) if kind == "sorted" else keys


def measure(task: Task, keys: torch.Tensor, peers: list[str]) -> dict[str, float]:
    ours = td.compile(td.torch.export(task.torch, (keys,), fallback=False).mlir)
    if "torch" in peers:
        assert np.array_equal(ours(keys.numpy()), task.torch(keys))
    contenders = {"ours": ours, **{name: getattr(task, name) for name in peers}}
    # A branch predictor would learn one short input.
    copies = [keys, *(keys + shift for shift in range(1, min(2**20 // len(keys), 64)))]
    if not np.all(keys.numpy()[1:] >= keys.numpy()[:-1]):
        copies[1:] = [x[torch.randperm(len(x))] for x in copies[1:]]
    inputs = [
        ({"ours": x.numpy(), "numpy": x.numpy(), "torch": x, "polars": pl.Series(x.numpy())},)
        for x in copies
    ]

    def bind(name: str) -> Callable[[dict[str, Any]], Any]:
        return lambda forms: contenders[name](forms[name])

    rounds = 7 if len(keys) < 10**7 else 1
    times = time_in_turns({name: bind(name) for name in contenders}, inputs, "cpu", rounds)
    return {name: 1e9 * statistics.median(own) / len(keys) for name, own in times.items()}


def main() -> None:
    allocator.restart_with_reuse()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--powers", nargs="+", type=int, default=[3, 4, 5, 6, 7], help="of 10: the keys")
    add("--peers", nargs="+", choices=(peers := ["torch", "numpy", "polars"]), default=peers)
    arguments = parser.parse_args()
    names = ["ours", *arguments.peers]
    print(f"| task | keys | kind | {' | '.join(names)} | speed-up |\n{'|---' * (len(names) + 4)}|")
    for name in arguments.tasks:
        for dtype in (torch.float32, torch.int64):
            for count in (10**power for power in arguments.powers):
                for kind in KINDS:
                    found = measure(TASKS[name], make_keys(kind, count, dtype), arguments.peers)
                    cells = " | ".join(f"{found[x]:.3g}" for x in names)
                    speedup = min(found[x] for x in arguments.peers) / found["ours"]
                    keys = f"{count:,} {str(dtype).removeprefix('torch.')}"
                    print(f"| {name} | {keys} | {kind} | {cells} | {speedup:.2f} |", flush=True)


if __name__ == "__main__":
    main()
