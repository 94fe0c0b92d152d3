"""Gives the convolutions of a CPU channels-last tensors.

oneDNN reorders a row-major image before and after each convolution, and takes one that is
channels-last as it is. A region reads and writes either, so most of those copies vanish.
"""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from .._capture.strides import find_dense_strides
from .._core.graph import add_node, find_readers, get_value, is_plain, is_view, mutates, reach
from .._core.sizes import find_dense_order, read_shape
from .costs import count_elements

aten = torch.ops.aten
# A weight is then transposed in each call, element by element, which costs so many times more.
WEIGHT_COST = 4


def is_image(node: object) -> bool:
    """Row-major, with sizes that tell the two layouts apart."""
    x = get_value(node)
    if not (is_plain(x) and x.ndim == 4 and x.device.type == "cpu"):
        return False
    is_ambiguous = any(isinstance(n, int) and n <= 1 for n in (x.shape[1], x.shape[2] * x.shape[3]))
    return not is_ambiguous and find_dense_order(x) == [0, 1, 2, 3]


def gains(node: Node) -> bool:
    if node.target is not aten.convolution.default or node.args[6]:
        return False
    x, weight = node.args[:2]
    if not (is_image(x) and is_image(node) and get_value(x).dtype != torch.float64):
        return False
    _, inputs, *window = get_value(weight).shape
    is_transposed = str(inputs) != "1" and list(map(str, window)) != ["1", "1"]
    moved = count_elements(x) + count_elements(node)
    return moved > WEIGHT_COST * count_elements(weight) * is_transposed


def keeps_layout(node: Node) -> bool:
    """Such as a lone `relu`."""
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ()) and not mutates(node)
    has_one_input = node.all_input_nodes == list(node.args[:1]) and not node.kwargs
    return is_pointwise and has_one_input and is_image(node) and is_image(node.args[0])


def move_channels_last(x: torch.Tensor) -> torch.Tensor:
    """All dimensions between the batch and the plane count as channels."""
    order = [0, x.ndim - 2, x.ndim - 1, *range(1, x.ndim - 2)]
    with x.fake_mode:
        strides = find_dense_strides(x.shape, order[::-1])
        return torch.empty_strided(x.shape, strides, dtype=x.dtype, device=x.device)


class ChannelsLast:
    """Changes the traced layouts, which the regions follow. That is right only while the
    `compiled` nodes stay in regions: PyTorch's would give other strides, or refuse a view."""

    def __init__(self, graph: Graph, compiled: set[Node]) -> None:
        self.graph, self.compiled = graph, set(compiled)
        own = [x for x in graph.nodes if x not in compiled and x.op == "call_function"]
        # Each gives its result the layout of its first argument.
        self.carriers = {x for x in own if gains(x) or keeps_layout(x)}
        self.traced: dict[Node, Any] = {}
        self.copies: list[Node] = []
        seen: set[Node] = set()
        for node in own:
            if node in self.carriers and node not in seen:
                values = reach([node], self.find_neighbours)
                seen.update(values)
                self.turn_if_it_pays(values)

    def carries(self, user: Node, value: Node) -> bool:
        return user in self.carriers and user.args[0] is value and value not in user.args[1:]

    def find_neighbours(self, value: Node) -> list[Node]:
        later = [x for x in value.users if self.carries(x, value)]
        return later + list(value.args[:1] if value in self.carriers else ())

    def takes_any_layout(self, user: Node) -> bool:
        readers = reach([user], lambda x: x.users if is_view(x) else ())
        return all(
            x.target is aten.sym_size.int or (x in self.compiled and not mutates(x))
            for x in readers
        )

    def find_fixed_users(self, value: Node) -> list[Node]:
        return [x for x in value.users if not (self.carries(x, value) or self.takes_any_layout(x))]

    def is_free(self, value: Node) -> bool:
        """Whether a region makes it, and may lay it out as it likes."""
        maker = value.args[0] if value.target is operator.getitem else value
        is_fresh = maker in self.compiled and not (is_view(maker) or mutates(maker))
        return is_fresh and not self.find_fixed_users(value)

    def turn(self, value: Node) -> None:
        self.traced.setdefault(value, get_value(value))
        value.meta["val"] = move_channels_last(get_value(value))
        if value.target is operator.getitem:
            maker, number = value.args
            self.traced.setdefault(maker, get_value(maker))
            parts = list(get_value(maker))
            parts[number] = get_value(value)
            maker.meta["val"] = tuple(parts)

    def copy_for(self, users: list[Node], value: Node, memory_format: Any) -> None:
        with self.graph.inserting_before(min(users)):
            copy = add_node(self.graph, aten.clone.default, value, memory_format=memory_format)
        for user in users:
            user.replace_input_with(value, copy)
        self.copies.append(copy)
        self.compiled.add(copy)

    def turn_if_it_pays(self, values: list[Node]) -> None:
        """The `values` are a source, and what the carriers make of it."""
        (source,) = (x for x in values if x not in self.carriers)
        results = {x: self.find_fixed_users(x) for x in values if x is not source}
        copies = (not self.is_free(source)) + sum(map(bool, results.values()))
        is_written = any(mutates(user) for x in values for user in find_readers(x))
        if is_written or copies >= 2 * sum(x.target is aten.convolution.default for x in results):
            return
        if self.is_free(source):
            self.turn(source)
        else:
            carriers = [x for x in source.users if self.carries(x, source)]
            self.copy_for(carriers, source, torch.channels_last)
        for value, users in results.items():
            self.turn(value)
            if users:
                self.copy_for(users, value, torch.contiguous_format)

    def follow(self, inputs: list[Node], outputs: list[Node]) -> None:
        """What a region hands only to other regions lies as its inputs do."""
        planes = {read_shape(get_value(x).shape[-2:]) for x in inputs if self.is_turned(x)}
        for node in outputs:
            x = get_value(node)
            is_alike = is_plain(x) and x.ndim >= 4 and read_shape(x.shape[-2:]) in planes
            if is_alike and node not in self.copies and self.is_free(node):
                self.turn(node)

    def is_turned(self, node: Node) -> bool:
        return node in self.traced and is_plain(get_value(node))

    def undo(self) -> None:
        for node, value in self.traced.items():
            node.meta["val"] = value
        for copy in reversed(self.copies):
            copy.replace_all_uses_with(copy.args[0])
            self.graph.erase_node(copy)
