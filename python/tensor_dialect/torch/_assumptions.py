"""What tracing assumes of counts, and the checks of it.

No guard can cover a size that depends on the data. Where its value matters the tracer guesses: a
count is not 1, so it is neither squeezed nor broadcast. Every later node is traced under that
guess, so no part of the graph can make up for a wrong one. The call raises `Misprediction` before
it has written an input, and runs again in eager PyTorch.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node, Proxy
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ._builder import ASSUMES
from ._failures import Misprediction, RunRuntimeError
from ._graph import find_readers, find_root, get_packet, get_tensors, get_value, mutates, reach
from ._partition import REPEATS_CHECK
from ._sizes import read_shape
from ._table import CONVERTERS
from .converters.views import find_unsqueezed

aten = torch.ops.aten
ASSERT = aten._assert_scalar.default
ITEMS = (aten._local_scalar_dense.default, "item")
ORDERS = (operator.ge, operator.le, operator.gt, operator.lt)


def get_example(node: Node) -> Any:
    """In a graph of Dynamo's, or of ATen ops."""
    return node.meta.get("example_value", get_value(node))


def list_sizes(value: Any) -> list[tuple[int | None, Any]]:
    """With their dimensions; a number is its own size."""
    return list(enumerate(value.shape)) if isinstance(value, torch.Tensor) else [(None, value)]


def find_symbol(size: Any) -> Any:
    """The symbol that a size was made as, whatever has replaced it since."""
    is_symbol = isinstance(size, torch.SymInt) and size.node._expr.is_Symbol
    return size.node._expr if is_symbol else None


