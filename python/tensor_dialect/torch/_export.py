"""Compiled functions with no Dynamo in their call path."""

import os
import threading
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node
from torch.utils import _pytree as pytree

from .._errors import ArgumentError, CompileError
from ._assemble import assemble
from ._assumptions import check_replacements
from ._failures import Misprediction
from ._files import write_file
from ._graph import find_root, get_value, is_free, mutates
from ._options import Options
from ._plan import Plan
from ._region import FunctionWriter
from ._rerun import call_eagerly
from ._table import Unsupported
from ._trace import find_state, trace

MAX_PROGRAMS = 64
MAX_SIGNATURES = 1024
is_deterministic = torch.are_deterministic_algorithms_enabled


class Program:
    """One trace, compiled."""

    def __init__(
        self, function: Any, leaves: Sequence[Any], spec: Any, dynamic: bool, options: Options
    ) -> None:
        try:
            traced = trace(function, leaves, spec, dynamic)
        except Exception as error:
            if not type(error).__module__.startswith("torch"):
                raise
            raise CompileError(f"cannot trace the function: {error}") from error
        check_replacements(traced.module.graph)
        self.plan = Plan(traced.module, options, is_inference=True)
        self.run = assemble(self.plan)
        self.shape_env = traced.shape_env
        self.guards = (
            self.shape_env.produce_guards_expression(traced.fakes, ignore_static=False)
            if dynamic
            else None
        )
        self.state = tuple(find_state(function).values())
        inputs = self.plan.graph.find_nodes(op="placeholder")
        written = {find_root(node) for node in self.plan.graph.nodes if mutates(node)}
        self.written = [index for index, node in enumerate(inputs) if node in written]
        self.autocasts = torch._C._is_any_autocast_enabled()
        self.is_bare = not (
            self.state or self.autocasts or self.plan.graph.find_nodes(op="get_attr")
        )
        self.pack: Callable[[Any], Any] = lambda results: pytree.tree_unflatten(
            results, traced.outputs
        )
        if traced.outputs.is_leaf():
            self.pack = lambda results: results[0]
        elif traced.outputs == pytree.tree_structure((0,) * traced.outputs.num_leaves):
            self.pack = tuple

    def takes(self, tensors: Sequence[torch.Tensor]) -> bool:
        return not self.guards or bool(
            self.shape_env.evaluate_guards_expression(self.guards, [*tensors, *self.state])
        )

    def call(self, tensors: Sequence[torch.Tensor]) -> Any:
        if self.written:
            self.check_overlap(tensors)
        if self.is_bare or not (torch.is_grad_enabled() or self.autocasts):
            return self.pack(self.run(*tensors, *self.state))
        # The trace holds autocast's conversions.
        with torch.no_grad(), torch._C._DisableAutocast():
            return self.pack(self.run(*tensors, *self.state))

    def check_overlap(self, tensors: Sequence[torch.Tensor]) -> None:
        storages = [x.untyped_storage().data_ptr() for x in (*tensors, *self.state)]
        for index in self.written:
            if storages[index] != 0 and storages.count(storages[index]) > 1:
                raise ArgumentError(
                    f"the function writes tensor {index}, which shares its storage with another"
                )


