"""What every front end's `explain` says of a region, and of an op that is left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _native


@dataclass(frozen=True)
class Fallback:
    """An op that PyTorch or ONNX Runtime runs."""

    node: str
    op: str
    reason: str

    def __str__(self) -> str:
        return f"{self.op} ({self.node}): {self.reason}"


@dataclass(frozen=True)
class ScheduleChoice:
    """How one part of a kernel runs on a GPU, and why the other schedules have lost."""

    chosen: str
    lost: str


@dataclass(frozen=True)
class RegionReport:
    # As in a profile.
    name: str
    ops: list[str]
    kernels: int
    host_waits: int
    mlir: str = field(repr=False)
    schedules: list[ScheduleChoice] = field(repr=False)

    def format(self, number: int, remark: str = "") -> list[str]:
        schedules = [f"schedule: {x.chosen}" for x in self.schedules]
        return [
            f"region {number}: kernels {self.kernels}, host waits {self.host_waits}{remark}",
            *(f"  {line}" for line in (*tally(self.ops), *tally(schedules))),
        ]

    def __str__(self) -> str:
        return "\n".join(self.format(0))


def tally(lines: Sequence[str]) -> list[str]:
    return [f"{count} x {line}" if count > 1 else line for line, count in Counter(lines).items()]


def report_region(
    name: str, ops: list[str], text: str, fusion: str, schedule: str, capacity: int | None
) -> RegionReport:
    kernels, waits, choices = _native.report_costs(text.encode(), fusion, schedule, capacity)
    return RegionReport(name, ops, kernels, waits, text, [ScheduleChoice(*x) for x in choices])
