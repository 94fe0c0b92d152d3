"""What becomes of a function, as text and as a picture."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from .. import _native
from .._errors import ArgumentError
from ._capture.aot import compile_graph
from ._capture.hazards import HazardError
from ._capture.lock import tracing_lock
from ._capture.trace import Tracer, find_state
from ._core.graph import get_name
from ._options import Options
from ._partition.plan import Fallback, Plan, RegionCall
from ._picture import format_picture, write_picture

aten = torch.ops.aten


@dataclass(frozen=True)
class ScheduleChoice:
    """How one part of a kernel runs on a GPU, and why the other schedules have lost."""

    chosen: str
    lost: str


@dataclass(frozen=True)
class RegionReport:
    ops: list[str]
    kernels: int
    host_waits: int
    mlir: str = field(repr=False)
    schedules: list[ScheduleChoice] = field(repr=False)


class Explanation:
    """The kernels and the waits are those of our regions, on a GPU."""

    def __init__(self, plans: Sequence[Plan], hazards: Sequence[HazardError] = ()) -> None:
        self._plans = plans
        self._reports = {call: report(call, plan.options) for plan in plans for call in plan.calls}
        self.graphs = len(plans) + len(hazards)
        self.regions = list(self._reports.values())
        self.kernels = sum(region.kernels for region in self.regions)
        self.host_waits = sum(region.host_waits for region in self.regions)
        self.copies_removed = sum(map(count_removed_copies, plans))
        self.fallbacks: list[Fallback] = [x for plan in plans for x in plan.fallbacks]
        self.fallbacks += [Fallback("graph", "a whole graph", str(x)) for x in hazards]

    def __str__(self) -> str:
        totals = ("graphs", self.graphs), ("regions", len(self.regions)), ("kernels", self.kernels)
        more = ("host waits", self.host_waits), ("copies removed", self.copies_removed)
        lines = [
            ", ".join(
                f"{name} {n}" for name, n in (*totals, *more, ("fallbacks", len(self.fallbacks)))
            )
        ]
        for number, region in enumerate(self.regions):
            lines.append(
                f"region {number}: kernels {region.kernels}, host waits {region.host_waits}"
            )
            lines += [f"  {line}" for line in tally(region.ops)]
            lines += [
                f"  {line}" for line in tally([f"schedule: {x.chosen}" for x in region.schedules])
            ]
        if self.fallbacks:
            lines.append("left to PyTorch:")
            lines += [
                f"  {line}" for line in tally([f"{x.op}: {x.reason}" for x in self.fallbacks])
            ]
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


def tally(lines: Sequence[str]) -> list[str]:
    return [f"{count} x {line}" if count > 1 else line for line, count in Counter(lines).items()]


def report(call: RegionCall, options: Options) -> RegionReport:
    capacity = (-1 if options.capacity is None else options.capacity) if options.bounded else None
    text = call.source.text
    kernels, waits, choices = _native.report_costs(
        text.encode(), options.fusion, options.schedule, capacity
    )
    ops = [get_name(node) for node in call.region.nodes]
    return RegionReport(ops, kernels, waits, text, [ScheduleChoice(*choice) for choice in choices])


def count_removed_copies(plan: Plan) -> int:
    """Those that are dropped, and those within a region, which its other ops read through."""
    within = (x for call in plan.calls for x in call.region.nodes if x not in call.outputs)
    return plan.copies_removed + sum(x.target is aten.clone.default for x in within)


def follow_dynamo(
    function: Any, args: Any, kwargs: Any, dynamic: bool, options: Options
) -> tuple[list[Plan], list[HazardError]]:
    """Python that branches on the data has to run. It gets copies of the arguments."""
    plans, hazards = [], []

    def record(module: GraphModule, is_inference: bool) -> Callable[..., Any]:
        graph = torch.fx.Graph()
        graph.output(graph.graph_copy(module.graph, {}))
        plans.append(Plan(GraphModule(module, graph), options, is_inference))
        return module.forward  # type: ignore[no-any-return]

    def backend(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        try:
            return compile_graph(module, inputs, record, module.forward)
        except HazardError as hazard:
            hazards.append(hazard)
            return module.forward  # type: ignore[no-any-return]

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    # Dynamo keeps what it compiles with the code, which is therefore a new one.
    call.__code__ = call.__code__.replace()
    with torch.no_grad():
        torch.compile(call, backend=backend, dynamic=dynamic)(*args, **kwargs)
    return plans, hazards


def explain(
    function: Callable[..., Any],
    *args: Any,
    dynamic: bool = False,
    options: dict[str, Any] | None = None,
    kwargs: dict[str, Any] | None = None,
    **more: Any,
) -> Explanation:
    """Compiles `function(*args, **kwargs)` for inference, without needing a GPU. The other
    keywords, or `options`, are the backend's options."""
    chosen = Options.read({**(options or {}), **more})
    if chosen.inductor:
        raise ArgumentError("only torch.compile can use Inductor")
    plans, hazards = list[Plan](), list[HazardError]()
    leaves, spec = pytree.tree_flatten((args, kwargs or {}))
    try:
        with tracing_lock():
            traced = Tracer(function, find_state(function), leaves, spec, bool(dynamic)).trace()
            plans.append(Plan(traced.module, chosen, is_inference=True))
    except HazardError as hazard:
        hazards.append(hazard)
    except RuntimeError:
        plans, hazards = follow_dynamo(function, args, kwargs or {}, bool(dynamic), chosen)
    for plan in plans:
        plan.check()
    for found in hazards:
        found.check(chosen)
    return Explanation(plans, hazards)
