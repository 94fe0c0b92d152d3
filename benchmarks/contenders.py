"""The ways to run a workload: ours, and the peers at their best settings."""

import ctypes
import functools
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensor_dialect as td
import torch
from workloads import Function, Tensors, Workload

# From a workload, its inputs and our target. None where it does not apply.
Contender = Callable[[Workload, Tensors, str], Callable[..., Any] | None]
OPTIONS = {"fallback": False, "cache": False}
# Ragged inputs differ in size, and Inductor and our backend each compile all of them.
torch._dynamo.config.recompile_limit = 256


def through_inductor(work: Workload, inputs: Tensors, target: str) -> Function:
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    torch._dynamo.config.capture_scalar_outputs = True
    return torch.compile(work.fn, fullgraph=True, dynamic=False)  # type: ignore[no-any-return]


def through_xla(work: Workload, inputs: Tensors, target: str) -> Callable[..., Any] | None:
    import jax
    from xla_workloads import XLA

    if inputs[0].is_cuda and jax.default_backend() != "gpu":
        raise RuntimeError("this JAX has no GPU; requirements/gpu-peers.txt names one that has")
    if work.fn.__name__ not in XLA:
        return None
    compiled, to_jax = jax.jit(XLA[work.fn.__name__]), functools.cache(jax.dlpack.from_dlpack)
    return lambda x: compiled(to_jax(x))


@functools.cache
def build_cub() -> ctypes.CDLL:
    """Once for all the processes of a run."""
    library = Path(os.environ["TD_BENCHMARK_SCRATCH"], "cub.so")
    if not library.exists():
        toolkit = os.environ.get("CUDA_ROOT") or os.environ.get("CUDA_HOME", "/usr/local/cuda")
        if not (nvcc := shutil.which("nvcc") or shutil.which(f"{toolkit}/bin/nvcc")):
            raise FileNotFoundError("CUB needs nvcc, which comes with the CUDA Toolkit")
        flags = ["-O3", "-arch=native", "--shared", "-Xcompiler=-fPIC", "-o", str(library)]
        subprocess.run([nvcc, *flags, Path(__file__).with_name("cub.cu")], check=True)
    return ctypes.CDLL(str(library))


def sort_by_cub(library: ctypes.CDLL, length: int) -> Function:
    sort, pointer = library.sortKeys, ctypes.c_void_p
    sort.argtypes = [pointer, ctypes.c_int64, pointer, pointer, ctypes.c_int32, pointer]
    sort.restype = ctypes.c_int64
    room = torch.empty(sort(None, 0, None, None, length, None), dtype=torch.uint8).cuda()

    def run(keys: torch.Tensor) -> torch.Tensor:
        found, stream = torch.empty_like(keys), torch.cuda.current_stream().cuda_stream
        sort(room.data_ptr(), len(room), keys.data_ptr(), found.data_ptr(), length, stream)
        return found

    return run


def through_cub(work: Workload, inputs: Tensors, target: str) -> Function | None:
    """A selection needs room for the worst case, and gives a view of that."""
    library = build_cub()
    if work.group == "sort":
        return sort_by_cub(library, len(inputs[0]))
    flags = work.fn.__name__ in ("nonzero_sparse", "nonzero_dense", "nonzero_small")
    if not flags and work.fn.__name__ != "select_positive":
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


def through_graph(work: Workload, inputs: Tensors, target: str) -> Callable[..., Any] | None:
    """A replay of bounded mode, on the inputs that were captured."""
    if work.group != "latency":
        return None
    function = td.torch.export(work.fn, inputs, bounded=True, options=OPTIONS)
    function(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*inputs)

    def replay(*_: torch.Tensor) -> Any:
        graph.replay()
        return results

    return replay


def through_export(**settings: Any) -> Contender:
    return lambda work, inputs, target: td.torch.export(
        work.fn, inputs, target=target, options=OPTIONS, **settings
    )


def through_backend(work: Workload, inputs: Tensors, target: str) -> Any:
    options = {"target": target, **OPTIONS}
    return torch.compile(
        work.fn, backend="tensor_dialect", fullgraph=True, dynamic=False, options=options
    )


CONTENDERS: dict[str, Contender] = {
    "eager": lambda work, inputs, target: work.fn,
    "inductor": through_inductor,
    "xla": through_xla,
    "cub": through_cub,
    "ours": through_export(),
    "dynamic": through_export(dynamic=True),
    # With no variant that knows a size.
    "general": through_export(dynamic=True, specialize_after=0),
    "compile": through_backend,
    "replay": through_graph,
}
