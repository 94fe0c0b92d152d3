"""A compiler for the part of a tensor program that moves data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._arrays import OutputRequest
from ._compiler import (
    Function,
    Statistics,
    compile,
    comply_with,
    empty_cache,
    opt,
    synchronize,
    wait_for_variants,
)
from ._errors import ArgumentError, CompileError, Error, ErrorCode, RunError
from ._modes import allocator, bounded, exact, graphs, guards, outputs, stream
from ._native import __version__
from ._tools import include_dir, library_dir

if TYPE_CHECKING:
    from ._jit import Jitted, jit

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "ErrorCode",
    "Function",
    "Jitted",
    "OutputRequest",
    "RunError",
    "Statistics",
    "__version__",
    "allocator",
    "bounded",
    "compile",
    "comply_with",
    "empty_cache",
    "exact",
    "graphs",
    "guards",
    "include_dir",
    "jit",
    "library_dir",
    "opt",
    "outputs",
    "stream",
    "synchronize",
    "wait_for_variants",
]


def __getattr__(name: str) -> Any:
    """Each front end is loaded on its first use, with its framework."""
    if name in ("jit", "Jitted"):
        return getattr(import_module("._jit", __name__), name)
    if name not in ("torch", "onnx"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{name}", __name__)
