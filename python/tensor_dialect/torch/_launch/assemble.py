"""Builds the graph that runs a plan."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ..._errors import CompileError, ErrorCode
from ..._log import log
from .._core.graph import get_value, is_plain, list_used_parts, reach, rewrite_negative_powers
from .._core.sizes import find_dense_order
from .._partition.plan import Plan, RegionCall
from .call import CompiledRegion, compile_call, preload
from .mispredictions import allow_second_run, check_assumptions
from .overheads import REGION_RESULT, WRITES, reduce_overheads

# Adds the nodes that run a call on these arguments, and returns one for each result.
AddRegionCall = Callable[[Graph, RegionCall, list[Node]], list[Node]]


def compile_calls(plan: Plan) -> dict[RegionCall, CompiledRegion]:
    """A region that does not compile is left to PyTorch."""
    while True:
        plan.check()
        functions, loaded = {}, preload(plan.calls, plan.options)
        for call in plan.calls:
            log.info("compiling %s", call.name)
            try:
                functions[call] = compile_call(call, plan.options)
            except CompileError as error:
                if (
                    not plan.options.fallback
                    or plan.options.bounded
                    or error.code != ErrorCode.SOURCE
                ):
                    raise
                reason = str(error).splitlines()[0].rpartition("error: ")[2]
                warnings.warn(f"a region is left to PyTorch: {error}", stacklevel=2)
                plan.refuse(call, f"its region does not compile: {reason}")
        del loaded
        if len(functions) == len(plan.calls):
            for fallback in plan.fallbacks:
                log.info("fallback to PyTorch: %s", fallback)
            return functions
        plan.repartition()


def build_graph(
    plan: Plan, graph: Graph, add_call: AddRegionCall, known: dict[Node, Node]
) -> Callable[[Node], Any]:
    """Adds all steps but the output to `graph`, which has the `known` nodes already. Returns a
    function that gives the counterpart of a node."""
    copies: dict[Node, Any] = dict(known)

    def get(node: Node) -> Any:
        missing = reach([node], lambda x: () if x in copies else x.all_input_nodes)
        for x in plan.partition.sort(set(missing) - copies.keys()):
            is_part = x.target is operator.getitem and isinstance(copies[x.args[0]], list)
            copies[x] = (
                copies[x.args[0]][x.args[1]] if is_part else graph.node_copy(x, copies.__getitem__)
            )
        return copies[node]

    for step in plan.steps[:-1]:
        if isinstance(step, Node):
            get(step)
            continue
        results = iter(add_call(graph, step, list(map(get, step.inputs))))
        for node in step.outputs:
            value = get_value(node)
            copies[node] = (
                [x if x is None else next(results) for x in list_used_parts(node, value)]
                if isinstance(value, (list, tuple))
                else next(results)
            )
    return get


def assemble(plan: Plan, regions: dict[RegionCall, CompiledRegion]) -> Callable[..., Any]:
    def add_call(graph: Graph, call: RegionCall, arguments: list[Node]) -> list[Node]:
        results = graph.call_function(regions[call].run, tuple(arguments))
        if call.updated:
            results.meta[WRITES] = True
        parts = []
        for number, value in enumerate(call.flatten(get_value)):
            parts.append(graph.call_function(operator.getitem, (results, number)))
            if is_plain(value) and number not in call.updated and find_dense_order(value):
                parts[-1].meta[REGION_RESULT] = value
        return parts

    graph = Graph()
    get = build_graph(plan, graph, add_call, {})
    graph.output(torch.fx.node.map_arg(plan.graph.output_node().args[0], get))
    check_assumptions(graph)
    rewrite_negative_powers(graph)
    reduce_overheads(graph, plan.is_inference)
    return allow_second_run(plan.graph, GraphModule(plan.module, graph).forward)
