"""Takes a graph of Dynamo's through AOTAutograd, which gives functional ATen ops."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._functorch import config as aot_config
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext, detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.nn import Parameter

from .._core.graph import is_plain
from .hazards import HazardDetector, HazardError, find_storage, separate_storages
from .lock import tracing_lock
from .overlap import make_overlap_test, overlaps_itself
from .strides import eager_strides
from .upsampling import upsampling_by_views

Run = Callable[..., Any]
Lower = Callable[[GraphModule, Sequence[Any]], Run]


class FrameHazardError(HazardError):
    """Dynamo's own graph is wrong, so the whole frame must run in Python."""


def check_strides_unread(module: GraphModule, corrected: Sequence[Any]) -> None:
    """Dynamo answers `x.stride()` with the tracer's strides, which a view may then be given."""
    names = (str(getattr(node.target, "__name__", node.target)) for node in module.graph.nodes)
    if not corrected or not any("_strided" in x or "_reshape_alias" in x for x in names):
        return
    if any("stride" in code.co_names for code in TracingContext.get_traced_code() or ()):
        raise FrameHazardError(f"it reads strides, which Dynamo has wrong after {corrected[0]}")


@contextmanager
def detecting_hazards(module: GraphModule, detector: HazardDetector) -> Iterator[None]:
    """The graph starts and finishes the detector itself, each time that AOTAutograd runs it."""

    def start_detector(*inputs: Any) -> None:
        detector.start(*inputs)

    def finish_detector(*results: Any) -> None:
        detector.finish(results)
        module.meta["copies_removed"] = detector.calls.copies_removed

    graph = module.graph
    inputs = graph.find_nodes(op="placeholder")
    with graph.inserting_before(next(x for x in graph.nodes if x.op != "placeholder")):
        start = graph.call_function(start_detector, tuple(inputs))
    with graph.inserting_before(graph.output_node()):
        finish = graph.call_function(finish_detector, tuple(graph.output_node().all_input_nodes))
    kept = torch.fx.node._side_effectful_functions
    kept |= {start_detector, finish_detector}
    try:
        yield
    finally:
        detector.stop()
        kept -= {start_detector, finish_detector}
        graph.erase_node(start)
        graph.erase_node(finish)
        module.recompile()


def get_results(module: GraphModule) -> list[torch.Tensor]:
    results = (x.meta.get("example_value") for x in module.graph.output_node().all_input_nodes)
    return list(filter(is_plain, results))


def dense_gradients(module: GraphModule) -> AbstractContextManager[Any]:
    """AOTAutograd copies each result's gradient to the strides of that result, which loses those of
    elements that overlap, as the windows of `unfold` do."""
    if any(x.requires_grad and overlaps_itself(x) for x in get_results(module)):
        return aot_config.patch(guess_tangent_strides_as_outputs=False)  # type: ignore[no-any-return]
    return nullcontext()


def views_by_strides(module: GraphModule) -> AbstractContextManager[Any]:
    """AOTAutograd rebuilds a result that aliases another by replaying all of its view ops on that
    other one. If that is a view too, as with `y.t()` and its `detach`, some are applied twice."""
    results = get_results(module)
    if len(set(map(find_storage, results))) < len(results):
        return aot_config.patch(view_replay_for_aliased_outputs=False)  # type: ignore[no-any-return]
    return nullcontext()


def separate_inputs(inputs: Sequence[Any], mode: Any) -> list[Any]:
    """Inputs that share a storage become fake tensors, as AOTAutograd would make them, each with a
    storage of its own."""
    storages = [find_storage(x) if type(x) in (torch.Tensor, Parameter) else None for x in inputs]
    counts, context = Counter(storages), TracingContext.try_get()

    def make_fake(x: torch.Tensor) -> torch.Tensor:
        symbolic = context.tensor_to_context.get(x) if context else None
        source = getattr(symbolic, "tensor_source", None)
        return mode.from_tensor(x, symbolic_context=symbolic, source=source, trace=False)

    pairs = zip(inputs, storages, strict=True)
    return separate_storages([make_fake(x) if key and counts[key] > 1 else x for x, key in pairs])


def lower_with_hazard_checks(
    module: GraphModule, inputs: Sequence[Any], lower: Lower, eager: Run
) -> Run:
    """Raises `HazardError` where functionalization would go wrong. `eager` runs instead on each
    call that writes an argument which overlaps another."""
    if TracingContext.try_get():
        install_guard(GlobalStateSource().make_guard(GuardBuilder.DUAL_LEVEL))
    if forward_ad._current_level >= 0:
        raise HazardError("its arguments may have tangents")
    detector, mode = (
        HazardDetector(),
        detect_fake_mode(inputs) or FakeTensorMode(shape_env=ShapeEnv()),
    )
    with (
        tracing_lock(),
        dense_gradients(module),
        upsampling_by_views(),
        views_by_strides(module),
        detecting_hazards(module, detector),
        eager_strides(mode) as corrected,
    ):
        try:
            compiled = lower(module, separate_inputs(inputs, mode))
        finally:
            check_strides_unread(module, corrected)
    if not detector.written_inputs or sum(map(torch.is_tensor, inputs)) == 1:
        return compiled
    overlaps = make_overlap_test(inputs, sorted(detector.written_inputs))

    def call(*arguments: Any) -> Any:
        return (eager if overlaps(arguments) else compiled)(*arguments)

    return call


def keep_saved_tensors() -> None:
    """AOTAutograd donates saved tensors to the backward pass, and then refuses to run that pass a
    second time. Regions overwrite no saved tensor, so this withdraws the donation."""
    metadata = getattr(TracingContext.try_get(), "fw_metadata", None)
    if donated := getattr(metadata, "bw_donated_idxs", None):
        donated.clear()


def compile_graph(
    module: GraphModule, inputs: Sequence[Any], run: Callable[[GraphModule, bool], Run], eager: Run
) -> Run:
    """Hands `run` each graph as functional ATen ops, and whether it is one for inference."""
    is_traced = False

    def get_compiler(is_inference: bool) -> Run:
        def compile(graph: GraphModule, inputs: Sequence[Any]) -> Run:
            nonlocal is_traced
            is_traced = True
            keep_saved_tensors()
            # A backward pass is compiled when it first runs, and Dynamo is then long done.
            with tracing_lock():
                return make_boxed_func(run(graph, is_inference))  # type: ignore[no-any-return]

        return compile

    lower = aot_autograd(
        fw_compiler=get_compiler(False),
        inference_compiler=get_compiler(True),
        keep_inference_input_mutations=True,
    )
    try:
        return lower_with_hazard_checks(module, inputs, lower, eager)
    except Exception as error:
        # Dynamo uses exceptions for its control flow too.
        if is_traced or isinstance(error, (HazardError, TorchDynamoException)):
            raise
        reason = str(error).partition("\n")[0]
        raise HazardError(f"PyTorch cannot functionalize it: {reason}") from error
