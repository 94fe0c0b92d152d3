"""The ways to run a workload: ours, and the peers at their best settings."""

import ctypes
import functools
import importlib.util
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensor_dialect as td
import torch
from workloads import Function, Tensors, Workload

# None where it does not apply.
Contender = Callable[[Workload, Tensors], Callable[..., Any] | None]
OURS = {"fallback": False, "cache": False}
PEERS = ("eager", "inductor", "xla", "cub")


def through_inductor(work: Workload, inputs: Tensors) -> Function:
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    torch._dynamo.config.capture_scalar_outputs = True
    return torch.compile(work.fn, fullgraph=True, dynamic=False)  # type: ignore[no-any-return]


def through_xla(work: Workload, inputs: Tensors) -> Callable[..., Any] | None:
    if not importlib.util.find_spec("jax"):
        return None
    import jax
    from xla_workloads import XLA

    if work.fn.__name__ not in XLA:
        return None
    compiled, to_jax = jax.jit(XLA[work.fn.__name__]), functools.cache(jax.dlpack.from_dlpack)
    return lambda x: compiled(to_jax(x))


@functools.cache
def build_cub() -> ctypes.CDLL | None:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        return None
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-arch=native", "--shared", "-Xcompiler=-fPIC", "-o", f"{folder}/cub.so"]
        subprocess.run([nvcc, *flags, Path(__file__).with_name("cub.cu")], check=True)
        return ctypes.CDLL(f"{folder}/cub.so")


def through_cub(work: Workload, inputs: Tensors) -> Function | None:
    """It needs room for the worst case, and gives a view of that."""
    library = build_cub() if inputs[0].is_cuda else None
    flags = work.fn.__name__ in ("nonzero_sparse", "nonzero_dense", "nonzero_small")
    if not library or not (flags or work.fn.__name__ == "select_positive"):
        return None
    select = library.selectFlagged if flags else library.selectPositive
    select.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int64, ctypes.c_void_p]
    select.restype = ctypes.c_int64
    room = torch.empty(select(*[None] * 4, inputs[0].numel(), None), dtype=torch.uint8).cuda()

    def run(x: torch.Tensor) -> torch.Tensor:
        kept = x.new_empty((len(x), 1), dtype=torch.int64) if flags else torch.empty_like(x)
        count = x.new_empty((), dtype=torch.int64)
        stream = torch.cuda.current_stream().cuda_stream
        select(*(t.data_ptr() for t in (room, x, kept, count)), len(x), stream)
        return kept[: int(count)]

    return run


def through_graph(work: Workload, inputs: Tensors) -> Callable[..., Any] | None:
    """A replay of bounded mode, on the inputs that were captured."""
    if not inputs[0].is_cuda or work.group != "latency":
        return None
    function = td.torch.export(work.fn, inputs, bounded=True, options=OURS)
    function(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*inputs)

    def replay(*_: torch.Tensor) -> Any:
        graph.replay()
        return results

    return replay


CONTENDERS: dict[str, Contender] = {
    "eager": lambda work, inputs: work.fn,
    "inductor": through_inductor,
    "xla": through_xla,
    "cub": through_cub,
    "ours": lambda work, inputs: td.torch.export(work.fn, inputs, options=OURS),
    "dynamic": lambda work, inputs: td.torch.export(work.fn, inputs, dynamic=True, options=OURS),
    # With no variant that knows a size.
    "general": lambda work, inputs: td.torch.export(
        work.fn, inputs, dynamic=True, specialize_after=0, options=OURS
    ),
    "compile": lambda work, inputs: torch.compile(
        work.fn, backend="tensor_dialect", fullgraph=True, dynamic=False, options=OURS
    ),
    "replay": through_graph,
}
