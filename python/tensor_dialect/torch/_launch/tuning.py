"""Times a region's legal schedules on its first arguments, and keeps the choice on the disk."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from ... import _native
from ..._compiler import CACHE_BYTES, find_cache
from ..._errors import CompileError
from ..._log import log
from .._options import Options
from .._partition.determinism import is_required
from .._partition.plan import RegionCall

Launch = Callable[..., Any]
ROUNDS, ROUND_SECONDS = 7, 1e-3
# A rival must take at most this share of the time, which noise seldom gives it.
MARGIN = 0.95


def can_tune(options: Options, target: str) -> bool:
    """Another schedule may add in another order, and the simulator's times mean nothing."""
    is_free = not (options.schedule or is_required() or target.startswith("gpu-sim"))
    return options.autotune and is_free


def list_rivals(call: RegionCall, options: Options, is_on_cpu: bool) -> list[str]:
    """The legal schedules that are not the first choice, and that choice with other parameters."""
    text = call.source.text.encode()
    if is_on_cpu:
        choices = _native.report_cpu_schedules(text, options.fusion)
    else:
        choices = _native.report_costs(text, options.fusion, "", options.room)[2]
    rivals = []
    for chosen, lost in choices:
        rivals += re.findall(r"else (\w+)", chosen) + re.findall(r"(\w+) (?:costs|pays)", lost)
        name, settings = chosen.split()[0], re.findall(r"(\w+)=(\d+)", chosen.split(" if ")[0])
        for key, value in settings:
            rivals += [f"{name}:{key}={n}" for n in (int(value) // 2, int(value) * 2)]
    return list(dict.fromkeys(rivals))


def race(launches: Sequence[Launch], arguments: Sequence[Any], device: Any) -> list[float]:
    """The least seconds that a call of each takes, when they take turns."""
    wait = torch.get_device_module(device).synchronize

    def measure(launch: Launch, calls: int) -> float:
        wait(device)
        start = time.perf_counter()
        for _ in range(calls):
            launch(*arguments)
        wait(device)
        return (time.perf_counter() - start) / calls

    calls = 1 + int(ROUND_SECONDS / min(measure(x, 1) for x in launches for _ in range(2)))
    rounds = [[measure(launch, calls) for launch in launches] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def copy_written(call: RegionCall, arguments: Sequence[Any]) -> list[Any]:
    def copy(x: torch.Tensor) -> torch.Tensor:
        return x.new_empty_strided(x.shape, x.stride()).copy_(x.detach())

    pairs = zip(call.inputs, arguments, strict=True)
    return [copy(x) if node in call.written else x for node, x in pairs]


def find_best_schedule(
    call: RegionCall, options: Options, arguments: Sequence[Any], make: Callable[[Options], Launch]
) -> str:
    """`make` compiles the region. Each rival in turn is added to the best so far."""
    device, folder = call.region.device, find_cache(options.cache)
    target = options.find_target(device) or ""
    is_on_cpu = target == "cpu"
    machine = torch.get_num_threads() if is_on_cpu else torch.cuda.get_device_name(target)
    magnitudes = [[n.bit_length() for n in x.shape] for x in arguments if torch.is_tensor(x)]
    key = repr((call.source.text, options.fusion, options.room, machine, magnitudes))
    if (known := _native.find_in_cache(folder, key)) is not None:
        log.info("took the schedule %r for %s from the cache", known, call.name)
        return known
    # Nothing can be timed during a capture.
    if not is_on_cpu and torch.cuda.is_current_stream_capturing():
        return ""
    arguments = copy_written(call, arguments)
    trial = replace(options, specialize_after=0, graphs=False, outputs="fresh")
    best, leader = "", make(trial)
    for rival in list_rivals(call, options, is_on_cpu):
        schedule = f"{best},{rival}".lstrip(",")
        try:
            challenger = make(replace(trial, schedule=schedule))
        except CompileError:
            # A parameter is out of its range.
            continue
        before, after = race([leader, challenger], arguments, device)
        log.info("%s takes %.3g ms with %r", call.name, 1e3 * after, schedule)
        if after < MARGIN * before:
            best, leader = schedule, challenger
    log.info("tuned %s: the schedule is %r", call.name, best)
    _native.store_in_cache(folder, CACHE_BYTES, key, best)
    return best
