"""How the time and the memory of each pass grow with the number of ops."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

TENSOR_OPT = Path(os.environ.get("TD_BIN", Path(__file__).parents[1] / "build/bin")) / "tensor-opt"
PASSES = [
    "canonicalize",
    "td-resolve-aliasing",
    "td-eliminate-contiguous",
    "td-fuse",
    "td-optimize",
    "convert-td-to-linalg",
]
STEPS = [
    "td.permute {x} [1, 0] : {t} -> {t}",
    "td.contiguous {x} : {t}",
    "td.slice {x} dim 1 [-1, -100, -1] : {t} -> {t}",
    "arith.addi {x}, {x} : {t}",
    "td.tile {x} [2, 1] : {t} -> {tall}",
    "td.reshape auto {x} [-1, 16] : {tall} -> {wide}",
    "td.slice {x} dim 1 [0, 16, 2] : {wide} -> {t}",
    "td.clone {x} : {t}",
]


def steps(source: str, prefix: str, count: int, is_dynamic: bool) -> Iterator[str]:
    """A chain whose last value is `{prefix}_{count - 1}`."""
    shapes = {"t": "8x8", "tall": "16x8", "wide": "8x16"}
    types = {k: f"tensor<{'?x?' if is_dynamic else v}xi32>" for k, v in shapes.items()}
    for number in range(count):
        step = STEPS[number % len(STEPS)].format(x=source, **types)
        source = f"{prefix}_{number}"
        yield f"{source} = {step}"


def function(lines: list[str], results: list[str], is_dynamic: bool) -> str:
    tensor = "tensor<?x?xi32>" if is_dynamic else "tensor<8x8xi32>"
    types = ", ".join([tensor] * len(results))
    end = f"return {', '.join(results)} : {types}"
    return "\n".join([f"func.func @main(%x: {tensor}) -> ({types}) {{", *lines, end, "}"])


def chain(ops: int, is_dynamic: bool) -> str:
    """Each op uses the one before."""
    ops -= ops % len(STEPS)
    return function(list(steps("%x", "%v", ops, is_dynamic)), [f"%v_{ops - 1}"], is_dynamic)


def wide(ops: int, is_dynamic: bool) -> str:
    """Short chains from one argument, each of which is a result."""
    names = [f"%v{number}" for number in range(ops // len(STEPS))]
    lines = [line for name in names for line in steps("%x", name, len(STEPS), is_dynamic)]
    return function(lines, [f"{name}_{len(STEPS) - 1}" for name in names], is_dynamic)


GRAPHS: dict[str, Callable[[int, bool], str]] = {"chain": chain, "wide": wide}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(source: Path, flag: str) -> Cost:
    """The processor time and the peak memory of the whole process."""
    command = [str(TENSOR_OPT), str(source), f"--{flag}", "--mlir-disable-threading"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=10_000, help="and ten times as many")
    parser.add_argument("--passes", nargs="+", default=PASSES)
    parser.add_argument("--graphs", nargs="+", default=list(GRAPHS), choices=list(GRAPHS))
    parser.add_argument("--sizes", nargs="+", default=["static", "dynamic"])
    options = parser.parse_args()
    print("| pass | graph | seconds | ten times the ops | time grows | memory grows |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "graph.mlir"
        for flag in options.passes:
            for graph in options.graphs:
                for sizes in options.sizes:
                    costs = []
                    for ops in (0, options.ops, 10 * options.ops):
                        source.write_text(GRAPHS[graph](ops, sizes == "dynamic") if ops else "")
                        costs.append(measure(source, flag))
                    # What an empty file costs would flatter the ratios.
                    idle, few, many = costs
                    time, memory = (
                        (c - a) / (b - a) for a, b, c in zip(idle, few, many, strict=True)
                    )
                    print(
                        f"| `--{flag}` | {graph}, {sizes} | {few.seconds:.2f} | {many.seconds:.2f} "
                        f"| {time:.1f} | {memory:.1f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
