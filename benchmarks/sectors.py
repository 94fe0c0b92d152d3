"""The sectors that a program's GPU kernels request, as the simulator counts them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensor_dialect as td
import torch
from one_liners import Program

# With one multiprocessor, a small program takes the schedules of a large one.
CHIP = 'td.gpu = {name = "sm_90", multiprocessors = 1}'


def profile(program: Program) -> list[dict[str, str]]:
    """The rows of `tensor-run --profile`. Its files are dense, so the program takes the views."""
    function, storages = program.define(), [x.make_storage() for x in program.inputs]

    def run(*stored: torch.Tensor) -> object:
        return function(*(x.view(y) for x, y in zip(program.inputs, stored, strict=True)))

    text = td.torch.export(run, storages, target="gpu-sim", fallback=False).mlir
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.mlir").write_text(f"module attributes {{{CHIP}}} {{\n{text}}}")
        command = [str(Path(sys.executable).with_name("tensor-run")), "f.mlir", "--profile"]
        for number, x in enumerate(storages):
            bits = x.view(torch.uint16) if x.dtype is torch.bfloat16 else x
            np.save(Path(folder, f"{number}.npy"), bits.numpy())
            command.append(f"--input={number}.npy")
        results = text.rpartition("return ")[2].partition(":")[0].split(",")
        command += [f"--output=result{number}.npy" for number in range(len(results))]
        command.append("--multiprocessors=1")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    titles, *rows = map(str.split, done.stdout.splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]


def count_sectors(program: Program) -> tuple[int, int]:
    """Those that all its launches request, and those that they need."""
    launches = profile(program)
    return sum(int(x["requested"]) for x in launches), sum(int(x["needed"]) for x in launches)
