"""Where PyTorch gives the same bits in each run, and so our GPU kernels must too.

Only scatters are in doubt: reductions and scans combine their parts in a fixed order.
"""

import torch
from torch.fx import Node

from .._core.graph import get_packet

aten = torch.ops.aten
# On CUDA, eager sorts the indices of these before it adds, whatever the setting.
ALWAYS_SORTED = (
    aten.index_put,
    aten.index_put_,
    aten._unsafe_index_put,
    aten._embedding_bag_backward,
)


def is_required() -> bool:
    """A backward pass is compiled when it first runs, and then serves all the calls of its forward
    pass. So the setting under which that was traced counts too."""
    context = torch._guards.TracingContext.try_get()
    forward = getattr(context, "fw_metadata", None)
    return bool(
        torch.are_deterministic_algorithms_enabled() or getattr(forward, "deterministic", False)
    )


def find_settled_races(node: Node, is_deterministic: bool) -> set[str]:
    """The `Builder.settled_races` for a node on a GPU."""
    if is_deterministic:
        return {"adds", "stores"}
    return {"adds"} if get_packet(node) in ALWAYS_SORTED else set()
