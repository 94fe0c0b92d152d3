"""Which writes to a graph's inputs a region can do itself."""

import torch
from torch.fx import Node

from .._core.graph import find_root, get_packet, get_value, mutates, shares_first_argument
from .._passes.inplace import WRITE

aten = torch.ops.aten


def accumulates(node: Node) -> bool:
    if get_packet(node) is aten.index_put_:
        return any(node.args[3:]) or bool(node.kwargs.get("accumulate"))
    return get_packet(node) in (aten.index_add_, aten.scatter_add_, aten.scatter_reduce_)


def can_compile(node: Node) -> bool:
    if not (node.meta.get(WRITE) and mutates(node)) or node.users:
        return False
    root = find_root(node)
    operands: list[Node] = []
    torch.fx.node.map_arg((node.args[1:], node.kwargs), operands.append)
    # Sums of narrow elements would be made in a copy of the whole input.
    is_narrow_sum = accumulates(node) and get_value(node).itemsize < 4
    return root.op == "placeholder" and root not in map(find_root, operands) and not is_narrow_sum


def count_stages_between(reader: Node, write: Node) -> int:
    """A region can read the tensor that it writes, and no other view of that storage."""
    target, root = write.args[0], find_root(write)
    for node in reader.all_input_nodes:
        while node is not target and shares_first_argument(node):
            node = node.args[0]
        if node is root and node is not target:
            return 1
    return int(mutates(reader) and find_root(reader) is root)
