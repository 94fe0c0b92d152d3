"""The backend of `torch.compile`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule

from .._errors import ArgumentError, Error
from ._assemble import assemble
from ._options import Options
from ._plan import Plan
from ._rerun import Rerun
from ._strides import keep_strides


def compile_graph(
    module: GraphModule,
    inputs: Sequence[Any],
    run: Callable[[GraphModule, bool], Callable[..., Any]],
) -> Callable[..., Any]:
    """Hands `run` each graph as functional ATen ops, and whether it is one for inference."""

    def get_compiler(is_inference: bool) -> Callable[..., Any]:
        return lambda graph, inputs: make_boxed_func(run(graph, is_inference))

    keep_strides(module)
    lower = aot_autograd(
        fw_compiler=get_compiler(False),
        inference_compiler=get_compiler(True),
        keep_inference_input_mutations=True,
    )
    return lower(module, inputs)  # type: ignore[no-any-return]


def compile_regions(
    module: GraphModule, inputs: Sequence[Any], options: Options
) -> Callable[..., Any]:
    has_regions = []

    def run(graph: GraphModule, is_inference: bool) -> Callable[..., Any]:
        plan = Plan(graph, options, is_inference)
        function = assemble(plan)
        has_regions.append(bool(plan.calls))
        return function

    rerun = Rerun(module)
    compiled = compile_graph(module, inputs, run)
    if rerun.has_counts:
        return rerun.wrap(compiled)
    # Dynamo's own graph costs less to call.
    return module.forward if has_regions == [False] else compiled


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `backend="tensor_dialect"` names."""
    try:
        if mode not in (None, "default"):
            raise ArgumentError(f"there is no mode {mode!r}; the options choose how calls run")
        chosen = Options.read(options)
        if chosen.inductor:
            from ._inductor import compile_with_inductor

            rerun = Rerun(module)
            return rerun.wrap_inductor(compile_with_inductor(module, inputs, chosen))
        return compile_regions(module, inputs, chosen)
    except Error as error:
        # Dynamo would wrap it in an error of its own, or with suppress_errors ignore it.
        kind, message = type(error), str(error)

        def fail(*arguments: Any) -> NoReturn:
            raise kind(message)

        return fail
