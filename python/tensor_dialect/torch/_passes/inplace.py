"""Turns the tracer's functional updates back into writes.

`cache[i] = row` arrives as a `select_scatter` that makes a whole new tensor, and a `copy_` of that.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from .._core.graph import (
    add_node,
    find_readers,
    find_root,
    get_packet,
    get_value,
    have_same_layout,
    is_metadata_op,
    is_view,
    shares_first_argument,
)
from .._core.sizes import are_equal, product, read_shape, read_size
from .assumptions import find_last_assumption
from .cleanup import is_opaque

aten = torch.ops.aten
VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
SPARSE_WRITES = (
    aten.index_put,
    aten.index_copy,
    aten.index_add,
    aten.index_fill,
    aten.scatter,
    aten.scatter_add,
    aten.scatter_reduce,
    aten.put,
)
# The mark of a node that this file has made, or kept, to update a tensor.
WRITE = "td_write"


def is_partial_update(node: Node) -> bool:
    return node.target in VIEWS or get_packet(node) in SPARSE_WRITES


def is_same_view(a: Node, b: Node) -> bool:
    if find_root(a) is not find_root(b) or not have_same_layout(a, b):
        return False
    return are_equal(*(read_size(get_value(x).storage_offset()) for x in (a, b)))


class InPlaceRewriter:
    def __init__(self, graph: Graph, allows_any_op: bool, outputs_are_inputs: bool) -> None:
        self.graph = graph
        self.allows_any_op = allows_any_op
        self.outputs_are_inputs = outputs_are_inputs
        self.written = {find_root(node) for node in find_write_backs(graph)}
        self.last_assumption = find_last_assumption(graph)

    def find_in_place_op(self, node: Node) -> Any:
        packet = get_packet(node)
        if packet is None or node.target.namespace != "aten" or is_view(node):
            return None
        is_pointwise = torch.Tag.pointwise in node.target.tags or packet is aten.fill
        if packet not in (*SPARSE_WRITES, aten.copy) and not (self.allows_any_op and is_pointwise):
            return None
        op = getattr(getattr(aten, packet.__name__ + "_", None), node.target._overloadname, None)
        names = [[x.name for x in o._schema.arguments] for o in (op, node.target) if o is not None]
        return op if names == [names[0]] * 2 else None

    def updates(self, node: Node) -> bool:
        """Whether the node can overwrite its first argument."""
        if node.target not in VIEWS and self.find_in_place_op(node) is None:
            return False
        return isinstance(node.args[0], Node) and have_same_layout(node, node.args[0])

    def is_last_reader(self, node: Node, ignored: Node | None) -> bool:
        root = find_root(node.args[0])
        readers = list(find_readers(root))
        if any(map(is_opaque, [*readers, *find_readers(node)])):
            return False
        later = (x for x in readers if x > node and x is not ignored)
        return all(map(is_metadata_op, later))

    def protect(self, operands: Any, user: Node, target: Node) -> Any:
        """An operand that may be overwritten before it is read is copied where it was used."""

        def copy(operand: Node) -> Node:
            root = find_root(operand)
            if not isinstance(get_value(operand), torch.Tensor):
                return operand
            if root not in self.written and root is not find_root(target):
                return operand
            with self.graph.inserting_before(user):
                return add_node(self.graph, aten.clone.default, operand)

        return torch.fx.node.map_arg(operands, copy)

    def starts_from(self, value: Node, target: Node) -> bool:
        """Whether `value` is an update of `target` that keeps its dtype and its shape."""
        if value.target not in VIEWS and self.find_in_place_op(value) is None:
            return False
        new, old = get_value(value), get_value(target)
        if (new.dtype, read_shape(new.shape)) != (old.dtype, read_shape(old.shape)):
            return False
        return isinstance(value.args[0], Node) and is_same_view(value.args[0], target)

    def find_reshaped_update(self, value: Node, target: Node) -> Node | None:
        """The update in `view(update(view(target)))`, as `x[0].view(-1)[i] = y` is traced."""
        if value.target is not aten.view.default or len(value.users) != 1:
            return None
        update = value.args[0]
        old = update.args[0] if update.args and len(update.users) == 1 else None
        if not isinstance(old, Node) or old.target is not aten.view.default:
            return None
        is_whole = read_shape(get_value(value).shape) == read_shape(get_value(target).shape)
        is_of_target = is_whole and is_same_view(old.args[0], target)
        return update if is_of_target and self.starts_from(update, old) else None

    def write(self, target: Node, value: Node, user: Node) -> None:
        """Makes `target` hold `value`, touching as little of it as can be."""
        if reshaped := self.find_reshaped_update(value, target):
            return self.write(reshaped.args[0], reshaped, value)
        is_update = (value is user or len(value.users) == 1) and self.starts_from(value, target)
        if is_update and value.target in VIEWS:
            view = add_node(
                self.graph, VIEWS[value.target], target, *value.args[2:], **value.kwargs
            )
            return self.write(view, value.args[1], value)
        if is_update:
            args, kwargs = self.protect((value.args[1:], value.kwargs), value, target)
            node = add_node(self.graph, self.find_in_place_op(value), target, *args, **kwargs)
        else:
            node = add_node(
                self.graph, aten.copy_.default, target, self.protect(value, user, target)
            )
        node.meta[WRITE] = True

    def overwrite(self, node: Node) -> None:
        base = node.args[0]
        self.written.add(find_root(base))
        with self.graph.inserting_before(node):
            self.write(base, node, node)
        node.replace_all_uses_with(base)
        erase(node)

    def update_input(self, write_back: Node) -> None:
        target, new = write_back.args[:2]
        write_back.meta[WRITE] = True
        if self.outputs_are_inputs and new.op != "placeholder":
            write_back.replace_all_uses_with(new)
        size = product(read_shape(get_value(target).shape))
        chain, node = [], find_root(new)
        # The views between the updates hold every element, so `new` ends up as `target` itself.
        while self.updates(node) and are_equal(product(read_shape(get_value(node).shape)), size):
            chain.append(node)
            node = find_root(node.args[0])
        if node is not target or not chain or not have_same_layout(new, target):
            return
        # Until the last assumption is checked, the call may have to run again in eager.
        if self.last_assumption is not None and chain[-1] < self.last_assumption:
            return
        for node in reversed(chain):
            escapes = any(reader.op == "output" for reader in find_readers(node))
            # Only the last update is the input's new value.
            may_escape = self.outputs_are_inputs and node is chain[0]
            if (escapes and not may_escape) or not self.is_last_reader(node, write_back):
                return
            self.overwrite(node)
        write_back.replace_all_uses_with(target)
        self.graph.erase_node(write_back)


def erase(node: Node) -> None:
    """Erases the node and the views that only it needed, since they would count as readers."""
    inputs = node.all_input_nodes
    node.graph.erase_node(node)
    for x in inputs:
        if not x.users and (x.target in VIEWS or is_view(x) or x.target is aten.copy.default):
            erase(x)


def find_write_backs(graph: Graph) -> list[Node]:
    copies = graph.find_nodes(op="call_function", target=aten.copy_.default)
    return [x for x in copies if x.args[0].op == "placeholder" and isinstance(x.args[1], Node)]


def update_inputs(graph: Graph, allows_any_op: bool, outputs_are_inputs: bool) -> None:
    """With `outputs_are_inputs`, an output that is an input's new value stands for that input."""
    rewriter = InPlaceRewriter(graph, allows_any_op, outputs_are_inputs)
    write_backs = find_write_backs(graph)
    for node in write_backs:
        rewriter.update_input(node)
    for node in write_backs:
        if outputs_are_inputs and not node._erased:
            return_input(*node.args[:2])


