"""Writes the first inputs for each parser's fuzzer, in folders under the given one."""

import io
import struct
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).parents[2] / "test/Dialect"


def arrays():
    for version in [(1, 0), (2, 0), (3, 0)]:
        for array in np.ones((2, 3), ">c8", "F"), np.zeros((0, 2), "?"), np.array(1, "i2"):
            np.lib.format.write_array(file := io.BytesIO(), array, version)
            yield file.getvalue()


def artifacts():
    guard = [0, 32, 1, 1, 0, 2, 4, 5, 2, 5, 1, 0, 1, 2, 0, 1]
    words = [1, 1, *guard, 1, *guard, 1, 3, 1, 0, 0, 1, 90, 0, 0, 0]
    yield b"TDIALECT" + struct.pack(f"<{len(words)}q", *words)


def functions():
    for path in sorted(TESTS.rglob("*.mlir")):
        lines = [
            line for line in path.read_text().split("\n") if not line.lstrip().startswith("//")
        ]
        aliases = {line.split()[0]: line for line in lines if line.startswith("!")}
        code = "\n".join(line for line in lines if not line.startswith("!"))
        for text in code.split("func.func")[1:]:
            used = [line for name, line in aliases.items() if name in text]
            yield "\n".join([*used, f"func.func{text}"]).encode()


SEEDS = {"npy": arrays(), "artifact": artifacts(), "cache": [b"\x30damage"], "syntax": functions()}
for name, seeds in SEEDS.items():
    (folder := Path(sys.argv[1]) / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
