"""`td.torch.compile`: Dynamo with settings of its own, and a way out of each failure."""

import dis
import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from types import CodeType
from typing import Any

import torch
from torch._dynamo import config, decorators
from torch._dynamo.eval_frame import OptimizedModule
from torch._dynamo.types import ConvertFrameReturn
from torch.fx import GraphModule

from .._errors import ArgumentError, Error
from .._log import log
from ._backend import GraphCompiler, fail_when_called
from ._between.dispatch import Interception, note_new_frame, without_interception
from ._between.ops import LoneOps
from ._between.skips import ISOLATES
from ._capture.aot import Run
from ._capture.breaks import GraphBreak, collecting_breaks
from ._capture.hazards import HazardError
from ._capture.lock import tracing_lock
from ._capture.refusals import Capture, CaptureError
from ._export import Exported, unwrap
from ._launch.mispredictions import has_effect_before_check
from ._launch.rerun import Rerun
from ._options import Options
from ._partition.plan import Plan
from ._passes.assumptions import find_last_assumption

SETTINGS = ("capture_dynamic_output_shape_ops", "capture_scalar_outputs")
# Each attempt at a frame captures less than the one before.
ATTEMPTS = {
    "capturing numbers": (True, True),
    "capturing": (True, False),
    "tracing": (False, False),
}
# These would advise the settings that have just failed, or print an error that eager then raises.
NOISY_LOGGERS = ("torch._dynamo.variables.tensor", "torch._subclasses.fake_tensor")


@contextmanager
def quietly() -> Iterator[None]:
    before = {logger: logger.disabled for logger in map(logging.getLogger, NOISY_LOGGERS)}
    for logger in before:
        logger.disabled = True
    try:
        yield
    finally:
        for logger, was_disabled in before.items():
            logger.disabled = was_disabled


def find_lone_op_frame(plan: Plan) -> CodeType | None:
    """The traced function, if all that it does is one element-wise op that PyTorch keeps."""
    ops = [x for x in plan.graph.nodes if x.op == "call_function"]
    if plan.calls or len(ops) != 1 or torch.Tag.pointwise not in getattr(ops[0].target, "tags", ()):
        return None
    own, *inlined = torch._guards.TracingContext.get_traced_code() or [None]
    # Any other callee may differ between its calls, and so may the callee of PyTorch's wrappers.
    is_functional = [x.co_filename == torch.nn.functional.__file__ for x in inlined]
    is_wrapper = own is None or own.co_flags & inspect.CO_VARARGS
    has_branches = is_wrapper or any(x.opcode in dis.hasjrel for x in dis.get_instructions(own))
    return own if all(is_functional) and not has_branches else None


class FrameCompiler:
    """Dynamo calls it for each frame that has no compiled code yet."""

    def __init__(self, owner: "Compiler", convert: Callable[..., Any]) -> None:
        self.owner = owner
        # Dynamo finds the backend, which keys its cache, by this name.
        self._torchdynamo_orig_backend = convert

    def attempt(
        self, values: Sequence[bool], capture: Capture, *arguments: Any
    ) -> tuple[Any, list[GraphBreak]]:
        """The settings hold while Dynamo's lock does, so no other trace sees them."""
        settings = dict(zip(SETTINGS, values, strict=True))
        with tracing_lock(), ExitStack() as stack, collecting_breaks() as breaks:
            if not self.owner.fullgraph:
                # An `assert` in a graph would raise another error.
                settings["rewrite_assert_with_torch_assert"] = False
                stack.enter_context(capture.watching())
                stack.enter_context(quietly())
            stack.enter_context(config.patch(settings))
            return self._torchdynamo_orig_backend(*arguments), breaks

    def __call__(self, frame: Any, *arguments: Any) -> Any:
        # Dynamo tests this of its own caller.
        if sys._getframe(1).f_code is decorators._nonrecursive_disable_wrapper_code:
            return ConvertFrameReturn(apply_to_code=False)
        code, result, breaks = frame.f_code, ConvertFrameReturn(), list[GraphBreak]()
        capture = Capture()
        for name, values in ATTEMPTS.items():
            if any(values) and capture.is_hopeless:
                continue
            capture = Capture()
            try:
                result, found = self.attempt(values, capture, frame, *arguments)
            except Exception as error:
                if self.owner.fullgraph:
                    raise
                step = "tracing" if capture.is_empty else name
                cause = str(getattr(error, "inner_exception", error)).partition("\n")[0]
                place = code.co_filename, code.co_firstlineno, code.co_name
                breaks.append(GraphBreak(*place, f"{step} fails: {cause}"))
                if capture.is_empty:
                    break
            else:
                breaks += found
                break
        self.owner.note_frame(breaks)
        if self.owner.lone_op_frames.pop(code, False) and not breaks:
            return ConvertFrameReturn()
        if result.guarded_code:
            note_new_frame()
        return result


