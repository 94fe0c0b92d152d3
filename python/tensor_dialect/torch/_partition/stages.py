"""Groups the supported nodes into regions.

Each node gets a stage. PyTorch's nodes keep their order, and one that needs the result of a
supported node starts the next stage. The supported nodes of one stage form a region, which runs
after PyTorch's nodes of that stage, so there can be no cycle. Views and arithmetic on sizes have no
stage: the regions and PyTorch each recompute those that they need. A region's writes take effect
when it ends, so whatever reads their values has a later stage.
"""

import math
import operator
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, Node

from .._core.graph import (
    add_node,
    find_root,
    get_tensors,
    get_value,
    is_metadata_op,
    is_number,
    is_view,
    mutates,
    reach,
)
from .._core.sizes import as_multiple_of_symbol, find_symbols, read_shape, read_size
from .._lowering.region import is_size
from .._passes.assumptions import REPEATS_CHECK
from .writes import count_stages_between

aten = torch.ops.aten


@dataclass(eq=False)
class Region:
    device: torch.device
    # The nodes that do work, in the graph's order.
    nodes: list[Node] = field(default_factory=list)


def find_sources(graph: Graph) -> dict[Any, Node]:
    """A node for each symbol, added where a size has none."""
    sources: dict[Any, Node] = {}
    body = next(node for node in graph.nodes if node.op != "placeholder")
    for node in list(graph.nodes):
        value = get_value(node)
        if isinstance(value, torch.SymInt) and (
            multiple := as_multiple_of_symbol(read_size(value))
        ):
            sources.setdefault(multiple[0], node)
        if not isinstance(value, torch.Tensor) or value.is_nested:
            continue
        for dim, size in enumerate(read_shape(value.shape)):
            if (multiple := as_multiple_of_symbol(size)) and multiple[0] not in sources:
                with graph.inserting_before(body if node.op == "placeholder" else node.next):
                    sources[multiple[0]] = add_node(graph, aten.sym_size.int, node, dim)
    return sources


def find_device(node: Node) -> torch.device:
    values = (get_value(x) for x in (node, *node.all_input_nodes))
    return next((t.device for v in values for t in get_tensors(v)), torch.device("cpu"))


