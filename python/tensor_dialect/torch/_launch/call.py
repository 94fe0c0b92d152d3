"""Compiles a region, and calls it on PyTorch's tensors."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch.autograd import profiler

from ... import _modes, _native
from ..._arrays import DEVICE_TYPES
from ..._compiler import Function, compile
from ..._errors import ArgumentError, Error, ErrorCode, RunError
from ..._ir import FunctionSource
from .._lowering.dtypes import ELEMENTS
from .._lowering.region import Result
from .._options import Options
from .._partition.plan import RegionCall
from .replay import answer
from .tuning import can_tune, find_best_schedule

# Larger results on the CPU leave their storages for reuse, since their pages are mapped already.
POOLED_BYTES = 1 << 20
# Each takes some hundred megabytes.
MOST_COMPILERS = 8
TRUE_SIZES = "_td_true_sizes"
# The layers of a model have the same regions.
FUNCTIONS: "WeakValueDictionary[tuple[str, str, Options], Function]" = WeakValueDictionary()


@cache
def share_threads() -> None:
    if "TD_THREADS" not in os.environ:
        # This fails for a PyTorch without OpenMP, whose idle threads do not spin anyway.
        with suppress(Error):
            _native.share_threads(torch._C.__file__)


def load(source: FunctionSource, target: str, options: Options) -> Function:
    key = (source.text, target, options)
    # A function keeps one set of results for its next call.
    function = FUNCTIONS.get(key) if options.outputs == "fresh" else None
    if function is None:
        with _modes.bounded(options.capacity) if options.bounded else _modes.exact():
            function = FUNCTIONS[key] = compile(
                source.text,
                target,
                cache=options.cache,
                specialize_after=options.specialize_after if source.has_dynamic_sizes else 0,
                skip=options.unfused,
                singleton=options.singleton,
                horizontal=options.horizontal,
                schedule=options.schedule,
            )
    return function


def preload(calls: Sequence[RegionCall], options: Options) -> list[Function]:
    """Compiles on all cores what `load` then finds. An error comes again there."""
    jobs = {
        (call.source.text, target): call.source
        for call in calls
        # A worker has a current GPU of its own.
        if (target := options.find_target(call.region.device) or "") != "cuda"
    }
    if len(jobs) < 2 or options.outputs != "fresh":
        return []
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_COMPILERS))
    try:
        longest_first = sorted(jobs, key=lambda job: -len(job[0]))
        futures = [pool.submit(load, jobs[job], job[1], options) for job in longest_first]
        return [future.result() for future in futures if future.exception() is None]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def describe(result: Result) -> tuple[int, int, list[int]]:
    if result.dtype is None:
        return 0, 0, []
    return ELEMENTS[result.dtype].dlpack_code, 8 * result.dtype.itemsize, list(result.order)


@dataclass(frozen=True)
class CompiledRegion:
    run: Callable[..., tuple[Any, ...]]
    # It is all of `run` but for errors, profiles, tuning, and the true sizes of bounded mode.
    launcher: _native.Launcher
    # What `run` gives for the launcher's error and arguments.
    recover: Callable[[RunError, Sequence[Any]], tuple[Any, ...]]


def make_launcher(call: RegionCall, options: Options) -> tuple[_native.Launcher, list[Any]]:
    """With the places of its results' true sizes."""
    device = call.region.device
    target = options.find_target(device) or ""
    function = load(call.source, target, options)
    with _modes.bounded(options.capacity) if options.bounded else _modes.exact():
        places = function.true_sizes
    has_sizes = len(places) > len(call.results)
    modes = _native.Modes()
    modes.graphs, modes.guards = options.graphs and target != "cpu", options.guards
    modes.outputs = _modes.OUTPUTS.index(options.outputs)
    launcher = _native.Launcher(
        function,
        torch.Tensor,
        DEVICE_TYPES[device.type],
        device.index or 0,
        POOLED_BYTES if device.type == "cpu" else 0,
        list(map(describe, call.results + [Result(torch.int64, (0,))] * has_sizes)),
        modes,
    )
    return launcher, places


def compile_call(call: RegionCall, options: Options) -> CompiledRegion:
    share_threads()
    target = options.find_target(call.region.device) or ""
    launcher, places = make_launcher(call, options)
    has_sizes, name = len(places) > len(call.results), call.name
    launch: Callable[..., tuple[Any, ...]] = launcher

    def tune_first(*arguments: Any) -> tuple[Any, ...]:
        nonlocal launch
        best = find_best_schedule(call, options, arguments, lambda x: make_launcher(call, x)[0])
        launch = make_launcher(call, replace(options, schedule=best))[0]
        return launch(*arguments)

    if can_tune(options, target):
        launch = tune_first

    def recover(error: RunError, arguments: Sequence[Any]) -> tuple[Any, ...]:
        # An answer from PyTorch would hide that a GPU has failed.
        if error.code == ErrorCode.SYSTEM and target != "cpu":
            raise error
        return answer(call, error, arguments, options.bounded)

    def region(*arguments: Any) -> tuple[Any, ...]:
        try:
            if profiler._is_profiler_enabled:
                with torch._C._profiler._RecordFunctionFast(name):
                    results = launch(*arguments)
            else:
                results = launch(*arguments)
        except RunError as error:
            return recover(error, arguments)
        for result, place in zip(results, places, strict=True) if has_sizes else ():
            if place is not None:
                setattr(result, TRUE_SIZES, (results[-1], place))
        return results

    return CompiledRegion(region, launcher, recover)


def true_size(result: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """A size of a result of bounded mode, as a tensor on its device. Nothing waits for it."""
    sizes, places = getattr(result, TRUE_SIZES, ((), [-1] * result.ndim))
    if not -result.ndim <= dim < result.ndim:
        raise ArgumentError(f"a tensor of rank {result.ndim} has no dimension {dim}")
    if places[dim] < 0:
        return torch.full((), result.shape[dim], device=result.device)
    return sizes[places[dim]]


def trim(result: torch.Tensor) -> torch.Tensor:
    """A result of bounded mode without its padding. This waits for the device."""
    return result[tuple(slice(int(true_size(result, dim))) for dim in range(result.ndim))]
