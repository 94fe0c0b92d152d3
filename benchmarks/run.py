"""Times each workload beside a plain copy and a peer: NumPy on the CPU, PyTorch on a GPU.

docs/performance.md gives the method.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BIN = Path(os.environ.get("TD_BIN", HERE.parent / "build/bin"))
RUNS = 7
COPY_BYTES = 1 << 28

Array = NDArray[Any]


@dataclass(frozen=True)
class Workload:
    name: str
    make_input: Callable[[np.random.Generator], Array]
    in_numpy: Callable[[Array], Array]
    in_torch: Callable[[Any], Any]


WORKLOADS = [
    Workload(
        "tile_2d",
        lambda rng: rng.random((4096, 1024), np.float32),
        lambda x: np.tile(x, (4, 4)),
        lambda x: x.tile(4, 4),
    ),
    Workload(
        "transpose_f32",
        lambda rng: rng.random((8192, 8192), np.float32),
        lambda x: np.ascontiguousarray(x.T),
        lambda x: x.t().contiguous(),
    ),
    Workload(
        "nonzero_sparse",
        lambda rng: rng.random(2**28, np.float32) < 0.01,
        lambda mask: np.nonzero(mask)[0][:, None],
        lambda mask: mask.nonzero(),
    ),
]


def seconds(call: Callable[[], object], batch: int, wait: Callable[[], object]) -> float:
    """The median over the runs, after one that warms up."""
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        wait()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times[1:])


class Cpu:
    target, peer, batch = "cpu", "NumPy", 1

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def time_copy(self) -> float:
        """Between buffers that exist already, with as many threads as we use."""
        parts = [np.array_split(np.ones(COPY_BYTES, np.uint8), self.threads) for _ in range(2)]
        with ThreadPoolExecutor(self.threads) as pool:
            return seconds(lambda: list(pool.map(np.copyto, *parts)), self.batch, lambda: None)

    def time_peer(self, workload: Workload, x: Array) -> float:
        return seconds(lambda: workload.in_numpy(x), self.batch, lambda: None)


class Cuda:
    target, peer, batch = "cuda", "PyTorch", 20

    def __init__(self) -> None:
        try:
            import torch
        except ImportError:
            sys.exit("error: the peer on a GPU is PyTorch; install it with pip")
        self.torch = torch

    def time_copy(self) -> float:
        source = self.torch.ones(COPY_BYTES, dtype=self.torch.uint8, device="cuda")
        target = self.torch.empty_like(source)
        return seconds(lambda: target.copy_(source), self.batch, self.torch.cuda.synchronize)

    def time_peer(self, workload: Workload, x: Array) -> float:
        tensor = self.torch.from_numpy(x).cuda()
        return seconds(lambda: workload.in_torch(tensor), self.batch, self.torch.cuda.synchronize)


def time_ours(workload: Workload, x: Array, expected: Array, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        source, result = Path(directory, "x.npy"), Path(directory, "r.npy")
        np.save(source, x)
        program = HERE / "programs" / f"{workload.name}.mlir"
        files = [f"--input={source}", f"--output={result}"]
        command = [str(BIN / "tensor-run"), str(program), "--time", *files, *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        printed = re.search(r"time: ([\d.]+) ms", done.stdout)
        if done.returncode != 0 or not printed:
            sys.exit(done.stderr)
        if not np.array_equal(np.load(result, mmap_mode="r"), expected):
            sys.exit(f"error: {workload.name} gives a wrong result")
        return float(printed[1]) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    device = Cpu(options.threads) if options.target == "cpu" else Cuda()
    flags = [f"--target={device.target}", f"--threads={options.threads}"]
    flags += [f"--repeat={RUNS}", f"--batch={device.batch}"]

    print(f"| workload | ours, ms | GB/s | copy, GB/s | of copy | {device.peer}, ms | speed-up |")
    print("|---|---|---|---|---|---|---|")
    for workload in WORKLOADS:
        x = workload.make_input(np.random.default_rng(0))
        expected = workload.in_numpy(x)
        ours = time_ours(workload, x, expected, flags)
        copy = 2 * COPY_BYTES / device.time_copy()
        peer = device.time_peer(workload, x)
        rate = (x.nbytes + expected.nbytes) / ours
        print(
            f"| {workload.name} | {ours * 1e3:.3g} | {rate / 1e9:.1f} | {copy / 1e9:.1f} "
            f"| {rate / copy:.0%} | {peer * 1e3:.3g} | {peer / ours:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
