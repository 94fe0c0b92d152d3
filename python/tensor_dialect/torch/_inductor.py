"""Regions as ops within an Inductor compilation."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import CallMethodKey
from torch.utils import _pytree as pytree

from ._core.graph import find_fake_mode, get_value, remove_dead_nodes
from ._launch.assemble import build_graph, compile_calls
from ._options import Options
from ._partition.plan import Plan, RegionCall

aten = torch.ops.aten


@dataclass(frozen=True)
class Entry:
    """A count comes back as the first size of an empty tensor, since the op gives only tensors."""

    function: Callable[..., Any]
    # For each argument of the function, whether it is a tensor.
    takes_tensor: list[bool]
    fakes: list[torch.Tensor]
    counts: list[Any]


# Inductor's code names a region by its position in this list, and is never unloaded.
ENTRIES: list[Entry] = []


def run_region(key: int, tensors: list[torch.Tensor], numbers: list[Any]) -> list[torch.Tensor]:
    entry, sources = ENTRIES[key], (iter(numbers), iter(tensors))
    results = entry.function(*(next(sources[is_tensor]) for is_tensor in entry.takes_tensor))
    return [
        torch.empty((x, 0), device=fake.device) if isinstance(x, int) else x
        for x, fake in zip(results, entry.fakes, strict=True)
    ]


def trace_region(key: int, tensors: list[torch.Tensor], numbers: list[Any]) -> list[torch.Tensor]:
    """Each trace must make new symbols for the counts."""
    entry = ENTRIES[key]
    counts = {symbol: torch.library.get_ctx().new_dynamic_size() for symbol in entry.counts}

    def renew(size: Any) -> Any:
        if not isinstance(size, torch.SymInt) or not size.node.expr.free_symbols & counts.keys():
            return size
        renamed = size.node.expr.xreplace({old: new.node.expr for old, new in counts.items()})
        return size.node.shape_env.create_symintnode(renamed, hint=None)

    return [
        torch.empty_strided(
            list(map(renew, x.shape)), list(map(renew, x.stride())), dtype=x.dtype, device=x.device
        )
        for x in entry.fakes
    ]


LIBRARY = torch.library.Library("tensor_dialect", "DEF")
LIBRARY.define(
    "region(int key, Tensor[] tensors, Scalar[] numbers) -> Tensor[]",
    tags=[torch.Tag.needs_exact_strides, torch.Tag.cudagraph_unsafe],
)
LIBRARY.impl("region", run_region, "CompositeExplicitAutograd")
torch.library.register_fake("tensor_dialect::region", trace_region, lib=LIBRARY)


def add_region(
    graph: Graph, plan: Plan, call: RegionCall, function: Callable[..., Any], arguments: list[Node]
) -> list[Node]:
    values = call.flatten(get_value)
    with find_fake_mode(plan.graph):
        fakes = [
            x if isinstance(x, torch.Tensor) else torch.empty((x, 0), device=call.region.device)
            for x in values
        ]
    made = {
        symbol for node in call.region.nodes for symbol in node.meta.get("unbacked_bindings") or ()
    }
    made = {plan.shape_env.replace(symbol) for symbol in made}
    bindings: dict[Any, Any] = {}
    for number, fake in enumerate(fakes):
        for dim, size in enumerate(fake.shape):
            if isinstance(size, torch.SymInt) and size.node.expr in made:
                path = (pytree.SequenceKey(number), CallMethodKey("size"), pytree.SequenceKey(dim))
                bindings.setdefault(size.node.expr, path)
    takes_tensor = [isinstance(get_value(node), torch.Tensor) for node in call.inputs]
    ENTRIES.append(Entry(function, takes_tensor, fakes, list(bindings)))

    numbers, tensors = (
        [x for x, is_tensor in zip(arguments, takes_tensor, strict=True) if is_tensor == kind]
        for kind in (False, True)
    )
    node = graph.call_function(
        torch.ops.tensor_dialect.region.default, (len(ENTRIES) - 1, tensors, numbers)
    )
    node.meta |= {
        "val": fakes,
        "eager_input_vals": torch.fx.node.map_arg((node.args, {}), get_value),
    }
    if bindings:
        node.meta["unbacked_bindings"] = bindings
    results = []
    for number, (value, fake) in enumerate(zip(values, fakes, strict=True)):
        result = graph.call_function(operator.getitem, (node, number))
        result.meta["val"] = fake
        if value is not fake:
            result = graph.call_function(aten.sym_size.int, (result, 0))
            result.meta["val"] = value
        results.append(result)
    return results


class InductorPass(CustomGraphPass):  # type: ignore[misc]
    """For Inductor's `post_grad_custom_pre_pass`. It takes the backend's options."""

    def __init__(self, options: Mapping[str, Any] | Options | None = None) -> None:
        self.options = (
            options
            if isinstance(options, Options)
            else Options.read({**(options or {}), "inductor": True})
        )

    def uuid(self) -> None:
        """Cached code would name regions that this process does not have."""
        return None

    def __call__(self, graph: Graph) -> None:
        source = Graph()
        copies: dict[Node, Node] = {}
        source.output(source.graph_copy(graph, copies))
        plan = Plan(GraphModule(graph.owning_module, source), self.options, is_inference=False)
        functions = compile_calls(plan)
        if not functions:
            return
        output = graph.output_node()
        old = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
        known = {copy: node for node, copy in copies.items() if node.op == "placeholder"}
        with graph.inserting_before(output):
            get = build_graph(
                plan,
                graph,
                lambda graph, call, arguments: add_region(
                    graph, plan, call, functions[call].run, arguments
                ),
                known,
            )
            output.args = torch.fx.node.map_arg(source.output_node().args, get)
        for node in reversed(old):
            graph.erase_node(node)
        remove_dead_nodes(graph)


def compile_with_inductor(
    module: GraphModule, inputs: Sequence[Any], options: Options
) -> Callable[..., Any]:
    patches = {"post_grad_custom_pre_pass": InductorPass(options)}
    # Inductor rewrites the graph that it is given, and Dynamo's may still have to run.
    graph, copies = Graph(), dict[Node, Node]()
    graph.output(graph.graph_copy(module.graph, copies))
    for node in module.graph.find_nodes(op="placeholder"):
        copies[node]._dynamo_source = getattr(node, "_dynamo_source", None)
    copy = GraphModule(module, graph)
    vars(copy).update({name: x for name, x in vars(module).items() if name not in vars(copy)})
    copy.meta |= module.meta
    return compile_fx(copy, inputs, config_patches=patches)  # type: ignore[no-any-return]
