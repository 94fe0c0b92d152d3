"""Follows one call of `td.torch.compile`, for `explain`.

What runs outside the graphs, and how long all takes, is read from PyTorch's profiler.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch
from torch.fx import Graph, GraphModule
from torch.profiler import ProfilerActivity
from torch.utils import _pytree as pytree

from .._errors import Error
from ._capture.aot import Run
from ._capture.breaks import GraphBreak
from ._capture.hazards import HazardError
from ._capture.lock import tracing_lock
from ._capture.state import ModuleState
from ._capture.trace import Tracer, find_state
from ._compile import Compiler
from ._export import unwrap
from ._launch.rerun import Rerun
from ._options import Options
from ._partition.plan import REGION_PREFIX, Plan

GRAPH = "tensor_dialect::graph"
TIMED_CALLS = 5
NUMBERS = count()


@dataclass(frozen=True)
class Timing:
    """All the calls of one region or op within a call of the function."""

    name: str
    # "region", "fallback" within a graph, or "eager" outside.
    kind: str
    calls: int
    seconds: float

    def __str__(self) -> str:
        return f"{1e3 * self.seconds:9.3f} ms  {self.kind}: {self.calls} x {self.name}"


@dataclass
class Observation:
    plans: list[Plan] = field(default_factory=list)
    # Those of the ops between the graphs.
    lone_plans: list[Plan] = field(default_factory=list)
    hazards: list[str] = field(default_factory=list)
    breaks: list[GraphBreak] = field(default_factory=list)
    eager_ops: dict[str, int] = field(default_factory=dict)
    times: list[Timing] = field(default_factory=list)


class FirstFrameTraced(BaseException):
    """Ends a call before anything has run."""


def as_graph(function: Run) -> Run:
    def run(*arguments: Any) -> Any:
        with torch._C._profiler._RecordFunctionFast(GRAPH):
            return function(*arguments)

    return run


class Observer(Compiler):
    """Unless it `compiles`, PyTorch runs all that would be ours. Unless it `runs`, nothing does."""

    def __init__(self, options: Options, dynamic: bool, compiles: bool, runs: bool) -> None:
        super().__init__(options, dynamic or None, fullgraph=False)
        self.compiles, self.runs, self.seen = compiles, runs, Observation()
        self.plan: Plan | None = None
        self.error: Error | None = None

    def compile_plan(self, module: GraphModule, is_inference: bool) -> tuple[Plan, Run]:
        if self.compiles:
            self.plan, run = super().compile_plan(module, is_inference)
            return self.plan, run
        graph = Graph()
        graph.output(graph.graph_copy(module.graph, {}))
        self.plan = Plan(GraphModule(module, graph), self.options, is_inference)
        self.plan.check()
        return self.plan, module.forward

    def note_hazard(self, hazard: HazardError, rerun: Rerun) -> None:
        super().note_hazard(hazard, rerun)
        self.plan = None
        self.seen.hazards.append(str(hazard))

    def note_error(self, error: Error) -> Run:
        self.error = error
        return super().note_error(error)

    def note_frame(self, breaks: list[GraphBreak]) -> None:
        super().note_frame(breaks)
        self.seen.breaks = list(self.breaks.values())
        if not self.runs:
            raise FirstFrameTraced

    def take_plan(self) -> Plan | None:
        plan, self.plan = self.plan, None
        return plan

    def compile_graph(self, module: GraphModule, inputs: Sequence[Any]) -> Run:
        self.take_plan()
        compiled = super().compile_graph(module, inputs)
        if plan := self.take_plan():
            plan.copies_removed += module.meta.get("copies_removed", 0)
            self.seen.plans.append(plan)
        return as_graph(compiled)

    def compile_op(self, function: Run, examples: Sequence[torch.Tensor]) -> Run:
        if self.compiles:
            exported: Any = super().compile_op(function, examples)
            self.seen.lone_plans.append(exported._first.plan)
            return as_graph(exported)
        leaves, spec = pytree.tree_flatten((tuple(examples), {}))
        with tracing_lock():
            module = Tracer(function, ModuleState([]), leaves, spec, True).trace().module
            self.seen.lone_plans.append(Plan(module, self.options.for_lone_ops(), True, True))
        return as_graph(function)

    def wrap_anew(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        # Dynamo keeps what it compiles with the code, and the sizes that it meets with the name.
        call.__code__ = call.__code__.replace(co_name=f"explained_{next(NUMBERS)}")
        return self(call)


def find_graphs(event: Any) -> list[Any]:
    if event.name == GRAPH:
        return [event]
    return [graph for child in event.cpu_children for graph in find_graphs(child)]


def list_steps(event: Any, kind: str) -> Iterator[tuple[str, Any]]:
    """The outermost regions and ops of a profile's `event`, each with its kind."""
    if event.name.startswith(REGION_PREFIX):
        yield "region", event
    elif "::" not in event.name or event.name == GRAPH:
        for child in event.cpu_children:
            yield from list_steps(child, "fallback" if event.name == GRAPH else kind)
    elif graphs := find_graphs(event):
        # The op was taken from the dispatcher.
        yield from (x for graph in graphs for x in list_steps(graph, kind) if x[0] == "region")
    else:
        yield kind, event


