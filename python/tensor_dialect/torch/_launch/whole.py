"""Calls a graph that is one region, with no Python."""

import operator
from collections.abc import Sequence
from typing import Any

from torch.fx import Node

from ... import _native
from ..._errors import RunError
from .._core.graph import get_value, list_used_parts
from .._partition.plan import Plan, RegionCall
from .call import CompiledRegion


class WholeRegion:
    def __init__(self, region: CompiledRegion, inputs: list[int], outputs: list[int]) -> None:
        """The numbers are those of `_native.WholeRegion`."""
        self.region, self.inputs, self.outputs = region, inputs, outputs

    @staticmethod
    def find(plan: Plan, regions: dict[RegionCall, CompiledRegion]) -> "WholeRegion | None":
        placeholders = list(plan.graph.find_nodes(op="placeholder"))
        steps = [x for x in plan.steps[:-1] if x not in placeholders]
        if plan.options.bounded or plan.options.autotune:
            return None
        if len(steps) != 1 or not isinstance(call := steps[0], RegionCall):
            return None

        def name_parts(node: Node) -> Any:
            value = get_value(node)
            if not isinstance(value, (list, tuple)):
                return node
            return [(node, number) for number in range(len(list_used_parts(node, value)))]

        def name(node: Any) -> Any:
            is_part = isinstance(node, Node) and node.target is operator.getitem
            return tuple(node.args) if is_part and node not in call.outputs else node

        known = [*call.flatten(name_parts), *placeholders, None]
        outputs = list(map(name, plan.graph.output_node().args[0]))
        if any(x not in known for x in outputs) or any(x not in placeholders for x in call.inputs):
            return None
        inputs = list(map(placeholders.index, call.inputs))
        return WholeRegion(regions[call], inputs, list(map(known.index, outputs)))

    def compile(self, gives_tuple: bool) -> _native.WholeRegion:
        return _native.WholeRegion(self.region.launcher, self.inputs, self.outputs, gives_tuple)

    def recover(self, error: RunError, arguments: Sequence[Any]) -> list[Any]:
        results = self.region.recover(error, [arguments[number] for number in self.inputs])
        known = [*results, *arguments, None]
        return [known[number] for number in self.outputs]
