"""What is left to PyTorch because it gives the same bits in each run, where our GPU kernels may
not.

Only scatters are in doubt: reductions and scans combine their parts in a fixed order.
"""

import torch
from torch.fx import Node

from .._core.graph import get_packet

aten = torch.ops.aten
# On CUDA, eager sorts the indices of these before it adds, whatever the setting.
ALWAYS_SORTED = (aten.index_put, aten.index_put_, aten._unsafe_index_put)


def is_required() -> bool:
    """A backward pass is compiled when it first runs, and then serves all the calls of its forward
    pass. So the setting under which that was traced counts too."""
    context = torch._guards.TracingContext.try_get()
    forward = getattr(context, "fw_metadata", None)
    return bool(
        torch.are_deterministic_algorithms_enabled() or getattr(forward, "deterministic", False)
    )


def explain_nondeterminism(node: Node, races: set[str], is_deterministic: bool) -> str | None:
    """Why the node must be left to PyTorch, given the `Builder.races` of its conversion."""
    if races and is_deterministic:
        return "deterministic algorithms are on, and on a GPU our writes come in any order"
    if "adds" in races and get_packet(node) in ALWAYS_SORTED:
        return "PyTorch adds in a fixed order, and on a GPU we do not"
    return None