class Exported:
    """Call it as the function itself. Other dtypes, layouts or numbers are traced anew."""

    def __init__(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        dynamic: bool,
        options: Options,
    ) -> None:
        self._function, self._dynamic, self._options = function, dynamic, options
        self._by_signature: dict[Any, Program] = {}
        self._programs: list[tuple[Any, Program]] = []
        self._lock = threading.RLock()
        leaves, spec = pytree.tree_flatten((tuple(args), kwargs))
        self._first = self._find(leaves, spec)

    @property
    def traces(self) -> int:
        """How many traces it holds."""
        return len(self._programs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tensors: Sequence[torch.Tensor] = args
        try:
            # Flattening would cost more than the rest of a small call.
            signature = (
                None if kwargs else (is_deterministic(), *[describe_tensor(x) for x in args])
            )
        except AttributeError:
            signature = None
        if signature is None or torch._C._is_any_autocast_enabled():
            leaves, spec = pytree.tree_flatten((args, kwargs))
            signature = describe_call(leaves, spec)
            tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
        program = self._by_signature.get(signature)
        try:
            if program is None:
                return self._call_first(args, kwargs, tensors, signature)
            return program.call(tensors)
        except Misprediction as error:
            return call_eagerly(self._function, args, kwargs, error)

    def _call_first(
        self, args: Any, kwargs: Any, tensors: Sequence[torch.Tensor], signature: Any
    ) -> Any:
        needs_gradient = any(x.requires_grad for x in tensors)
        if needs_gradient and torch.is_grad_enabled():
            raise ArgumentError(
                "an export records no gradient; detach its arguments, or use torch.compile"
            )
        program = self._find(*pytree.tree_flatten((args, kwargs)))
        if len(self._by_signature) >= MAX_SIGNATURES:
            self._by_signature.clear()
        if not needs_gradient:
            self._by_signature[signature] = program
        return program.call(tensors)

    def _find(self, leaves: Sequence[Any], spec: Any) -> Program:
        kind = describe_call(leaves, spec, self._dynamic)
        tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
        with self._lock:
            for other, program in self._programs:
                if other == kind and program.takes(tensors):
                    return program
            program = Program(self._function, leaves, spec, self._dynamic, self._options)
            if len(self._programs) == MAX_PROGRAMS:
                del self._programs[0]
                self._by_signature.clear()
            self._programs.append((kind, program))
            return program

    @property
    def mlir(self) -> str:
        """The first trace. If all of it is ours, `@main` takes its tensors and then the module's,
        and gives its results. Otherwise each region is a function."""
        plan = self._first.plan
        try:
            return write_whole(plan)
        except Unsupported:
            texts = (c.text.replace("@main", f"@region_{n}", 1) for n, c in enumerate(plan.calls))
            return "\n".join(texts)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(Path(path), self.mlir.encode())


def describe_tensor(x: torch.Tensor) -> tuple[Any, ...]:
    return x.stride(), x.shape, x.dtype, x.device, x.requires_grad, x.is_conj(), x.is_neg()


def describe_call(
    leaves: Sequence[Any], spec: Any, without_layouts: bool = False
) -> tuple[Any, ...]:
    """All that a trace depends on."""

    def describe(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return (
                (leaf.ndim, *describe_tensor(leaf)[2:])
                if without_layouts
                else describe_tensor(leaf)
            )
        if not isinstance(leaf, Hashable):
            raise ArgumentError(
                f"an argument is a {type(leaf).__name__}, and not a tensor or a constant"
            )
        # 1 and True, or 0.0 and -0.0, are equal, and trace differently.
        return type(leaf), repr(leaf) if isinstance(leaf, (float, complex)) else leaf

    casts = (torch.is_autocast_enabled(x) and torch.get_autocast_dtype(x) for x in ("cpu", "cuda"))
    return (spec, is_deterministic(), *casts, *map(describe, leaves))


def write_whole(plan: Plan) -> str:
    """Raises `Unsupported` unless the graph is one function of tensors."""
    partition = plan.partition
    nodes = [x for x in plan.graph.nodes if x.op not in ("placeholder", "output")]
    inputs, outputs = plan.graph.find_nodes(op="placeholder"), plan.graph.output_node().args[0]
    converted = [
        x for x in nodes if not isinstance(get_value(x), (int, torch.SymInt)) or not is_free(x)
    ]
    if not all(x in partition.ours for x in nodes) or not all(isinstance(x, Node) for x in outputs):
        raise Unsupported("PyTorch runs a part")
    writer = FunctionWriter(plan.shape_env, {})
    writer.start(inputs)
    for node in converted:
        writer.convert(node)
    for node in outputs:
        writer.give(writer.get(node), get_value(node))
    return writer.finish("main")


def export(
    function: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
    *,
    dynamic: bool = False,
    options: dict[str, Any] | None = None,
    **more: Any,
) -> Exported:
    """Traces a function or a module on example arguments, without running it, and compiles it.

    With `dynamic`, one trace serves all the sizes that its guards allow. The other keywords, or
    `options`, are the backend's options.
    """
    chosen = Options.read({**(options or {}), **more})
    if chosen.inductor:
        raise ArgumentError("only torch.compile can use Inductor")
    args = (args,) if isinstance(args, torch.Tensor) else args
    return Exported(function, args, kwargs or {}, bool(dynamic), chosen)