def is_count(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and any(
        map(size.node.shape_env.is_unbacked_symint, size.node._expr.free_symbols)
    )


def has_count(node: Node) -> bool:
    return any(is_count(size) for _, size in list_sizes(get_example(node)))


def check_count(x: torch.Tensor, dim: int | None, assumed: int) -> None:
    assume((x.item() if dim is None else x.shape[dim]) == assumed, f"{ASSUMES}a count of {assumed}")


# AOTAutograd would fold a comparison of the two sizes, but cannot see into an op.
LIBRARY = torch.library.Library("tensor_dialect", "FRAGMENT")
LIBRARY.define("check_count(Tensor x, int? dim, SymInt assumed) -> ()")
LIBRARY.impl("check_count", check_count, "CompositeExplicitAutograd")
torch.library.register_fake("tensor_dialect::check_count", lambda *args: None, lib=LIBRARY)
CHECK_COUNT = torch.fx.node.has_side_effect(torch.ops.tensor_dialect.check_count.default)


def check_replacements(graph: Graph) -> None:
    """Where the tracer takes a count to equal another size, it puts that size in the count's place,
    also in its own assertion, which then says nothing. This adds a check of the real count."""
    places: dict[Any, tuple[Node, int | None]] = {}
    for node in list(graph.nodes):
        for dim, size in list_sizes(get_example(node)):
            symbol = find_symbol(size)
            if symbol is None or symbol in places:
                continue
            places[symbol], assumed = (node, dim), size.node.expr
            if not is_count(size) or assumed == symbol or assumed.free_symbols - places.keys():
                continue
            if node.op == "placeholder" or (dim is None and node.target not in ITEMS):
                continue
            with graph.inserting_before(node.next):
                sizes = {x: read_place(*places[x]) for x in assumed.free_symbols}
                value = sympy_interp(PythonReferenceAnalysis, sizes, assumed)
                x = node.args[0] if dim is None else node
                graph.call_function(CHECK_COUNT, (x, dim, getattr(value, "node", value)))


def read_place(node: Node, dim: int | None) -> Proxy:
    graph = node.graph
    size = node if dim is None else graph.call_function(aten.sym_size.int, (node, dim))
    return Proxy(size, torch.fx.proxy.GraphAppendingTracer(graph))


def assert_counts(graph: Graph, is_bounded: bool) -> None:
    """Turns those checks into assertions, once a graph is one of ATen ops."""
    for node in graph.find_nodes(op="call_function", target=CHECK_COUNT):
        x, dim, assumed = node.args
        # A region checks its own counts, and here the host must not wait for them.
        if not (is_bounded and dim is not None and x.target in CONVERTERS):
            with graph.inserting_before(node):
                args = (x,) if dim is None else (x, dim)
                real = graph.call_function(ITEMS[0] if dim is None else aten.sym_size.int, args)
                is_same = graph.call_function(operator.eq, (real, assumed))
                message = f"{ASSUMES}that a count equals another size"
                check = graph.call_function(ASSERT, (is_same, message))
            check.meta[REPEATS_CHECK] = dim is not None
            real.meta["val"], is_same.meta["val"] = evaluate(assumed), True
        graph.erase_node(node)


def evaluate(size: Any) -> Any:
    """Gives the nodes that `check_replacements` has made their values."""
    if isinstance(size, Node) and "val" not in size.meta:
        args = list(map(evaluate, size.args))
        is_read = size.target is aten.sym_size.int
        size.meta["val"] = args[0].shape[args[1]] if is_read else size.target(*args)
    return get_value(size)


def squeezes_count(node: Node) -> bool:
    if get_packet(node) not in (aten.squeeze, aten.squeeze_copy) or not has_count(node):
        return False
    # A region's result has no traced value.
    source = get_value(node.args[0])
    return source is None or bool(find_unsqueezed(read_shape(source.shape), *node.args[1:]))


def find_last_assumption(graph: Graph) -> Node | None:
    """In a graph of ATen ops. A squeeze is checked wherever it is read."""
    nodes = []
    for node in graph.nodes:
        if node.target is ASSERT and getattr(node.args[0], "target", operator.ge) not in ORDERS:
            nodes.append(node)
        elif squeezes_count(node):
            readers = find_readers(node)
            nodes += [node, *(x for x in readers if x.op != "output" and not writes_input(x))]
    return max(nodes, default=None)


def writes_input(node: Node) -> bool:
    """Or has another effect that a second run would repeat."""
    if node.target is torch.ops.higher_order.with_effects:
        return True
    return mutates(node) and find_root(node).op in ("placeholder", "get_attr")


def assume(holds: bool, message: str) -> None:
    if not holds:
        raise Misprediction(message)


def check_squeeze(squeezed: torch.Tensor, rank: int) -> None:
    assume(squeezed.ndim == rank, f"{ASSUMES}that a squeezed count is not 1")


def check_assumptions(graph: Graph) -> None:
    """In the graph that runs: those that PyTorch's nodes rely on."""
    end = next(x for x in graph.nodes if x.op == "output" or writes_input(x))
    for node in list(graph.nodes):
        if node.target is ASSERT and node < end:
            node.target = assume
        elif squeezes_count(node):
            late = sorted(x for x in reach([node], lambda x: x.all_input_nodes) if not x < end)
            if any(map(mutates, late)) or any(get_packet(x) is None for x in late):
                continue
            for x in late:
                end.prepend(x)
            with graph.inserting_after(node):
                graph.call_function(check_squeeze, (node, get_value(node).ndim))


def allow_second_run(source: Graph, run: Callable[..., Any]) -> Callable[..., Any]:
    """A misprediction leaves the random generators as they were. After an effect, it is final."""
    if not any(map(has_count, source.nodes)):
        return run
    last = find_last_assumption(source)
    is_final = last is not None and any(writes_input(x) for x in source.nodes if x < last)
    drawn = (x for x in source.nodes if torch.Tag.nondeterministic_seeded in get_tags(x))
    devices = {x.device for node in drawn for x in get_tensors(get_value(node))}
    generators = [
        torch.cuda.default_generators[x.index] if x.type == "cuda" else torch.default_generator
        for x in devices
    ]
    if not generators and not is_final:
        return run

    def run_once(*arguments: Any) -> Any:
        states = [generator.get_state() for generator in generators]
        try:
            return run(*arguments)
        except Misprediction as error:
            if is_final:
                raise RunRuntimeError(str(error)) from None
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
            raise

    return run_once


def get_tags(node: Node) -> Any:
    return getattr(node.target, "tags", ())
