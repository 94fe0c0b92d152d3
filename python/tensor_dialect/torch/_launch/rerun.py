"""Runs a call again in eager PyTorch, after a count was not what tracing assumed."""

import dis
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import dropwhile, pairwise
from types import CodeType
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Interpreter, Node
from torch.fx._lazy_graph_module import _LazyGraphModule

from ..._log import log
from .._capture.counts import (
    CHECK_COUNT,
    check_replacements,
    find_symbol,
    get_example,
    has_count,
    list_sizes,
)
from .._failures import ASSUMES, Misprediction, RunRuntimeError, adopting
from .._passes.assumptions import ASSERT

# Dynamo answers these itself where it can, and leaves no node.
SIZE_NAMES = {"shape", "size", "numel", "nelement", "nbytes", "ndim", "dim", "ndimension", "len"}


class Rerun:
    """To be made before a graph of Dynamo's is compiled, to which it adds checks."""

    def __init__(self, module: GraphModule) -> None:
        self.module = module
        self.has_counts = any(map(has_count, module.graph.nodes))
        # Whether it may write an input.
        self.writes = True
        self.codes: list[CodeType] = []
        self.conditions: list[Any] = []
        context = torch._guards.TracingContext.try_get()
        if self.has_counts and context:
            groups = context.fake_mode.shape_env.deferred_runtime_asserts.values()
            self.conditions = [x.expr for group in groups for x in group if is_users(x)]
            self.codes = list(context.traced_code)
            check_replacements(module.graph)
            module.recompile()

    def note_writes(self) -> None:
        """To be called once AOTAutograd has traced the graph."""
        traced = getattr(torch._guards.TracingContext.try_get(), "fw_metadata", None)
        self.writes = traced is None or any(x.mutates_data for x in traced.input_info)

    def wrap(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        self.note_writes()

        def run(*arguments: Any) -> Any:
            try:
                return compiled(*arguments)
            except Misprediction as error:
                log.info("fallback to PyTorch for one call: %s", error)
                if self.writes:
                    self.check_sizes_unread(str(error))
                with adopting(error):
                    results = self.interpret(*arguments)
                self.check_sizes_unread(str(error))
                return results

        return run if self.has_counts else compiled

    def wrap_inductor(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        """Its code may write an input at any point."""
        self.note_writes()
        return compiled if self.writes else self.wrap(compiled)

    @property
    def eager(self) -> Callable[..., Any]:
        """Runs the graph in PyTorch, whatever its counts are."""
        # A lazy `forward` would print its first error.
        _LazyGraphModule.force_recompile(self.module)
        return self.interpret if self.has_counts else self.module.forward

    def interpret(self, *arguments: Any) -> Any:
        return EagerRun(self).run(*arguments)

    @cached_property
    def size_reader(self) -> str | None:
        return find_size_reader(self.module, self.codes)

    def check_sizes_unread(self, failure: str) -> None:
        if self.size_reader:
            raise RunRuntimeError(
                f"{failure}\nEager PyTorch cannot take over, since {self.size_reader} reads sizes "
                "that Dynamo may have fixed under that assumption. Do not squeeze or broadcast a "
                "dimension whose size depends on the data, or let the graph break there."
            ) from None


def call_eagerly(function: Callable[..., Any], args: Any, kwargs: Any, error: Exception) -> Any:
    """An export has the function itself."""
    with adopting(error), torch.no_grad():
        return function(*args, **kwargs)


def find_size_reader(module: GraphModule, codes: Sequence[CodeType]) -> str | None:
    """The first of the traced functions, outermost first, that may have read a size or a rank that
    depends on a count. The graph, and the code after it, would hold the assumed one."""
    nodes = list(module.graph.nodes)
    later = list(dropwhile(lambda node: not has_count(node), nodes))

    def has_made(code: CodeType, nodes: list[Node]) -> bool:
        return any(f", in {code.co_name}\n" in (node.stack_trace or "") for node in nodes)

    for code in codes:
        is_over = has_made(code, nodes) and not has_made(code, later)
        if not is_over and reads_sizes(code, is_outermost=code is codes[0]):
            return code.co_name
    return None


def reads_sizes(code: CodeType, is_outermost: bool) -> bool:
    """The arguments of the outermost function were there before any count."""
    steps = list(dis.get_instructions(code))
    given = set(code.co_varnames[: code.co_argcount]) if is_outermost else set()
    for step in steps:
        if "STORE" in step.opname:
            given -= set(step.argval) if isinstance(step.argval, tuple) else {step.argval}

    def is_given(step: dis.Instruction) -> bool:
        name = step.argval[-1] if "FAST_LOAD_FAST" in step.opname else step.argval
        return ("LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF") and name in given

    for place, (before, step) in enumerate(pairwise(steps), 1):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            is_safe = is_given(before)
        elif step.opname == "LOAD_GLOBAL":
            is_safe = is_given(steps[place + 1]) and "CALL" in steps[place + 2].opname
        else:
            continue
        if step.argval in SIZE_NAMES and not is_safe:
            return True
    return False


def is_users(assertion: Any) -> bool:
    """Whether Dynamo has made it for an `assert` or a `torch._check`, and not the rule of an op."""
    frames = reversed(assertion.stack.summary())
    checks = ("wrapper", "expect_true", "_check", "guard_or_defer", "defer_runtime")
    caller = next((x for x in frames if not x.name.startswith(checks)), None)
    return caller is None or "_dynamo" in caller.filename


class EagerRun(Interpreter):  # type: ignore[misc]
    """Dynamo has merged the program's own assertions with the tracer's. This goes on past
    them, and evaluates the program's once their symbols are known."""

    def __init__(self, rerun: Rerun) -> None:
        super().__init__(rerun.module)
        self.extra_traceback = False
        self.rerun = rerun
        self.symbols: dict[Any, Any] = {}
        self.failure: RuntimeError | None = None

    def run_node(self, node: Node) -> Any:
        """Where nothing is written, a failed check waits for eager's own error from a later op."""
        if node.op == "output" and self.failure:
            raise self.failure
        value = None if node.target in (ASSERT, CHECK_COUNT) else super().run_node(node)
        try:
            self.check_node(node, value)
        except RuntimeError as error:
            if self.rerun.writes:
                raise
            self.failure = self.failure or error
        return value

    def check_node(self, node: Node, value: Any) -> None:
        if node.target in (ASSERT, CHECK_COUNT):
            try:
                super().run_node(node)
            except RuntimeError as error:
                self.rerun.check_sizes_unread(str(error))
            return
        traced, real = list_sizes(get_example(node)), list_sizes(value)
        if len(traced) != len(real) and has_count(node):
            self.rerun.check_sizes_unread(f"{ASSUMES.prefix}that a squeezed count is not 1")
        for (_, size), (_, number) in zip(traced, real, strict=False):
            if (symbol := find_symbol(size)) is not None and symbol not in self.symbols:
                self.symbols[symbol] = sympy.Integer(number)
                self.check()

    def check(self) -> None:
        for condition in self.rerun.conditions:
            if condition.xreplace(self.symbols) is sympy.false:
                raise RuntimeError(f"the program's check of {condition} has failed")
