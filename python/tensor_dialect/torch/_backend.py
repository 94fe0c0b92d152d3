"""The backend of `torch.compile`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from torch._subclasses.fake_tensor import UnsupportedFakeTensorException
from torch.fx import GraphModule

from .._errors import Error
from .._log import log
from ._capture.aot import FrameHazardError, Run, compile_graph, lower_with_hazard_checks
from ._capture.hazards import HazardError
from ._core.graph import rewrite_negative_powers
from ._launch.assemble import assemble, compile_calls
from ._launch.rerun import Rerun
from ._options import Options
from ._partition.plan import Plan
from ._passes.floats import specialize_zeros


class GraphCompiler:
    """Compiles the graphs that Dynamo finds."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def compile_plan(self, module: GraphModule, is_inference: bool) -> tuple[Plan, Run]:
        plan = Plan(module, self.options, is_inference)
        return plan, assemble(plan, compile_calls(plan))

    def check_plan(self, plan: Plan, rerun: Rerun) -> None:
        """A chance to refuse a graph."""

    def note_hazard(self, hazard: HazardError, rerun: Rerun) -> None:
        log.info("fallback to PyTorch: a whole graph, since %s", hazard)

    def compile_regions(self, rerun: Rerun, inputs: Sequence[Any]) -> Run:
        has_regions = []

        def run(graph: GraphModule, is_inference: bool) -> Run:
            plan, function = self.compile_plan(graph, is_inference)
            self.check_plan(plan, rerun)
            has_regions.append(bool(plan.calls))
            return function

        compiled = compile_graph(rerun.module, inputs, run, rerun.eager)
        # Dynamo's own graph costs less to call.
        is_plain = has_regions == [False] and not rerun.has_counts
        return rerun.eager if is_plain else rerun.wrap(compiled)

    def compile(self, module: GraphModule, inputs: Sequence[Any]) -> Run:
        specialize_zeros(module)
        if rewrite_negative_powers(module.graph):
            module.recompile()
        rerun = Rerun(module)
        try:
            if not self.options.inductor:
                return self.compile_regions(rerun, inputs)
            from ._inductor import compile_with_inductor

            lower = partial(compile_with_inductor, options=self.options)
            return rerun.wrap_inductor(lower_with_hazard_checks(module, inputs, lower, rerun.eager))
        except HazardError as hazard:
            hazard.check(self.options)
            self.note_hazard(hazard, rerun)
            if isinstance(hazard, FrameHazardError):
                # Dynamo then runs the frame in Python, or with `fullgraph` shows the reason.
                raise UnsupportedFakeTensorException(hazard.reason) from None
            return rerun.eager


def fail_when_called(error: Error) -> Run:
    """Dynamo would wrap the error in one of its own, or with suppress_errors ignore it."""
    kind, message = type(error), str(error)

    def fail(*arguments: Any) -> NoReturn:
        raise kind(message)

    return fail


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Run:
    """What `backend="tensor_dialect"` names."""
    try:
        return GraphCompiler(Options.read(options, mode)).compile(module, inputs)
    except Error as error:
        return fail_when_called(error)
