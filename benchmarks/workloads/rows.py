"""A reduction along a row, and its use."""

import torch
from torch import Tensor

from .base import BF16, Tensors, normal, one, workload

F8 = torch.float8_e4m3fn


def make_residual(full: bool) -> Tensors:
    tokens, width = (8192, 4096) if full else (5, 40)
    return tuple(torch.randn(s, dtype=BF16) for s in ((tokens, width), (tokens, width), (width,)))


@workload("row", make_residual)
def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Tensors:
    hidden = x + residual
    exact = hidden.float()
    scale = torch.rsqrt((exact * exact).mean(-1, keepdim=True) + 1e-6)
    return (exact * scale).to(hidden.dtype) * weight, hidden


def make_planes(full: bool) -> Tensors:
    x = normal(full, (128, 96, 56, 56), (2, 20, 3, 5))
    return x, torch.randn(x.shape[1]), torch.randn(x.shape[1])


@workload("row", make_planes)
def channels_last_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.layer_norm(x.movedim(1, -1), weight.shape, weight, bias)


def make_scores(full: bool) -> Tensors:
    scores = normal(full, (8, 16, 512, 512), (2, 3, 21, 21))
    return scores, torch.rand(len(scores), 1, 1, scores.shape[-1]) < 0.1


@workload("row", make_scores)
def masked_softmax(scores: Tensor, is_padding: Tensor) -> Tensor:
    return torch.softmax((scores * 0.125).masked_fill(is_padding, -1e4), -1)


@workload("row", one((8192, 7168), (5, 256), BF16))
def group_quantize_fp8(x: Tensor) -> Tensors:
    blocks = x.float().view(len(x), -1, 128)
    scales = blocks.abs().amax(2).clamp(min=1e-10) / 448
    return (blocks / scales[..., None]).clamp(-448, 448).to(F8).view(x.shape), scales


@workload("row", one((4096, 12288), (37, 45), BF16))
def cast_transpose_fp8(x: Tensor) -> Tensors:
    rows = (x.float() * 64).clamp(-448, 448).to(F8)
    return rows, rows.t().contiguous(), x.abs().amax()
