"""Optimizing and compiling."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from . import _native
from ._arrays import DEVICE_TYPES
from ._errors import ArgumentError, CompileError
from ._log import log

Source = str | bytes | os.PathLike[str]
CACHE_BYTES = 1 << 30


class Statistics(NamedTuple):
    variants: int
    cache_hits: int
    graphs_built: int
    graph_launches: int
    graph_updates: int
    peak_bytes: int


class Function(_native.Function):
    """`f(*arguments, out=None)` gives None, one result, or a tuple. Any thread may call it."""

    # Compiles an equal function.
    _rebuild: Callable[[], "Function"]

    def __reduce__(self) -> tuple[Callable[[], "Function"], tuple[()]]:
        """A pickle or a copy holds the source and the options, and no machine code."""
        return self._rebuild, ()

    @property
    def statistics(self) -> Statistics:
        """It first waits for a variant that is being compiled in the background."""
        return Statistics(*self._statistics())


ALIVE: "WeakValueDictionary[int, Function]" = WeakValueDictionary()


def read(source: Source) -> tuple[bytes, str]:
    """The bytes, and their name in errors. A string without a brace is a path."""
    if isinstance(source, bytes):
        return source, "<source>"
    if isinstance(source, str) and ("{" in source or "\n" in source or not source.strip()):
        return source.encode(errors="surrogateescape"), "<source>"
    try:
        return Path(source).read_bytes(), os.fsencode(source).decode(errors="replace")
    except (OSError, TypeError, ValueError) as error:
        raise CompileError(f"cannot read {source!r}: {error}") from None


def current_gpu() -> int:
    # PyTorch tells the driver of its choice only when it needs the device.
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return _native.current_gpu()


def parse_target(target: str) -> tuple[int, int]:
    found = re.fullmatch(r"(cpu)|(cuda|gpu-sim)(?::(\d{1,4}))?", str(target))
    if not found:
        raise ArgumentError(f"unknown target {target!r}; expected cpu, cuda, cuda:N or gpu-sim")
    if found[0] == "cuda":
        return DEVICE_TYPES["cuda"], current_gpu()
    return DEVICE_TYPES[found[1] or found[2]], int(found[3] or 0)


def find_cache(cache: bool | str | os.PathLike[str]) -> str:
    if not isinstance(cache, bool):
        return os.fspath(cache)
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("TD_CACHE_DIR", os.path.join(home, "tensor_dialect")) if cache else ""


def spell_fusion(skip: Iterable[str], singleton: bool, horizontal: bool) -> str:
    names = [skip] if isinstance(skip, str) else list(skip)
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(r"[\w.]+", name)):
            raise ArgumentError(f"skip takes names of ops, such as 'td.tile', but got {name!r}")
    skipped = f" skip={','.join(names)}" if names else ""
    return f"singleton={int(bool(singleton))} horizontal={int(bool(horizontal))}{skipped}"


def check_schedule(schedule: str) -> str:
    """The compiler checks the names."""
    if not isinstance(schedule, str) or not re.fullmatch(r"[\w ,:=-]*", schedule, re.ASCII):
        raise ArgumentError(f"schedule takes text such as 'stream:loads=2', but got {schedule!r}")
    return schedule


def compile(
    source: Source,
    target: str = "cpu",
    *,
    entry: str | None = None,
    optimize: bool = True,
    cache: bool | str | os.PathLike[str] = True,
    cache_bytes: int = CACHE_BYTES,
    max_variants: int = 8,
    specialize_after: int = 100,
    skip: Iterable[str] = (),
    singleton: bool = False,
    horizontal: bool = True,
    schedule: str = "",
) -> Function:
    """Compiles MLIR text, bytecode, or the file at a path.

    The function takes arrays of any strides, and compiles a variant for each kind of layout that it
    meets, and for sizes that have come `specialize_after` times; with 0, for none. `skip`,
    `singleton` and `horizontal` are the options of `--td-fuse`. `schedule` names schedules to take
    wherever they are legal, such as "staged_narrow,stream:loads=2".
    """
    limits = {
        "cache_bytes": (cache_bytes, 63),
        "max_variants": (max_variants, 10),
        "specialize_after": (specialize_after, 30),
    }
    for name, (number, bits) in limits.items():
        if not (isinstance(number, int) and 0 <= number <= 2**bits):
            raise ArgumentError(f"{name} must be from 0 to 2^{bits}, but is {number!r}")
    text, name = read(source)
    return build(
        text,
        name,
        entry or "",
        parse_target(target),
        bool(optimize),
        cache if isinstance(cache, bool) else os.fspath(cache),
        (cache_bytes, max_variants, specialize_after),
        spell_fusion(skip, singleton, horizontal),
        check_schedule(schedule),
    )


def build(
    text: bytes,
    name: str,
    entry: str,
    device: tuple[int, int],
    optimize: bool,
    cache: bool | str,
    limits: tuple[int, int, int],
    fusion: str,
    schedule: str = "",
) -> Function:
    """Stored pickles call this, so its name and its parameters stay."""
    start, folder = time.perf_counter(), find_cache(cache)
    function = Function(text, name, entry, *device, optimize, folder, *limits, fusion, schedule)
    outcome = "hit" if function.statistics.cache_hits else "miss" if folder else "off"
    log.info("compiled %s in %.0f ms; cache %s", name, 1e3 * (time.perf_counter() - start), outcome)
    ALIVE[id(function)] = function
    function._rebuild = partial(
        build, text, name, entry, device, optimize, cache, limits, fusion, schedule
    )
    return function


def opt(source: Source, pipeline: str, *, generic: bool = False) -> str:
    """Runs passes, such as "td-optimize,td-to-nvvm{chip=sm_90}", and returns the module's text."""
    return _native.run_passes(*read(source), pipeline, bool(generic))


def synchronize(target: str = "cuda", stream: int = 0) -> None:
    """Waits for a stream, and raises what one of its kernels has found."""
    _native.synchronize(*parse_target(target), stream)


def wait_for_variants() -> None:
    """Returns once the variants that are being compiled in the background are ready."""
    for reference in ALIVE.valuerefs():
        if function := reference():
            function._statistics()


def empty_cache() -> None:
    """Frees the memory that is kept for later calls, on all devices."""
    _native.empty_cache()


def comply_with(array: Any, profiled: Any) -> str | None:
    """Why `array` cannot take the variant that is made for `profiled`; None if it can."""
    return _native.find_mismatch(array, profiled)