def is_view_op(name: str) -> bool:
    namespace, _, op = name.partition("::")
    packet = getattr(getattr(torch.ops, namespace), op, None)
    return packet is not None and all(getattr(packet, x).is_view for x in packet.overloads())


def moves_nothing(event: Any) -> bool:
    """A `reshape`, a `to` or a `contiguous` may copy, and then has a step that does."""
    return is_view_op(event.name) and all(map(moves_nothing, event.cpu_children))


def profile(run: Run, calls: Sequence[tuple[Any, Any]]) -> list[Timing]:
    """The means over the calls, the longest first. On a GPU they are its kernels' times."""
    # The profiler would report each start and stop, and that there is no GPU.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    activities = [ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * torch.cuda.is_initialized()
    with torch.profiler.profile(activities=activities, acc_events=True) as profiler:
        for args, kwargs in calls:
            run(*args, **kwargs)
    events = profiler.events()
    roots = (x for x in events if x.cpu_parent is None and x.device_type.name == "CPU")
    micros = defaultdict(list)
    for kind, event in (step for root in roots for step in list_steps(root, "eager")):
        if not moves_nothing(event):
            name = event.name if kind == "region" else event.name.replace("::", ".")
            micros[name, kind].append(event.device_time_total or event.cpu_time_total)
    n = len(calls)
    times = [Timing(*key, round(len(x) / n), 1e-6 * sum(x) / n) for key, x in micros.items()]
    return sorted(times, key=lambda timing: -timing.seconds)


def copy_tensors(arguments: Any) -> Any:
    """With their strides, and what they share."""
    memo: dict[int, Any] = {}
    detached = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, arguments)
    return pytree.tree_map_only(torch.Tensor, lambda x: deepcopy(x, memo), detached)


@contextmanager
def keeping_state(function: Run) -> Iterator[None]:
    """Restores the random generators, and the buffers of the function's module."""
    slots = (x._buffers for x in find_state(function).modules)
    before = [
        (own, name, x, x.clone()) for own in slots for name, x in own.items() if x is not None
    ]
    with torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())):
        try:
            yield
        finally:
            for own, name, x, values in before:
                own[name] = x
                if not torch.equal(x, values):
                    x.copy_(values)


@torch.no_grad()  # type: ignore[untyped-decorator]
def observe(
    function: Run, args: Any, kwargs: Any, options: Options, dynamic: bool, is_timed: bool
) -> Observation:
    function = unwrap(function)
    if not is_timed:
        observer = Observer(options, dynamic, compiles=False, runs=False)
        with suppress(FirstFrameTraced):
            observer.wrap_anew(function)(*args, **kwargs)
        if observer.error:
            raise observer.error
        if not observer.breaks:
            return observer.seen
    observer = Observer(options, dynamic, compiles=is_timed, runs=True)
    run, seen = observer.wrap_anew(function), observer.seen
    first, *later = (
        copy_tensors((args, kwargs)) for _ in range(1 + (TIMED_CALLS if is_timed else 1))
    )
    with keeping_state(function):
        run(*first[0], **first[1])
        times = profile(run, later)
    seen.eager_ops = {x.name: x.calls for x in times if x.kind == "eager"}
    seen.times = times if is_timed else []
    return seen
