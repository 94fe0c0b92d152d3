"""Turns the checks of counts into assertions, and finds where a call can no longer start again."""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from .._capture.counts import CHECK_COUNT, ITEMS, has_count
from .._core.graph import find_readers, find_root, get_packet, get_value, mutates
from .._core.registry import CONVERTERS
from .._core.sizes import find_symbolic_squeezed_sizes, read_shape
from .._failures import ASSUMES

aten = torch.ops.aten
ASSERT = aten._assert_scalar.default
INEQUALITIES = (operator.ge, operator.le, operator.gt, operator.lt)
# Marks the assertion of a count. A region checks its own, and need not end for it.
REPEATS_CHECK = "td_repeats_check"


def assert_counts(graph: Graph, is_bounded: bool) -> None:
    """Turns the `check_count` ops of a graph of ATen ops into assertions."""
    for node in graph.find_nodes(op="call_function", target=CHECK_COUNT):
        x, dim, assumed = node.args
        # A region checks its own counts, and here the host must not wait for them.
        if not (is_bounded and dim is not None and x.target in CONVERTERS):
            with graph.inserting_before(node):
                args = (x,) if dim is None else (x, dim)
                real = graph.call_function(ITEMS[0] if dim is None else aten.sym_size.int, args)
                is_same = graph.call_function(operator.eq, (real, assumed))
                message = f"{ASSUMES.prefix}that a count equals another size"
                check = graph.call_function(ASSERT, (is_same, message))
            check.meta[REPEATS_CHECK] = dim is not None
            real.meta["val"], is_same.meta["val"] = evaluate(assumed), True
        graph.erase_node(node)


def evaluate(size: Any) -> Any:
    """Fills in the traced values of the nodes that `check_replacements` has added."""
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
    return source is None or bool(
        find_symbolic_squeezed_sizes(read_shape(source.shape), *node.args[1:])
    )


def find_last_assumption(graph: Graph) -> Node | None:
    """The last node of a graph of ATen ops that can raise `Misprediction`. A squeeze is checked
    wherever its result is read."""
    nodes = []
    for node in graph.nodes:
        if (
            node.target is ASSERT
            and getattr(node.args[0], "target", operator.ge) not in INEQUALITIES
        ):
            nodes.append(node)
        elif squeezes_count(node):
            readers = find_readers(node)
            nodes += [node, *(x for x in readers if x.op != "output" and not writes_input(x))]
    return max(nodes, default=None)


def writes_input(node: Node) -> bool:
    """Whether the node writes an input, or has another effect that a second run would repeat."""
    if node.target is torch.ops.higher_order.with_effects:
        return True
    return mutates(node) and find_root(node).op in ("placeholder", "get_attr")
