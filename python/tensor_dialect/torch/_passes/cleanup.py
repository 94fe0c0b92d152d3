"""Rewrites of the graph that leave less to do, whoever runs it."""

import operator
from collections.abc import Callable

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, GraphModule, Node

from .._core.graph import (
    STORAGE_OPS,
    add_node,
    find_readers,
    find_root,
    get_packet,
    get_value,
    have_same_layout,
    is_data_dependent,
    is_plain,
    is_view,
    mutates,
)
from .._core.sizes import product, read_shape

aten = torch.ops.aten
COPIES = (aten.clone.default, aten._to_copy.default, aten.lift_fresh_copy.default)
# Each gives at most as many rows as its first argument has elements.
SELECTIONS = (
    *(aten.nonzero.default, aten.masked_select.default),
    *(aten._unique.default, aten._unique2.default, aten.unique_consecutive.default),
)
SIZES = (aten.sym_size.int, aten.sym_numel.default)
POOLS = {
    aten.max_pool2d_with_indices.default: aten.max_pool2d.default,
    aten.max_pool3d_with_indices.default: aten.max_pool3d.default,
}
EXTREMES = {aten.max.dim: aten.amax.default, aten.min.dim: aten.amin.default}


def remove_copies(graph: Graph) -> int:
    """Removes the copies that keep the layout and that no caller can tell from their sources, such
    as dropout in evaluation mode. Returns their number."""
    written = {
        find_root(x) for node in graph.nodes if mutates(node) for x in node.all_input_nodes[:1]
    }
    written |= {
        find_root(x) for node in graph.nodes if is_opaque(node) for x in node.all_input_nodes
    }
    removed = 0
    for node in list(graph.nodes):
        if node.target not in COPIES or node.kwargs.get("pin_memory"):
            continue
        source = node.args[0]
        if not have_same_layout(node, source) or {node, find_root(source)} & written:
            continue
        is_only_use = (
            source.op == "call_function" and not is_view(source) and len(source.users) == 1
        )
        if is_only_use or all(reader.op != "output" for reader in find_readers(node)):
            node.replace_all_uses_with(source)
            graph.erase_node(node)
            removed += 1
    return removed


def move_scalars_to_device(module: GraphModule, has_converter: Callable[[Node], bool]) -> None:
    """The 0 of `x[mask] = 0` is traced as a tensor on the CPU, even where `x` is on a GPU. A region
    has one device, so its readers get a constant on theirs."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default):
        fake, source = get_value(node), node.args[0]
        if source.op != "get_attr" or fake.ndim > 0 or fake.device.type != "cpu":
            continue
        if any(mutates(x) or is_opaque(x) for x in find_readers(node)):
            continue
        for user in list(filter(has_converter, node.users)):
            result = get_value(user)
            # Eager rounds a number on the CPU to another dtype later than one on the device.
            if not is_plain(result) or result.device == fake.device or result.dtype != fake.dtype:
                continue
            with unset_fake_temporarily():
                number = operator.attrgetter(source.target)(module).item()
            options = {"dtype": result.dtype, "device": result.device}
            with graph.inserting_before(user), result.fake_mode:
                placed = graph.call_function(aten.scalar_tensor.default, (number,), options)
                placed.meta["val"] = aten.scalar_tensor.default(number, **options)
            user.replace_input_with(node, placed)


def is_opaque(node: Node) -> bool:
    """Whether the node may do more with an argument than read its elements, or write its first
    one."""
    if node.op != "call_function" or not isinstance(node.target, torch._ops.OperatorBase):
        return False
    if get_packet(node) is None or node.target.namespace not in ("aten", "prims"):
        return True
    writes = [x.alias_info and x.alias_info.is_write for x in node.target._schema.arguments]
    return get_packet(node) in STORAGE_OPS or any(writes[1:]) or "_foreach" in str(node.target)


def drop_unread_indices(graph: Graph) -> None:
    """`x.max(1).values` needs no positions, and nor does a pooling outside of training."""
    for node in [node for node in graph.nodes if node.target in EXTREMES or node.target in POOLS]:
        # At rank 0, `max` and `min` take dtypes that `amax` does not.
        if get_value(node.args[0]).ndim == 0:
            continue
        if all(user.target is operator.getitem and user.args[1] == 0 for user in node.users):
            x, dim, *keepdim = node.args
            with graph.inserting_before(node):
                if node.target in POOLS:
                    values = graph.call_function(POOLS[node.target], node.args, node.kwargs)
                    values.meta = {**node.meta, "val": get_value(node)[0]}
                else:
                    values = add_node(graph, EXTREMES[node.target], x, [dim], *keepdim)
            for user in node.users:
                user.replace_all_uses_with(values)


def drop_certain_assertions(graph: Graph) -> None:
    """The tracer asserts that a count lies between 0 and its mask's size. That would make the host
    wait for it."""
    # The trace has checked these already.
    for node in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    for node in graph.find_nodes(op="call_function", target=aten._assert_scalar.default):
        condition = node.args[0]
        if not isinstance(condition, Node) or condition.target not in (operator.ge, operator.le):
            continue
        size, limit = condition.args
        if getattr(size, "target", None) not in SIZES or not isinstance(limit, int):
            continue
        if is_at_least(size, limit) if condition.target is operator.ge else is_within(size, limit):
            graph.erase_node(node)


def is_at_least(size: Node, limit: int) -> bool:
    counted = size.args[0]
    has_least = counted.target is aten.bincount.default and len(counted.args) > 2
    least = counted.args[2] if has_least else 0
    return limit <= (least if isinstance(least, int) else 0)


def is_within(size: Node, limit: int) -> bool:
    if size.target is not aten.sym_size.int:
        return False
    selection, dim = size.args
    if selection.target is operator.getitem:
        selection = selection.args[0]
    if dim != 0 or not is_data_dependent(selection):
        return False
    # For masked_select the tracer takes the source's size, and forgets that it may be broadcast.
    masks = [get_value(selection.args[0])]
    if selection.target is aten.index.Tensor:
        masks = [get_value(x) for x in selection.args[1] if x is not None]
    elif selection.target not in SELECTIONS:
        return False
    most = product(read_shape(masks[0].shape)) if len(masks) == 1 else None
    return isinstance(most, int) and most <= limit