def return_input(target: Node, new: Node) -> None:
    """Rebuilds the outputs that view `new` on `target`."""
    graph, copies = target.graph, {new: target}

    def rebuild(node: Node) -> Node:
        if node not in copies and shares_first_argument(node):
            source = rebuild(node.args[0])
            if source is not node.args[0]:
                copies[node] = add_node(graph, node.target, source, *node.args[1:], **node.kwargs)
        return copies.get(node, node)

    output = graph.output_node()
    with graph.inserting_before(output):
        output.args = torch.fx.node.map_arg(output.args, rebuild)


def update_temporaries(graph: Graph, has_converter: Callable[[Node], bool]) -> None:
    """Where PyTorch has run since a tensor was made, it is stored already, and no fusion would make
    up for copying all of it."""
    rewriter = InPlaceRewriter(graph, allows_any_op=True, outputs_are_inputs=False)
    last_fallback = None
    for node in list(graph.nodes):
        if node._erased or node.op != "call_function" or is_metadata_op(node):
            continue
        if is_partial_update(node) and rewriter.updates(node) and last_fallback is not None:
            root = find_root(node.args[0])
            is_stored = root.op == "call_function" and not root > last_fallback
            if is_stored and root is node.args[0] and rewriter.is_last_reader(node, None):
                rewriter.overwrite(node)
                continue
        if not has_converter(node) and get_value(node) is not None:
            last_fallback = node
