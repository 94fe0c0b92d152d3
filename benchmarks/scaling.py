"""How the time and the memory of each pass grow with the number of ops."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

TENSOR_OPT = Path(os.environ.get("TD_BIN", Path(__file__).parents[1] / "build/bin")) / "tensor-opt"
PASSES = [
    "convert-to-td",
    "canonicalize",
    "td-resolve-aliasing",
    "td-eliminate-contiguous",
    "td-fuse",
    "td-optimize",
    "td-bound",
    "convert-td-to-linalg",
]
MOVES = [
    "td.permute {x} [1, 0] : {t} -> {t}",
    "td.contiguous {x} : {t}",
    "td.slice {x} dim 1 [-1, -100, -1] : {t} -> {t}",
    "arith.addi {x}, {x} : {t}",
    "td.tile {x} [2, 1] : {t} -> {tall}",
    "td.reshape auto {x} [-1, 16] : {tall} -> {wide}",
    "td.slice {x} dim 1 [0, 16, 2] : {wide} -> {t}",
    "td.clone {x} : {t}",
]
SELECTIONS = [
    "td.masked_select {x}, {x} : {t}, {t} -> {row}",
    "td.cumsum {x} dim 0 : {row}",
    "td.tile {x} [1, 1] : {row} -> {t}",
    "arith.addi {x}, {x} : {t}",
]
SHAPES = {"t": "8x8", "tall": "16x8", "wide": "8x16"}


class Kind(NamedTuple):
    steps: list[str]
    shapes: dict[str, str]

    def spell(self, name: str) -> str:
        return f"tensor<{self.shapes[name]}xi32>"


KINDS = {
    "static": Kind(MOVES, SHAPES),
    "dynamic": Kind(MOVES, dict.fromkeys(SHAPES, "?x?")),
    "selections": Kind(SELECTIONS, {"t": "?x?", "row": "?"}),
}


def spell_steps(kind: Kind, source: str, prefix: str, count: int) -> Iterator[str]:
    """A chain from `source` to `{prefix}_{count - 1}`."""
    types = {name: kind.spell(name) for name in kind.shapes}
    for number in range(count):
        step = kind.steps[number % len(kind.steps)].format(x=source, **types)
        source = f"{prefix}_{number}"
        yield f"{source} = {step}"


def spell_function(kind: Kind, chains: int, length: int, arguments: int = 1) -> str:
    """Each chain is a result."""
    layout = "{td.layout = #td.layout<order = [0, 1]>}"
    inputs = ", ".join(f"%x{number}: {kind.spell('t')} {layout}" for number in range(arguments))
    types = ", ".join([kind.spell("t")] * chains)
    lines = [f"func.func @main({inputs}) -> ({types}) {{"]
    for number in range(chains):
        lines += spell_steps(kind, f"%x{number % arguments}", f"%v{number}", length)
    ends = ", ".join(f"%v{number}_{length - 1}" for number in range(chains))
    return "\n".join([*lines, f"return {ends} : {types}", "}"])


GRAPHS: dict[str, Callable[[Kind, int], str]] = {
    "chain": lambda kind, ops: spell_function(kind, 1, ops - ops % 8),
    "wide": lambda kind, ops: spell_function(kind, ops // 8, 8),
    "apart": lambda kind, ops: spell_function(kind, ops // 8, 8, arguments=ops // 8),
}


class Cost(NamedTuple):
    seconds: float
    kilobytes: float


def measure(source: Path, flag: str) -> Cost:
    """The processor time and the peak memory of the whole process."""
    command = [str(TENSOR_OPT), str(source), f"--{flag}", "--mlir-disable-threading"]
    # As text, the LLVM dialect spells the types of all results again for each one of them.
    output = ["--emit-bytecode", "-o", os.devnull]
    # A child of this process would inherit its peak.
    timed = ["/usr/bin/time", "--format=%U %S %M", *command, *output]
    done = subprocess.run(timed, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[:2000]}")
    user, system, peak = map(float, done.stderr.split()[-3:])
    return Cost(user + system, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=10_000, help="and ten times as many")
    parser.add_argument("--passes", nargs="+", default=PASSES)
    parser.add_argument("--graphs", nargs="+", default=list(GRAPHS), choices=list(GRAPHS))
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    parser.add_argument("--rounds", type=int, default=3, help="of which the fastest counts")
    options = parser.parse_args()
    if options.ops <= 8 or options.rounds < 1:
        parser.error("it takes more than 8 ops, and at least one round")
    print("| pass | graph | seconds | with ten times the ops | time grows | memory grows |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        sources = {ops: Path(folder) / f"{ops}.mlir" for ops in (8, options.ops, 10 * options.ops)}
        for flag, graph, kind in product(options.passes, options.graphs, options.kinds):
            for ops, source in sources.items():
                source.write_text(GRAPHS[graph](KINDS[kind], ops))
            # The sizes take turns, since a shared machine has slow spells.
            rounds = [[measure(x, flag) for x in sources.values()] for _ in range(options.rounds)]
            # What starting costs would flatter the ratios.
            start, few, many = map(min, zip(*rounds, strict=True))
            time, memory = (
                (c - a) / max(b - a, 0.01) for a, b, c in zip(start, few, many, strict=True)
            )
            figures = f"{few.seconds:.2f} | {many.seconds:.2f} | {time:.1f} | {memory:.1f}"
            print(f"| `--{flag}` | {graph}, {kind} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
