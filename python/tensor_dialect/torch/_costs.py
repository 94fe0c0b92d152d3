"""What is left to PyTorch because it is faster there."""

import torch
from torch.fx import Node

from ._graph import get_packet, get_tensors, get_value, is_data_dependent
from ._table import CONVERTERS

aten = torch.ops.aten
# On a CPU these call the C library for each element, and PyTorch has them in vectors.
LIBRARY_CALLS = (
    "exp exp2 expm1 log log2 log10 log1p erf atan2 sin cos tan tanh atan sigmoid silu gelu"
)
SLOW_ON_CPU = {getattr(aten, name) for name in LIBRARY_CALLS.split()}
FEW_ELEMENTS = 256
# A call from Inductor's code costs as much as moving this many bytes.
INDUCTOR_BYTES = 1 << 20


def count_elements(node: Node) -> float:
    """Of its largest result, for the sizes that were traced. One that depends on the data counts
    as large."""

    def guess(size: int | torch.SymInt) -> float:
        hint = size.node.hint if isinstance(size, torch.SymInt) else size
        return float(INDUCTOR_BYTES if hint is None else hint)

    return max((guess(x.numel()) for x in get_tensors(get_value(node))), default=0)


def weigh_node(node: Node, target: str) -> str | None:
    is_library_call = get_packet(node) in SLOW_ON_CPU or (
        get_packet(node) is aten.pow and node.args[1] not in (0, 1, 2, 3, 0.5, -0.5, -1, -2)
    )
    is_rest = (
        get_packet(node) in (aten.fmod, aten.remainder, aten.floor_divide)
        or node.kwargs.get("rounding_mode") == "floor"
    )
    is_library_call |= is_rest and get_value(node).is_floating_point()
    if target == "cpu" and is_library_call and count_elements(node) > FEW_ELEMENTS:
        return "PyTorch computes it faster on a CPU"
    return None


def moves(node: Node) -> bool:
    return CONVERTERS[node.target].moves


def weigh_component(nodes: list[Node], is_for_inductor: bool) -> str | None:
    """Why connected nodes are not worth a call."""
    if not is_for_inductor:
        return None if len(nodes) > 1 or moves(nodes[0]) else "it has nothing to fuse with"
    moved = [
        x for x in nodes if moves(x) and get_packet(x) is not torch.ops.prims.convert_element_type
    ]
    if not moved:
        return "Inductor fuses it"
    is_large = any(count_elements(x) * get_value(x).itemsize >= INDUCTOR_BYTES for x in moved)
    return None if is_large or any(map(is_data_dependent, moved)) else "it is too small for a call"
