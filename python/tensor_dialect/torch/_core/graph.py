"""Questions about the nodes of a graph of ATen ops."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.fx import Graph, Node

from .registry import CONVERTERS
from .sizes import are_equal, read_shape

aten = torch.ops.aten
# Their schemas do not say that they give views.
UNDECLARED_VIEWS = (aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes)
# These ops depend on where a tensor lies in its storage.
STORAGE_OPS = (
    aten.as_strided,
    aten.as_strided_scatter,
    aten.as_strided_copy,
    aten.set_,
    aten.sym_storage_offset,
    aten.set,
    aten.resize,
    aten.resize_,
)
NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)


def rewrite_negative_powers(graph: Graph) -> bool:
    """FX prints `(-2) ** x` without parentheses, which negates the power, so this calls `pow`
    instead. Returns whether the graph has changed."""
    powers = graph.find_nodes(op="call_function", target=operator.pow)
    negated = [node for node in powers if repr(node.args[0]).startswith("-")]
    for node in negated:
        with graph.inserting_before(node):
            call = graph.call_function(pow, node.args)
        node.replace_all_uses_with(call, propagate_meta=True)
        graph.erase_node(node)
    return bool(negated)


def get_value(node: Any) -> Any:
    """The node's traced value: fake tensors and symbolic numbers."""
    return node.meta.get("val") if isinstance(node, Node) else node


def get_tensors(value: Any) -> list[torch.Tensor]:
    values = value if isinstance(value, (tuple, list)) else [value]
    return [tensor for tensor in values if isinstance(tensor, torch.Tensor)]


def get_packet(node: Node) -> Any:
    return getattr(node.target, "overloadpacket", None)


def get_name(node: Node) -> str:
    is_op = get_packet(node) is not None
    return str(node.target) if is_op else getattr(node.target, "__name__", str(node.target))


def is_view(node: Node) -> bool:
    """The parts of a tuple count as views of it."""
    if node.target is operator.getitem or get_packet(node) in UNDECLARED_VIEWS:
        return True
    return get_packet(node) is not None and bool(node.target.is_view)


def mutates(node: Node) -> bool:
    return get_packet(node) is not None and bool(node.target._schema.is_mutable)


def find_functional_op(node: Node) -> Any:
    """The op that gives, as a new tensor, what a node such as `add_` writes; or its own op."""
    if not mutates(node) or node.target.namespace != "aten":
        return node.target
    packet = getattr(aten, get_packet(node).__name__.removesuffix("_"), None)
    return getattr(packet, node.target._overloadname, node.target)


def has_effects(node: Node) -> bool:
    if get_packet(node) is None:
        return bool(node.is_impure())
    is_random = torch.Tag.nondeterministic_seeded in node.target.tags
    return bool(is_random or not node.target._schema.returns or node.is_impure())


def is_data_dependent(node: Node) -> bool:
    converter = CONVERTERS.get(node.target)
    if converter is None or not callable(converter.data_dependent):
        return bool(converter and converter.data_dependent)
    args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), get_value)
    return converter.data_dependent(*args, **kwargs)


def is_number(node: Node) -> bool:
    """Whether the node only computes with sizes and other numbers that the host has."""
    if node.op != "call_function" or not isinstance(get_value(node), NUMBERS) or has_effects(node):
        return False
    reads_sizes = get_packet(node) in (aten.sym_size, aten.sym_stride, aten.sym_numel)
    return reads_sizes or all(isinstance(get_value(x), NUMBERS) for x in node.all_input_nodes)


def is_metadata_op(node: Node) -> bool:
    """Such a node touches no data, so it runs wherever it is needed."""
    return bool(node.op == "get_attr" or is_view(node) or is_number(node))


def shares_first_argument(node: Node) -> bool:
    return bool(node.args) and isinstance(node.args[0], Node) and (is_view(node) or mutates(node))


def list_used_parts(node: Node, value: Any) -> list[Any]:
    """The parts of the node's `value`, or that alone, with None for those that nobody takes."""
    if not isinstance(value, (tuple, list)):
        return [value]
    if any(user.target is not operator.getitem for user in node.users):
        return list(value)
    used = {user.args[1] % len(value) for user in node.users}
    return [part if number in used else None for number, part in enumerate(value)]


def find_root(node: Node) -> Node:
    """The node that has allocated the storage of `node`."""
    while shares_first_argument(node):
        node = node.args[0]
    return node


def find_readers(node: Node) -> Iterator[Node]:
    """The users of the node and of its views."""
    for alias in reach([node], lambda x: (u for u in x.users if shares_storage(u, x))):
        yield from alias.users


def shares_storage(user: Node, node: Node) -> bool:
    return shares_first_argument(user) and user.args[0] is node


def reach(starts: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> list[Node]:
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for node in step(pending.pop()):
            if node not in found:
                found[node] = None
                pending.append(node)
    return list(found)


def have_same_layout(a: Any, b: Any) -> bool:
    """Whether two nodes have the same dtype, device, sizes and strides."""
    a, b = get_value(a), get_value(b)
    if not (is_plain(a) and is_plain(b)) or (a.dtype, a.device, a.ndim) != (
        b.dtype,
        b.device,
        b.ndim,
    ):
        return False
    numbers = (read_shape((*x.shape, *x.stride())) for x in (a, b))
    return all(are_equal(first, second) for first, second in zip(*numbers, strict=True))


def is_plain(tensor: Any) -> bool:
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return False
    return not (tensor.is_nested or tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor())


def find_fake_mode(graph: Graph) -> Any:
    tensors = (tensor for node in graph.nodes for tensor in get_tensors(get_value(node)))
    return next((tensor.fake_mode for tensor in tensors if hasattr(tensor, "fake_mode")), None)


def add_node(graph: Graph, op: Any, *args: Any, **kwargs: Any) -> Node:
    """Adds a call at the graph's insertion point, and computes its fake value."""
    node = graph.call_function(op, args, kwargs)
    values = torch.fx.node.map_arg((args, kwargs), get_value)
    with get_tensors(values[0][0])[0].fake_mode, torch._dispatch.python.enable_python_dispatcher():
        node.meta["val"] = values[0][0] if mutates(node) else op(*values[0], **values[1])
    return node


def remove_dead_nodes(graph: Graph) -> None:
    for node in reversed(graph.nodes):
        if node.op in ("call_function", "get_attr") and not node.users and not has_effects(node):
            graph.erase_node(node)
