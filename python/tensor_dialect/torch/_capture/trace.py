"""Traces a function to ATen ops without Dynamo, and without running it."""

import operator
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import MethodType
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import PropagateUnbackedSymInts, ShapeEnv
from torch.fx.passes.runtime_assert import insert_deferred_runtime_asserts
from torch.utils import _pytree as pytree

from .._core.graph import mutates
from .counts import check_replacements
from .detection import suppressions_as_ops
from .hazards import HazardDetector, HazardError, separate_storages
from .objects import Template, is_object
from .state import ModuleSnapshot, ModuleState, find_owner, snapshot_used_modules
from .strides import eager_strides
from .upsampling import upsampling_by_views

aten = torch.ops.aten


@dataclass
class Trace:
    """The graph takes the tensors among the arguments and then the module's, and gives a list."""

    module: GraphModule
    outputs: pytree.TreeSpec
    # If there are plain objects among the results: makes their leaves of the graph's.
    template: Template | None
    # The positions of the inputs that the graph writes.
    written: list[int]
    # What the function has reached by other ways, such as a closure. The graph holds its tensors.
    captured: ModuleState


def find_state(function: Any) -> ModuleState:
    owner = find_owner(function)
    return ModuleState([] if owner is None else [owner])


def lend_objects(leaves: list[Any]) -> list[tuple[Any, Template]]:
    """Replaces the plain objects by copies, in which a trace may leave fake tensors. Returns each
    copy with what it holds. One that cannot be copied, such as an open file, stays."""
    lent = []
    for place, leaf in enumerate(leaves):
        if is_object(leaf):
            with suppress(TypeError, pickle.PicklingError):
                original = Template(leaf)
                leaves[place] = original.fill(original.parts)
                lent.append((leaves[place], Template(leaves[place])))
    return lent


class Tracer:
    """For one call. `spec` makes `(args, kwargs)` of `leaves`."""

    def __init__(
        self, function: Any, state: ModuleState, leaves: Sequence[Any], spec: Any, dynamic: bool
    ) -> None:
        self.function, self.state, self.leaves, self.spec = function, state, leaves, spec
        self.shape_env = ShapeEnv(duck_shape=False)
        self.mode = mode = FakeTensorMode(
            shape_env=self.shape_env, allow_non_fake_inputs=True, allow_fallback_kernels=True
        )
        given = [x for x in leaves if isinstance(x, torch.Tensor)]
        # Detached, so that the trace does not take two uses of one example for one argument.
        self.fakes = [mode.from_tensor(x.detach(), static_shapes=not dynamic) for x in given]
        self.fakes += [mode.from_tensor(x.detach(), static_shapes=True) for x in state.tensors]
        self.detector = HazardDetector()
        self.template: Template | None = None

    def call(self, *tensors: torch.Tensor) -> list[Any]:
        rest, function = iter(tensors), self.function
        filled = [next(rest) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        objects = lend_objects(filled)
        args, kwargs = pytree.tree_unflatten(filled, self.spec)
        copies = self.state.copy_with_tensors(rest)
        if (owner := find_owner(function)) is not None:
            copy = copies[id(owner)]
            function = copy if function is owner else MethodType(function.__func__, copy)
        lent = {id(x): ModuleSnapshot(x) for x in copies.values() if isinstance(x, torch.nn.Module)}
        visits = dict(lent)
        try:
            self.detector.start(*tensors)
            with snapshot_used_modules(visits):
                results = function(*args, **kwargs)
        finally:
            self.detector.stop()
            assignments = [visit.undo() for visit in visits.values()]
        if any(assignments):
            raise HazardError("it assigns a parameter or a buffer of a module")
        if not all(before.holds_the_same(Template(x)) for x, before in objects):
            raise HazardError("it changes an object among its arguments")
        self.detector.finish(results)
        if self.detector.reshapes_input:
            raise HazardError("it changes the sizes or the strides of an argument")
        self.visited = [visit.module for key, visit in visits.items() if key not in lent]
        results, self.outputs = pytree.tree_flatten(results)
        if not any(map(is_object, results)):
            return list(results)
        self.template = Template(results)
        parts, self.template.parts = self.template.parts, []
        return parts

    def trace(self) -> Trace:
        """Raises `HazardError` if no graph would be right. The caller holds `tracing_lock`."""
        with (
            torch.no_grad(),
            eager_strides(self.mode),
            upsampling_by_views(),
            suppressions_as_ops(),
        ):
            inputs = separate_storages(self.fakes)
            module = make_graph(self.call, inputs)
            insert_deferred_runtime_asserts(module, self.shape_env, "trace", export=True)
            check_replacements(module.graph)
            captured = ModuleState(self.visited, find_constants(module))
            if any(map(mutates, module.graph.nodes)):
                self.mode.epoch += 1
                module = functionalize(module, inputs)
        return Trace(
            module, self.outputs, self.template, sorted(self.detector.written_inputs), captured
        )


def make_graph(function: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> GraphModule:
    def call(*tensors: torch.Tensor) -> Any:
        return function(*tensors)

    return make_fx(call, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*inputs)


def functionalize(module: GraphModule, inputs: Sequence[torch.Tensor]) -> GraphModule:
    """This is a second trace, since `HazardDetector` could not see the ops above this transform."""
    try:
        return make_graph(torch.func.functionalize(PropagateUnbackedSymInts(module).run), inputs)
    except RuntimeError as error:
        raise HazardError(f"PyTorch cannot functionalize it: {error}") from error


def find_constants(module: GraphModule) -> list[Any]:
    """The tensors that the graph has captured, without the literals, which nobody else holds."""
    nodes = module.graph.find_nodes(op="get_attr")
    held = (x for x in nodes if any(u.target is not aten.lift_fresh_copy.default for u in x.users))
    return [operator.attrgetter(node.target)(module) for node in held]
