from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ._arrays import OutputRequest

__version__: str

class Modes:
    graphs: bool
    guards: bool
    allocates_all: bool
    outputs: int
    allocator: Callable[[OutputRequest], Any] | None
    capacity: int | None
    stream: int | None
    def __init__(self, other: Modes = ..., /) -> None: ...

modes: ContextVar[Modes]

class Function:
    def __init__(
        self,
        text: bytes,
        name: str,
        entry: str,
        device_type: int,
        device_index: int,
        optimize: bool,
        cache_folder: str,
        cache_bytes: int,
        max_variants: int,
        specialize_after: int,
        fusion: str,
        schedule: str,
        /,
    ) -> None: ...
    def __call__(self, *arguments: Any, out: Any = None) -> Any: ...
    def _statistics(self) -> tuple[int, int, int, int, int, int]: ...
    @property
    def true_sizes(self) -> list[tuple[int, ...] | None]: ...

class Launcher:
    def __init__(
        self,
        function: Function,
        array_type: type,
        device_type: int,
        device_index: int,
        torch_limit: int,
        results: list[tuple[int, int, list[int]]],
        modes: Modes,
        /,
    ) -> None: ...
    def __call__(self, *arguments: Any) -> tuple[Any, ...]: ...

class WholeRegion:
    def __init__(
        self, launcher: Launcher, inputs: list[int], outputs: list[int], gives_tuple: bool, /
    ) -> None: ...

class Shortcuts:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def report_costs(
    text: bytes, fusion: str, schedule: str, capacity: int | None, /
) -> tuple[int, int, list[tuple[str, str]]]: ...
def report_cpu_schedules(text: bytes, fusion: str, /) -> list[tuple[str, str]]: ...
def find_in_cache(folder: str, key: str, /) -> str | None: ...
def store_in_cache(folder: str, cache_bytes: int, key: str, text: str, /) -> None: ...
def share_threads(library: str, /) -> None: ...
def run_passes(text: bytes, name: str, pipeline: str, generic: bool, /) -> str: ...
def synchronize(device_type: int, device_index: int, stream: int, /) -> None: ...
def current_gpu() -> int: ...
def empty_cache() -> None: ...
def find_mismatch(array: Any, profiled: Any, /) -> str | None: ...
def run_tool(words: list[bytes], /) -> int: ...
