"""From a graph of ATen ops to regions of MLIR, and the nodes that PyTorch runs between them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ..._errors import CompileError
from ..._explanation import Fallback
from ..._ir import FunctionSource, Unsupported
from .._core.graph import (
    add_node,
    find_fake_mode,
    find_functional_op,
    find_readers,
    find_root,
    get_name,
    get_packet,
    get_tensors,
    get_value,
    has_effects,
    is_metadata_op,
    is_view,
    list_used_parts,
    mutates,
    reach,
    remove_dead_nodes,
)
from .._core.registry import CONVERTERS
from .._core.sizes import find_dense_order, find_symbols, learn_from_view, read_shape, read_size
from .._lowering.region import RegionWriter, Result, is_size
from .._options import Options
from .._passes import assumptions, cleanup, floats, inplace
from ..converters.routing.boxes import find_torchvisions_op
from . import costs, determinism, writes
from .channels import ChannelsLast
from .stages import Partition, Region, find_device, find_sources

aten = torch.ops.aten
REGION_PREFIX = "tensor_dialect::region_"
REGION_NUMBERS = count()
NAMED_OPS = 6


@dataclass(eq=False)
class RegionCall:
    """A region as a function. An output that is a tuple takes a result for each used part."""

    region: Region
    source: FunctionSource
    inputs: list[Node]
    outputs: list[Node]
    results: list[Result]

    @cached_property
    def name(self) -> str:
        """In a profile and in the log, such as `tensor_dialect::region_3(gt, index, mul)`."""
        packets = (get_packet(x) or x.target for x in self.region.nodes)
        ops = list(dict.fromkeys(x.__name__ for x in packets))
        listed = ops[:NAMED_OPS] + ["..."] * (len(ops) > NAMED_OPS)
        return f"{REGION_PREFIX}{next(REGION_NUMBERS)}({', '.join(listed)})"

    def flatten(self, get: Callable[[Node], Any]) -> list[Any]:
        """A value for each result, from those that `get` gives for the outputs."""
        parts = (x for node in self.outputs for x in list_used_parts(node, get(node)))
        return [part for part in parts if part is not None]

    @property
    def updated(self) -> list[int]:
        """The numbers of the results that are arguments, which it writes."""
        return [number for number, result in enumerate(self.results) if result.is_update]

    @property
    def written(self) -> set[Node]:
        """Those among its inputs."""
        return {node.args[0] for node in self.outputs if mutates(node)}


class Plan:
    def __init__(
        self, module: GraphModule, options: Options, is_inference: bool, is_export: bool = False
    ) -> None:
        """Unless `is_inference`, the outputs include the tensors saved for the backward pass."""
        find_torchvisions_op()
        self.is_inference, self.is_export = is_inference, is_export
        self.is_deterministic = determinism.is_required()
        if self.is_deterministic:
            # A variant for known sizes may add in another order than the calls before it.
            options = replace(options, specialize_after=0)
        self.module, self.graph, self.options = module, module.graph, options
        mode = find_fake_mode(self.graph)
        self.shape_env: Any = mode.shape_env if mode else None
        self.fallback_reasons: dict[Node, str | None] = {}
        self.sources: dict[Any, Node] = {}
        self.copies_removed = 0
        for node in self.graph.nodes:
            if node.target in (aten.view.default, aten._unsafe_view.default):
                # The result's other sizes may be quotients of quotients; the given ones are plain.
                pairs = zip(node.args[1], get_value(node).shape, strict=True)
                sizes = [found if given == -1 else get_value(given) for given, found in pairs]
                learn_from_view(get_value(node.args[0]).shape, sizes)
        self.simplify(is_inference)
        self.sources = find_sources(self.graph)
        # A wrong assumption must be found before any write, whoever checks it.
        self.takes_writes = not (options.inductor or assumptions.find_last_assumption(self.graph))
        self.fallback_reasons = {node: self.find_fallback_reason(node) for node in self.graph.nodes}
        self.layouts: ChannelsLast | None = None
        self.repartition()
        if (
            is_inference
            and self.weighs
            and not options.inductor
            and options.target in (None, "cpu")
        ):
            self.choose_layouts()

    def simplify(self, is_inference: bool) -> None:
        graph, options = self.graph, self.options
        assumptions.assert_counts(graph, options.bounded)
        remove_dead_nodes(graph)
        cleanup.drop_certain_assertions(graph)
        cleanup.drop_unread_indices(graph)
        remove_dead_nodes(graph)
        if options.inductor:
            return
        floats.restore_floats(graph)
        remove_dead_nodes(graph)
        inplace.update_inputs(graph, options.fallback, is_inference)
        if options.fallback:
            inplace.update_temporaries(graph, lambda node: node.target in CONVERTERS)
        cleanup.move_scalars_to_device(
            self.module, lambda node: node.target in CONVERTERS and not options.skips(node.target)
        )
        remove_dead_nodes(graph)
        self.copies_removed += cleanup.remove_copies(graph)
        if options.bounded:
            self.copy_padded_views()

    def depends_on_data(self, value: Any) -> bool:
        """Whether a traced value is, or has, a size that depends on the data."""
        sizes = [size for x in get_tensors(value) for size in read_shape(x.shape)]
        symbols = find_symbols(
            [*sizes, read_size(value)] if isinstance(value, torch.SymInt) else sizes
        )
        return any(map(self.shape_env.is_unbacked_symint, symbols))

    def copy_padded_views(self) -> None:
        """PyTorch could not take a view of a padded tensor."""
        output = self.graph.output_node()
        for node in output.all_input_nodes:
            if is_view(node) and self.depends_on_data(get_value(node)):
                with self.graph.inserting_before(output):
                    copy = add_node(
                        self.graph, aten.clone.default, node, memory_format=torch.contiguous_format
                    )
                output.replace_input_with(node, copy)

    def find_fallback_reason(self, node: Node) -> str | None:
        """Why the node cannot be compiled, whatever its neighbours are; None if it can."""
        op = find_functional_op(node)
        if op not in CONVERTERS:
            return "it has no converter"
        if self.options.skips(node.target) or self.options.skips(op):
            return "it is on the skip list"
        if has_effects(node) and not (self.takes_writes and writes.can_compile(node)):
            return "it has effects"
        device = find_device(node)
        target = self.options.find_target(device)
        if target is None:
            return f"it runs on {device}"
        tensors = (t for x in node.all_input_nodes for t in get_tensors(get_value(x)))
        if any(x.device != device for x in tensors) or node.kwargs.get("pin_memory"):
            return "it crosses devices"
        if self.options.inductor and self.is_for_inductor(node):
            return "Inductor does it in place, or on the host"
        writer = RegionWriter(self.shape_env, self.sources, self.find_settled_races)
        try:
            writer.add_inputs([x for x in node.all_input_nodes if not is_size(x)])
            writer.convert(node)
        except Unsupported as error:
            return str(error)
        weighs = self.options.fallback and not self.options.singleton
        return costs.weigh_node(node, target) if weighs else None

    def find_settled_races(self, node: Node) -> set[str]:
        if self.options.find_target(find_device(node)) == "cpu":
            return set()
        return determinism.find_settled_races(node, self.is_deterministic)

    @staticmethod
    def is_for_inductor(node: Node) -> bool:
        updates_input = (
            inplace.is_partial_update(node) and find_root(node.args[0]).op == "placeholder"
        )
        return updates_input or not get_tensors(get_value(node))

    def try_partition(self) -> dict[Node, str]:
        """Returns the nodes that it finds better left to PyTorch."""
        supported = {node for node, reason in self.fallback_reasons.items() if reason is None}
        self.partition = Partition(self.graph, supported, self.sources, self.options.horizontal)
        return self.find_unprofitable() or self.write_calls() or self.find_slower()

    def repartition(self) -> None:
        """Leaving a node to PyTorch changes the regions around it, so this repeats."""
        if self.layouts:
            self.layouts.undo()
            self.layouts = None
            self.fallback_reasons = {x: self.fallback_reasons[x] for x in self.graph.nodes}
        while refused := self.try_partition():
            self.fallback_reasons |= refused

    def choose_layouts(self) -> None:
        layouts = ChannelsLast(self.graph, self.partition.supported)
        if not layouts.traced:
            return
        self.layouts = layouts
        self.fallback_reasons |= {x: self.find_fallback_reason(x) for x in layouts.copies}
        if any(self.fallback_reasons[x] for x in layouts.copies) or self.try_partition():
            return self.repartition()
        for call in self.calls:
            layouts.follow(call.inputs, call.outputs)
        if self.try_partition():
            self.repartition()

    def refuse(self, call: RegionCall, reason: str) -> None:
        self.fallback_reasons |= dict.fromkeys(call.region.nodes, reason)

    @property
    def weighs(self) -> bool:
        return self.options.fallback and not self.options.singleton and not self.options.bounded

    def find_slower(self) -> dict[Node, str]:
        refused: dict[Node, str] = {}
        for call in self.calls if self.weighs and not self.options.schedule else ():
            nodes = [x for x in call.region.nodes if not is_metadata_op(x)]
            if self.options.find_target(call.region.device) != "cpu":
                continue
            # The error comes again when the region is compiled.
            with suppress(CompileError):
                if reason := costs.weigh_region(nodes, call.source, self.options.fusion):
                    refused |= dict.fromkeys(call.region.nodes, reason)
        return refused

    def find_unprofitable(self) -> dict[Node, str]:
        refused: dict[Node, str] = {}
        # An export that is all ours is called without Python, which PyTorch's ops are not.
        if self.weighs and not (self.is_export and not self.fallbacks):
            for component in self.partition.components:
                if reason := costs.weigh_component(component.nodes, self.options.inductor):
                    refused |= dict.fromkeys(component.nodes, reason)
        return refused

    def write_calls(self) -> dict[Node, str]:
        """From the last step to the first, since a region gives what the later ones need."""
        self.steps: list[Node | RegionCall] = []
        needed: set[Node] = set()
        for step in reversed(self.partition.steps):
            if isinstance(step, Region):
                found = self.find_outputs(step)
                # Inductor's code must learn each count, even one that is only a term of a size.
                if self.options.inductor and needed.intersection(found):
                    needed.update(x for x in found if x in self.sources.values())
                outputs = [x for x in found if x in needed]
                if refused := self.check_outputs(step, outputs):
                    return refused
                outputs += filter(mutates, step.nodes)
                if not outputs:
                    continue
                try:
                    step = self.write_call(step, outputs)
                except Unsupported as error:
                    return dict.fromkeys(step.nodes, str(error))
            self.steps.append(step)
            needed.update(self.find_origins(step))
        self.steps.reverse()
        return {}

    def is_size_from_region(self, node: Node) -> bool:
        """Whether the node is a size that a region returns, so that its tensor need not be
        stored."""
        if node.target is not aten.sym_size.int:
            return False
        path = reach([node.args[0]], lambda x: x.args[:1] if is_view(x) else ())
        return all(x in self.partition.supported for x in path) and self.partition.is_compiled_op(
            path[-1]
        )

    def is_recomputed(self, node: Node) -> bool:
        """Whether PyTorch computes the node wherever it is needed."""
        return is_metadata_op(node) and not self.is_size_from_region(node)

    def find_origins(self, step: Node | RegionCall) -> list[Node]:
        """A step's inputs, and the nodes from which PyTorch recomputes those."""
        inputs = step.inputs if isinstance(step, RegionCall) else step.all_input_nodes
        return reach(inputs, lambda x: x.all_input_nodes if self.is_recomputed(x) else ())

    def find_outputs(self, region: Region) -> list[Node]:
        sizes = (
            x for node in region.nodes for x in find_readers(node) if self.is_size_from_region(x)
        )
        return self.partition.sort({*region.nodes, *sizes})

    @staticmethod
    def check_outputs(region: Region, outputs: list[Node]) -> dict[Node, str]:
        """Refuses the outputs that are not dense, such as the update of a strided view, since a
        region's results are. Only a `copy_` from such an output cannot see the difference."""

        def is_dense(x: torch.Tensor) -> bool:
            return find_dense_order(x) is not None and read_size(x.storage_offset()) == 0

        def is_only_copied(node: Node) -> bool:
            copies = (
                x for x in node.users if x.target is aten.copy_.default and x.args[0] is not node
            )
            return {x for x in find_readers(node) if not is_metadata_op(x)} <= {
                *region.nodes,
                *copies,
            }

        odd = [x for x in outputs if not all(map(is_dense, get_tensors(get_value(x))))]
        return {x: "its result is not dense" for x in odd if not is_only_copied(x)}

    def write_call(self, region: Region, outputs: list[Node]) -> RegionCall:
        sized = [x.args[0] for x in outputs if x.target is aten.sym_size.int]
        inputs, converted = self.partition.find_inputs_and_nodes([*region.nodes, *sized])
        writer = RegionWriter(self.shape_env, self.sources, self.find_settled_races)
        writer.add_inputs(inputs)
        for node in converted:
            if not mutates(node):
                writer.convert(node)
        for node in outputs:
            if mutates(node):
                writer.add_update(node)
                continue
            if node.target is aten.sym_size.int:
                writer.add_size_output(node)
                continue
            parts = (list_used_parts(node, x) for x in (writer.values[node], get_value(node)))
            for value, fake in zip(*parts, strict=True):
                if fake is None:
                    continue
                writer.add_output(
                    value, fake, is_row_major=self.options.bounded and self.depends_on_data(fake)
                )
        return RegionCall(region, writer.finish(), writer.inputs, outputs, writer.results)

    @property
    def calls(self) -> list[RegionCall]:
        return [step for step in self.steps if isinstance(step, RegionCall)]

    @property
    def fallbacks(self) -> list[Fallback]:
        """Views, assertions and the writes that update a tensor are not among them."""

        def counts(node: Node) -> bool:
            if node.op != "call_function" or node.meta.get(inplace.WRITE):
                return False
            if is_metadata_op(node):
                return self.options.skips(node.target)
            is_on_host = not any(get_tensors(get_value(x)) for x in (node, *node.all_input_nodes))
            return not is_on_host and self.fallback_reasons[node] is not None

        nodes = filter(counts, self.graph.nodes)
        return [Fallback(x.name, get_name(x), self.fallback_reasons[x] or "") for x in nodes]

    def check(self) -> None:
        """Raises `CompileError` if the options forbid this plan."""
        if not self.options.fallback and (fallbacks := self.fallbacks):
            listed = "".join(f"\n  {fallback}" for fallback in fallbacks)
            raise CompileError(f"fallback is off, but these ops would be left to PyTorch:{listed}")
        if self.options.bounded:
            self.check_padding()

    def check_padding(self) -> None:
        """In bounded mode a padded tensor can only be returned, and its count cannot be used."""
        counted = {
            x for call in self.calls for x in call.outputs if self.depends_on_data(get_value(x))
        }
        for step in self.steps:
            is_output = isinstance(step, Node) and step.op == "output"
            for node in counted.intersection(self.find_origins(step)):
                if not (is_output and get_tensors(get_value(node))):
                    user = "a later region" if isinstance(step, RegionCall) else get_name(step)
                    selection = get_name(find_root(node.args[0]) if is_metadata_op(node) else node)
                    raise CompileError(
                        f"bounded mode has no counts, but {user} needs that of {selection}"
                    )
