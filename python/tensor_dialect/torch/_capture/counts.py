"""Finds what tracing has assumed of counts: the sizes that depend on the data.

No guard can cover a size that depends on the data. Where its value matters the tracer guesses: a
count is not 1, so it is neither squeezed nor broadcast. Every later node is traced under that
guess, so no part of the graph can make up for a wrong one. The call raises `Misprediction` before
it has written an input, and runs again in eager PyTorch.
"""

from typing import Any

import torch
from torch.fx import Graph, Node, Proxy
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._core.graph import get_value
from .._failures import ASSUMES, Misprediction

aten = torch.ops.aten
ITEMS = (aten._local_scalar_dense.default, "item")


def get_example(node: Node) -> Any:
    """The node's traced value, in a graph of Dynamo's or of ATen ops."""
    return node.meta.get("example_value", get_value(node))


def list_sizes(value: Any) -> list[tuple[int | None, Any]]:
    """Each dimension with its size. A number is its own size, with no dimension."""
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


def assume(holds: bool, message: str) -> None:
    if not holds:
        raise Misprediction(message)


def check_count(x: torch.Tensor, dim: int | None, assumed: int) -> None:
    assume(
        (x.item() if dim is None else x.shape[dim]) == assumed,
        f"{ASSUMES.prefix}a count of {assumed}",
    )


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
