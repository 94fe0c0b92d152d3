"""Call overhead."""

import torch
from torch import Tensor

from .base import Tensors, mask, normal, workload


@workload(
    "latency",
    lambda f: (
        torch.arange(168 if f else 5) * 8.0,
        torch.arange(100 if f else 3) * 8.0,
        torch.randn(9, 4),
    ),
)
def anchor_grid(xs: Tensor, ys: Tensor, base: Tensor) -> Tensor:
    gx = torch.tile(xs, (ys.shape[0],))
    gy = torch.tile(ys[:, None], (1, xs.shape[0])).flatten()
    return (torch.stack((gx, gy), 1).tile(1, 2)[:, None] + base).reshape(-1, 4)


@workload("latency", mask((4096,), (33,), 0.3))
def nonzero_small(m: Tensor) -> Tensor:
    return m.nonzero()


@workload("latency", lambda f: (torch.rand(8400 if f else 21), normal(f, (8400, 4), (21, 4))))
def box_filter(scores: Tensor, boxes: Tensor) -> Tensors:
    keep = scores > 0.9
    return scores[keep], boxes[keep]