class Compiler(GraphCompiler):
    """Dynamo's backend, and the decorator that an `OptimizedModule` holds."""

    __name__ = "tensor_dialect"

    def __init__(self, options: Options, dynamic: bool | None, fullgraph: bool) -> None:
        super().__init__(options)
        self.dynamic, self.fullgraph = dynamic, fullgraph
        self.breaks: dict[tuple[str, int], GraphBreak] = {}
        # These are left to Python, which then checks no guards for them.
        self.lone_op_frames: dict[CodeType, bool] = {}
        self.ops = LoneOps(self.compile_op)
        # Where PyTorch can, other backends' graphs do not count towards our limit of recompiles.
        self.context = torch._dynamo.optimize(
            self.compile_graph,
            nopython=fullgraph,
            dynamic=dynamic,
            **({"isolate_recompiles": True} if ISOLATES else {}),
        )
        if hasattr(self.context, "callback"):
            self.context.callback = FrameCompiler(self, self.context.callback)

    def __reduce__(self) -> tuple[Any, ...]:
        return get_compiler, (self.options, self.dynamic, self.fullgraph)

    def note_frame(self, breaks: list[GraphBreak]) -> None:
        """Each of a place's callers meets its break again."""
        for found in breaks:
            if self.breaks.setdefault((found.filename, found.line), found) is found:
                log.info("graph break at %s", found)

    def note_error(self, error: Error) -> Run:
        return fail_when_called(error)

    def compile_op(self, function: Run, examples: Sequence[torch.Tensor]) -> Run:
        return Exported(function, examples, {}, True, self.options.for_lone_ops())

    def check_plan(self, plan: Plan, rerun: Rerun) -> None:
        if ISOLATES and not self.fullgraph and (code := find_lone_op_frame(plan)):
            self.lone_op_frames[code] = True
        if self.fullgraph or not (rerun.has_counts and find_last_assumption(plan.graph)):
            return
        if rerun.size_reader or has_effect_before_check(plan.graph):
            raise CaptureError("tracing would assume a count that a call cannot take back")

    def note_hazard(self, hazard: HazardError, rerun: Rerun) -> None:
        if rerun.has_counts and not self.fullgraph:
            raise CaptureError(hazard.reason)
        super().note_hazard(hazard, rerun)

    def compile_graph(self, module: GraphModule, inputs: Sequence[Any]) -> Run:
        try:
            with without_interception():
                compiled = self.compile(module, inputs)
        except Error as error:
            return self.note_error(error)

        def run(*arguments: Any) -> Any:
            with without_interception():
                return compiled(*arguments)

        return run

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        call: Callable[..., Any] = self.context(function)
        if self.fullgraph or self.options.bounded:
            return call
        call = Interception(self.ops).wrap(call, function)
        # Dynamo then unwraps it as it does its own wrappers.
        vars(call)["_torchdynamo_wrapper_id"] = id(call)
        return call

    def wrap(self, model: Any) -> Any:
        model = unwrap(model)
        if isinstance(model, torch.nn.Module):
            return OptimizedModule(model, self)
        if not callable(model) or isinstance(model, type):
            raise ArgumentError(f"expected a module or a function, but got {model!r}")
        return self(model)


@cache
def get_compiler(options: Options, dynamic: bool | None, fullgraph: bool) -> Compiler:
    """Equal settings share their compiled code. Stored pickles name this function."""
    return Compiler(options, dynamic, fullgraph)


def compile(
    model: Any = None,
    *,
    dynamic: bool | None = None,
    fullgraph: bool = False,
    mode: str | None = None,
    disable: bool = False,
    options: Mapping[str, Any] | None = None,
    **more: Any,
) -> Any:
    """In place of `torch.compile`, for a module or a function as it is. Also a decorator.

    `dynamic`, `fullgraph`, `mode` and `disable` are those of `torch.compile`. The other keywords,
    or `options`, are the backend's options.
    """
    chosen = Options.read({**(options or {}), **more}, mode)
    compiler = get_compiler(chosen, dynamic if dynamic is None else bool(dynamic), bool(fullgraph))
    wrap: Run = (lambda unchanged: unchanged) if disable else compiler.wrap
    return wrap if model is None else wrap(model)
