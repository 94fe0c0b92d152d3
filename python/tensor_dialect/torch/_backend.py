"""The backend of `torch.compile`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from torch._subclasses.fake_tensor import UnsupportedFakeTensorException
from torch.fx import GraphModule

from .._errors import ArgumentError, Error
from ._capture.aot import FrameHazardError, Run, compile_graph, lower_with_hazard_checks
from ._capture.hazards import HazardError
from ._core.graph import rewrite_negative_powers
from ._launch.assemble import assemble, compile_calls
from ._launch.rerun import Rerun
from ._options import Options
from ._partition.plan import Plan
from ._passes.floats import specialize_zeros


def compile_regions(rerun: Rerun, inputs: Sequence[Any], options: Options) -> Run:
    has_regions = []

    def run(graph: GraphModule, is_inference: bool) -> Run:
        plan = Plan(graph, options, is_inference)
        function = assemble(plan, compile_calls(plan))
        has_regions.append(bool(plan.calls))
        return function

    compiled = compile_graph(rerun.module, inputs, run, rerun.eager)
    # Dynamo's own graph costs less to call.
    return rerun.eager if has_regions == [False] and not rerun.has_counts else rerun.wrap(compiled)


def compile_frame(module: GraphModule, inputs: Sequence[Any], options: Options) -> Run:
    specialize_zeros(module)
    if rewrite_negative_powers(module.graph):
        module.recompile()
    rerun = Rerun(module)
    try:
        if not options.inductor:
            return compile_regions(rerun, inputs, options)
        from ._inductor import compile_with_inductor

        lower = partial(compile_with_inductor, options=options)
        return rerun.wrap_inductor(lower_with_hazard_checks(module, inputs, lower, rerun.eager))
    except HazardError as hazard:
        hazard.check(options)
        if isinstance(hazard, FrameHazardError):
            # Dynamo then runs the frame in Python, or with `fullgraph` shows the reason.
            raise UnsupportedFakeTensorException(hazard.reason) from None
        return rerun.eager


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Run:
    """What `backend="tensor_dialect"` names."""
    try:
        if mode not in (None, "default"):
            raise ArgumentError(f"there is no mode {mode!r}; the options choose how calls run")
        return compile_frame(module, inputs, Options.read(options))
    except Error as error:
        # Dynamo would wrap it in an error of its own, or with suppress_errors ignore it.
        kind, message = type(error), str(error)

        def fail(*arguments: Any) -> NoReturn:
            raise kind(message)

        return fail