class Partition:
    """`supported` has the nodes that can be converted, views too."""

    def __init__(
        self, graph: Graph, supported: set[Node], sources: dict[Any, Node], merges: bool
    ) -> None:
        self.nodes: list[Node] = list(graph.nodes)
        self.positions = {node: position for position, node in enumerate(self.nodes)}
        self.supported = set(supported)
        self.sources = sources
        for node in self.nodes:
            is_part = node.target is operator.getitem and node.args[0] in self.supported
            if is_part or (is_number(node) and is_size(node)):
                self.supported.add(node)
        self.needs = {node: self.find_needs(node) for node in self.supported}
        self.stages: dict[Node, int] = {}
        # For each write that a region does: the nodes that read its storage since the last one.
        self.earlier_readers: dict[Node, list[Node]] = {}
        self.assign_earliest_stages()
        self.sink_to_consumers()
        self.components = self.find_components()
        self.steps = self.schedule(merges)

    def is_compiled_op(self, node: Node) -> bool:
        return node in self.supported and not is_metadata_op(node)

    def find_needs(self, node: Node) -> list[Node]:
        """The nodes that a region needs to compute `node`. Sizes are computed from their
        symbols."""
        value = get_value(node)
        if is_number(node):
            symbols = find_symbols([read_size(value)])
            if any(self.sources.get(symbol) is node for symbol in symbols):
                return list(node.all_input_nodes)
            inputs = []
        else:
            symbols = find_symbols(s for x in get_tensors(value) for s in read_shape(x.shape))
            inputs = node.all_input_nodes
        holders = (
            self.sources[symbol] for symbol in sorted(symbols & self.sources.keys(), key=str)
        )
        return [*inputs, *(x for x in holders if self.positions[x] < self.positions[node])]

    def assign_earliest_stages(self) -> None:
        """Keeps the graph's order. `inside` has the first stage at which a region can use a node,
        and `outside` the first at which PyTorch can."""
        inside: dict[Node, int] = {}
        outside: dict[Node, int] = {}
        current = highest = after_writes = 0
        # By root: the first stage that sees its last write, and the readers since then.
        written: dict[Node, int] = defaultdict(int)
        readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            within = max((inside[x] for x in self.needs.get(node, ())), default=0)
            without = max((outside[x] for x in node.all_input_nodes), default=0)
            if is_metadata_op(node):
                inside[node], outside[node] = within if node in self.supported else without, without
            elif node in self.supported:
                roots = set(map(find_root, node.all_input_nodes))
                stage = max(within, current, *(written[root] for root in roots))
                if mutates(node):
                    root = find_root(node)
                    earlier = self.earlier_readers[node] = readers.pop(root, [])
                    after = (self.stages[x] + count_stages_between(x, node) for x in earlier)
                    stage = max(stage, highest - 1, *after)
                    after_writes = written[root] = stage + 1
                for root in roots:
                    readers[root].append(node)
                inside[node] = self.stages[node] = stage
                outside[node] = inside[node] + 1
                highest = max(highest, outside[node])
            elif node.meta.get(REPEATS_CHECK):
                inside[node] = outside[node] = self.stages[node] = max(current, without)
            else:
                waits_for_all = mutates(node) or node.op == "output"
                current = max(current, without, after_writes, highest if waits_for_all else 0)
                inside[node] = outside[node] = self.stages[node] = current

    def sink_to_consumers(self) -> None:
        """Moves a node to its consumers' stage, if PyTorch does not need it before then."""
        inside: dict[Node, float] = defaultdict(lambda: math.inf)
        outside: dict[Node, float] = defaultdict(lambda: math.inf)
        next_write = math.inf
        latest: dict[Node, float] = defaultdict(lambda: math.inf)
        for write, readers in self.earlier_readers.items():
            for x in readers:
                latest[x] = min(latest[x], self.stages[write] - count_stages_between(x, write))
        for node in reversed(self.nodes):
            within, without = inside[node], outside[node]
            if self.is_compiled_op(node):
                if within < min(without, next_write, latest[node] + 1):
                    self.stages[node] = int(within)
                within, without = self.stages[node], math.inf
            elif not is_metadata_op(node):
                without = self.stages[node]
                next_write = without if mutates(node) else next_write
            elif node not in self.supported:
                without = min(within, without)
            for x in self.needs.get(node, ()):
                inside[x] = min(inside[x], within)
            for x in node.all_input_nodes:
                outside[x] = min(outside[x], without)

    def find_components(self) -> list[Region]:
        """The nodes of one stage and device that use each other's results."""
        neighbours: dict[Node, list[Node]] = defaultdict(list)
        for node in filter(self.is_compiled_op, self.nodes):
            sources = reach(
                self.needs[node], lambda x: self.needs.get(x, ()) if is_metadata_op(x) else ()
            )
            for x in (*sources, *self.earlier_readers.get(node, ())):
                if self.is_compiled_op(x) and self.stages[x] == self.stages[node]:
                    neighbours[x].append(node)
                    neighbours[node].append(x)
        seen: set[Node] = set()
        components = []
        for node in filter(self.is_compiled_op, self.nodes):
            if node not in seen:
                members = self.sort(reach([node], neighbours.__getitem__))
                components.append(Region(find_device(node), members))
                seen.update(members)
        return components

    def sort(self, nodes: Any) -> list[Node]:
        return sorted(nodes, key=self.positions.__getitem__)

    def schedule(self, merges: bool) -> list[Node | Region]:
        regions: dict[Any, Region] = {}
        for component in self.components:
            key = (self.stages[component.nodes[0]], component.device) if merges else component
            regions.setdefault(key, Region(component.device)).nodes += component.nodes
        for region in regions.values():
            region.nodes = self.sort(region.nodes)
        steps = [x for x in self.nodes if x not in self.supported and not is_metadata_op(x)]
        return sorted(
            [*steps, *regions.values()],
            key=lambda x: (
                (self.stages[x.nodes[0]], 1) if isinstance(x, Region) else (self.stages[x], 0)
            ),
        )

    def find_inputs_and_nodes(self, nodes: list[Node]) -> tuple[list[Node], list[Node]]:
        """The inputs of a region of `nodes`, and the nodes that it converts, views included."""
        members = set(nodes)
        targets = {node.args[0] for node in nodes if mutates(node)}

        def is_within(node: Node) -> bool:
            # No function takes a tuple.
            if node.target is operator.getitem and node not in targets:
                return node in self.supported and is_within(node.args[0])
            is_converted_view = node in self.supported and is_view(node) and node not in targets
            return node in members or is_converted_view

        found = reach(nodes, lambda x: x.all_input_nodes if is_within(x) else ())
        inputs = {x for x in found if not is_within(x) and not is_size(x)}
        converted = self.sort(filter(is_within, found))
        # In the order of their uses, so that the regions of a model's layers get the same text.
        order = dict.fromkeys(x for node in converted for x in node.all_input_nodes)
        return [x for x in order if x in inputs], converted
