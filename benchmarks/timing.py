"""How every benchmark takes its times."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensor_dialect as td
import torch

Arguments = Sequence[Any]
# A batch of calls takes at least this long, so that the clock and the waits do not count.
BATCH_SECONDS = 2e-3
COPY_BYTES = 256 << 20
# A copy can take twice as long at one distance between its two ends as at another.
COPY_OFFSETS = (0, 256, 2048, 69_632, 1_050_624)


def time_batch(function: Callable[..., Any], inputs: Sequence[Arguments], device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    for arguments in inputs[:-1]:
        function(*arguments)
    # JAX may not even have launched its work yet.
    getattr(function(*inputs[-1]), "block_until_ready", wait)()
    return (time.perf_counter() - start) / len(inputs)


def time_in_turns(
    functions: Mapping[str, Callable[..., Any]],
    inputs: Sequence[Arguments],
    device: str,
    rounds: int = 7,
    seconds: float = 0,
) -> dict[str, list[float]]:
    """The seconds of a call, by the wall clock, in each round.

    Taking turns spreads the machine's noise over all of them. The inputs rotate, so that no cache
    serves them.
    """
    calls = {}
    for name, function in functions.items():
        function(*inputs[0])
        calls[name] = 1 + int(BATCH_SECONDS / time_batch(function, inputs[:1], device))
    times: dict[str, list[float]] = {name: [] for name in functions}
    end, turn = time.perf_counter() + seconds, 0
    while times and (min(map(len, times.values())) < rounds or time.perf_counter() < end):
        for name, function in functions.items():
            batch = [inputs[(turn + call) % len(inputs)] for call in range(calls[name])]
            times[name].append(time_batch(function, batch, device))
            turn += len(batch)
            # No other contender should share its cores with our compiler.
            td.wait_for_variants()
    return times


def measure_copy(device: str) -> float:
    """Bytes read and written in a second, between buffers that exist already, at the best of
    several placements."""
    source = torch.empty(COPY_BYTES // 4, device=device).uniform_()
    rooms = [source.new_zeros(len(source) + max(COPY_OFFSETS) // 4) for _ in range(2)]
    copies = {
        f"{number}+{offset}": room.narrow(0, offset // 4, len(source)).copy_
        for number, room in enumerate(rooms)
        for offset in COPY_OFFSETS
    }
    times = time_in_turns(copies, [(source,)], device, rounds=9)
    return 2 * COPY_BYTES / min(map(statistics.median, times.values()))


def time_device(function: Callable[..., Any], inputs: Sequence[Arguments]) -> float:
    """The seconds for which a call keeps a GPU busy."""
    time_batch(function, inputs, "cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        time_batch(function, inputs, "cuda")
        torch.cuda.synchronize()
    events = (x for x in profile.events() if x.device_type == torch.autograd.DeviceType.CUDA)
    return float(sum(event.device_time for event in events)) * 1e-6 / len(inputs)


def find_peak_bytes(function: Callable[..., Any], inputs: Arguments) -> int:
    """The most that a call takes from PyTorch's allocator at a time."""
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        function(*inputs)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes = (event.nbytes() for event in events if event.name() == "[memory]")
    return max(itertools.accumulate(changes, initial=0))
