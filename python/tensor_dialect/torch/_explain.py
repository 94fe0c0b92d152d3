"""What becomes of a function, as text and as a picture."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from .._errors import ArgumentError
from .._explanation import Fallback, RegionReport, report_region, tally
from .._graphviz import write_picture
from ._core.graph import get_name
from ._observe import Observation, Timing, observe
from ._options import Options
from ._partition.plan import Plan, RegionCall
from ._picture import format_picture

aten = torch.ops.aten


class Explanation:
    """The kernels and the waits are those of our regions, on a GPU."""

    def __init__(self, seen: Observation) -> None:
        self._plans = plans = seen.plans + seen.lone_plans
        self._reports = {call: report(call, plan.options) for plan in plans for call in plan.calls}
        self.graphs = len(seen.plans) + len(seen.hazards)
        self.graph_breaks = list(seen.breaks)
        # How often each op of PyTorch's has run outside all graphs.
        self.eager_ops: dict[str, int] = seen.eager_ops
        self.times: list[Timing] = seen.times
        self.regions = list(self._reports.values())
        self.kernels = sum(region.kernels for region in self.regions)
        self.host_waits = sum(region.host_waits for region in self.regions)
        self.copies_removed = sum(map(count_removed_copies, plans))
        self.fallbacks: list[Fallback] = [x for plan in plans for x in plan.fallbacks]
        self.fallbacks += [Fallback("graph", "a whole graph", x) for x in seen.hazards]

    def __str__(self) -> str:
        totals = ("graphs", self.graphs), ("regions", len(self.regions)), ("kernels", self.kernels)
        more = ("host waits", self.host_waits), ("copies removed", self.copies_removed)
        left = [("fallbacks", len(self.fallbacks))]
        if self.graph_breaks or self.eager_ops:
            left += (
                ("graph breaks", len(self.graph_breaks)),
                ("eager ops", sum(self.eager_ops.values())),
            )
        lines = [", ".join(f"{name} {n}" for name, n in (*totals, *more, *left))]
        for number, region in enumerate(self.regions):
            lines += region.format(number, f", timed as {region.name}" * bool(self.times))
        sections: dict[str, Sequence[object]] = {
            "left to PyTorch": tally([f"{x.op}: {x.reason}" for x in self.fallbacks]),
            "graph breaks": self.graph_breaks,
            "run eagerly, outside the graphs": tally(list(Counter(self.eager_ops).elements())),
            "times": self.times,
        }
        for title, entries in sections.items():
            lines += [f"{title}:", *(f"  {x}" for x in entries)] if entries else []
        return "\n".join(lines)

    __repr__ = __str__

    @property
    def dot(self) -> str:
        """The picture, in Graphviz's language."""
        labels = {
            call: [f"region {n}: kernels {x.kernels}, waits {x.host_waits}", *tally(x.ops)]
            for n, (call, x) in enumerate(self._reports.items())
        }
        return format_picture(self._plans, labels)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Writes `.dot`, or with Graphviz installed `.svg`, `.png` or `.pdf`."""
        write_picture(Path(path), self.dot)


def report(call: RegionCall, options: Options) -> RegionReport:
    ops = [get_name(node) for node in call.region.nodes]
    return report_region(
        call.name, ops, call.source.text, options.fusion, options.schedule, options.room
    )


def count_removed_copies(plan: Plan) -> int:
    """Those that are dropped, and those within a region, which its other ops read through."""
    within = (x for call in plan.calls for x in call.region.nodes if x not in call.outputs)
    return plan.copies_removed + sum(x.target is aten.clone.default for x in within)


def explain(
    function: Callable[..., Any],
    *args: Any,
    dynamic: bool = False,
    time: bool = False,
    options: dict[str, Any] | None = None,
    kwargs: dict[str, Any] | None = None,
    **more: Any,
) -> Explanation:
    """What `td.torch.compile` does with `function(*args, **kwargs)` in inference.

    It needs no GPU, unless `time` asks it to run and time each region and each op of PyTorch's.
    The other keywords, or `options`, are the backend's options.
    """
    chosen = Options.read({**(options or {}), **more})
    if chosen.inductor:
        raise ArgumentError("only torch.compile can use Inductor")
    return Explanation(observe(function, args, kwargs or {}, chosen, bool(dynamic), bool(time)))
