"""How calls run. Each mode holds within its `with`, for this thread or task alone."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal

from . import _native
from ._arrays import OutputRequest
from ._errors import ArgumentError

OUTPUTS = ("fresh", "preallocated", "reused")


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    modes = _native.Modes(_native.modes.get(_native.Modes()))
    for name, value in fields.items():
        setattr(modes, name, value)
    token = _native.modes.set(modes)
    try:
        yield
    finally:
        _native.modes.reset(token)


def graphs(enabled: bool = True) -> AbstractContextManager[None]:
    """Launches the kernels between two waits as one CUDA graph."""
    return changed(graphs=bool(enabled))


def guards(enabled: bool = True) -> AbstractContextManager[None]:
    """Without guards, the last variant runs unchecked: arguments that it cannot take give wrong
    results, or crash."""
    return changed(guards=bool(enabled))


def outputs(mode: Literal["fresh", "preallocated", "reused"]) -> AbstractContextManager[None]:
    """With "reused", a call overwrites the results of this thread's last one."""
    if mode not in OUTPUTS:
        raise ArgumentError(f"unknown mode {mode!r}; expected one of {', '.join(OUTPUTS)}")
    return changed(outputs=OUTPUTS.index(mode))


def allocator(
    allocate: Callable[[OutputRequest], Any] | None, *, all_results: bool = False
) -> AbstractContextManager[None]:
    """Gives memory to the results whose sizes depend on the data, or to all fresh ones."""
    if allocate is not None and not callable(allocate):
        raise ArgumentError(f"an allocator must be callable, but got a {type(allocate).__name__}")
    return changed(allocator=allocate, allocates_all=bool(all_results))


def bounded(capacity: int | None = None) -> AbstractContextManager[None]:
    """Nothing waits for a count: results are padded, and one more holds their true sizes."""
    if capacity is not None and not (isinstance(capacity, int) and 0 <= capacity < 2**63):
        raise ArgumentError(f"a capacity is a number of rows, but got {capacity!r}")
    return changed(capacity=-1 if capacity is None else capacity)


def exact() -> AbstractContextManager[None]:
    """The default, within `bounded`."""
    return changed(capacity=None)


def stream(handle: Any) -> AbstractContextManager[None]:
    """Takes a `CUstream` as a number, or PyTorch's stream. None follows the arrays' library."""
    number = getattr(handle, "cuda_stream", handle)
    if number is not None and not (isinstance(number, int) and 0 <= number < 2**64):
        raise ArgumentError(f"expected a CUDA stream, but got {handle!r}")
    return changed(stream=number)
