"""What is left to PyTorch because it is faster there."""

import math
import re

import torch
from torch.fx import Node

from ... import _native
from ..._ir import FunctionSource
from .._core.graph import find_functional_op, get_packet, get_tensors, get_value, is_data_dependent
from .._core.registry import CONVERTERS
from .._core.sizes import find_dense_order
from ..converters.division import EXPONENTS

aten = torch.ops.aten
# In f64 on a CPU, these call the C library for each element, and PyTorch has them in vectors.
LIBRARY_CALLS = {aten.log10, aten.erf, aten.gelu, aten.gelu_backward}
DIVISIONS = {aten.fmod, aten.remainder, aten.floor_divide}
FEW_ELEMENTS = 256
# From this size on, the kernel's time counts more than the call's.
MANY_ELEMENTS = 1 << 18
# In the unit of the schedules' costs: the loads and stores of so many elements.
COST_ELEMENTS = 1024
VECTOR_BYTES = 64
# An access to memory takes as long as so many to the nearest cache.
MEMORY_COST = 8
# More passes over memory take longer than any one kernel.
FEW_OPS = 3
# A call from Inductor's code costs as much as moving this many bytes.
INDUCTOR_BYTES = 1 << 20


def count_elements(node: Node) -> float:
    """Of its largest result, for the sizes that were traced. One that depends on the data counts
    as large."""

    def guess(size: int | torch.SymInt) -> float:
        hint = size.node.hint if isinstance(size, torch.SymInt) else size
        return float(INDUCTOR_BYTES if hint is None else hint)

    return max((guess(x.numel()) for x in get_tensors(get_value(node))), default=0)


def calls_library(node: Node) -> bool:
    packet, value = getattr(find_functional_op(node), "overloadpacket", None), get_value(node)
    if packet is aten.pow:
        return value.dtype == torch.float64 and node.args[1] not in EXPONENTS
    if packet in DIVISIONS or node.kwargs.get("rounding_mode") == "floor":
        return bool(value.is_floating_point())
    return packet in LIBRARY_CALLS and get_tensors(value)[0].dtype == torch.float64


def weigh_node(node: Node, target: str) -> str | None:
    if target == "cpu" and calls_library(node) and count_elements(node) > FEW_ELEMENTS:
        return "PyTorch computes it faster on a CPU"
    return None


def moves(node: Node) -> bool:
    """PyTorch's `copy_` is as fast as ours, and costs less to call."""
    return node.target is not aten.copy_.default and CONVERTERS[find_functional_op(node)].moves


def is_large(node: Node) -> bool:
    return max(map(count_elements, [node, *node.all_input_nodes])) >= MANY_ELEMENTS


def estimate_eager_cost(node: Node) -> float:
    """PyTorch passes over each operand in vectors, if the op is element-wise and they lie alike.
    It takes any other op one element at a time, as we do at the worst."""
    tensors = [x for own in (node, *node.all_input_nodes) for x in get_tensors(get_value(own))]
    layouts = {(str(x.shape), str(find_dense_order(x))) for x in tensors if x.ndim}
    if torch.Tag.pointwise not in getattr(node.target, "tags", ()) or len(layouts) > 1:
        return math.inf
    return sum(x.itemsize for x in tensors) * COST_ELEMENTS * MEMORY_COST / VECTOR_BYTES


def weigh_region(nodes: list[Node], source: FunctionSource, fusion: str) -> str | None:
    """Why PyTorch would be faster on a CPU, by the costs of the compiler's schedules."""
    eager = sum(map(estimate_eager_cost, nodes))
    if eager == math.inf or len(nodes) > FEW_OPS or not any(map(is_large, nodes)):
        return None
    choices = _native.report_cpu_schedules(source.text.encode(), fusion)
    ours = sum(int(x[1]) for chosen, _ in choices if (x := re.search(r"at cost (\d+)", chosen)))
    return f"it would cost {ours}, and costs {eager:.0f} in PyTorch" if ours > eager else None


def weigh_component(nodes: list[Node], is_for_inductor: bool) -> str | None:
    """Why connected nodes are not worth a call."""
    if not is_for_inductor:
        # Eager takes several steps for a batch norm, and pools one element at a time.
        is_slow = get_packet(nodes[0]) in (
            aten._native_batch_norm_legit_no_training,
            aten.max_pool2d,
        )
        is_worth_it = len(nodes) > 1 or moves(nodes[0]) or is_large(nodes[0]) or is_slow
        return None if is_worth_it else "it has nothing to fuse with"
    moved = [
        x for x in nodes if moves(x) and get_packet(x) is not torch.ops.prims.convert_element_type
    ]
    if not moved:
        return "Inductor fuses it"
    sizes = (count_elements(x) * y.itemsize for x in moved for y in get_tensors(get_value(x)))
    moves_much = any(size >= INDUCTOR_BYTES for size in sizes)
    return (
        None if moves_much or any(map(is_data_dependent, moved)) else "it is too small for a call"
    )
