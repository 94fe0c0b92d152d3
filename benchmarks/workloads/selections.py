"""Data-dependent result shapes."""

import torch
from torch import Tensor

from .base import BF16, Tensors, mask, nbytes, normal, one, workload


@workload("select", mask((2**28,), (1001,), 0.01))
def nonzero_sparse(m: Tensor) -> Tensor:
    return m.nonzero()


@workload("select", mask((2**28,), (1001,), 0.5))
def nonzero_dense(m: Tensor) -> Tensor:
    return m.nonzero()


@workload("select", one((8192, 8192), (37, 45)))
def nonzero_threshold_2d(x: Tensor) -> Tensor:
    return (x > 1.2816).nonzero()


@workload("select", mask((16, 96, 250, 250), (2, 3, 5, 7), 0.05))
def nonzero_4d(m: Tensor) -> Tensor:
    return m.nonzero()


@workload("select", one((2**26,), (1001,)))
def select_positive(x: Tensor) -> Tensor:
    return x[x > 0]


def make_detections(full: bool) -> Tensors:
    n, classes = (151200, 91) if full else (60, 7)
    logits = torch.randn(n, classes) - (6.03 if full else 4)
    return logits, torch.randn(n, 4) * 0.2, torch.rand(n, 4) * 400


@workload(
    "select", make_detections, lambda i, o: nbytes(i[0], *o) + 32 * o[0][:, 0].unique().numel()
)
def score_threshold_decode(logits: Tensor, deltas: Tensor, anchors: Tensor) -> Tensors:
    p = logits.sigmoid()
    hit = (p > 0.05).nonzero()
    row, label = hit.unbind(1)
    d, a = deltas[row], anchors[row]
    centre = a[:, :2] + d[:, :2] * a[:, 2:]
    half = d[:, 2:].clamp(max=4.0).exp() * a[:, 2:] / 2
    return hit, p[row, label], torch.cat((centre - half, centre + half), 1)


def make_padded(full: bool) -> Tensors:
    b, s, h = (64, 512, 1024) if full else (3, 9, 8)
    valid = torch.arange(s) < torch.randint(s // 5, s + 1, (b, 1))
    return torch.randn(b, s, h, dtype=BF16), valid.long()


@workload("select", make_padded, lambda i, o: nbytes(i[1], o[0], *o))
def bert_unpad(x: Tensor, valid: Tensor) -> Tensors:
    kept = valid.flatten().nonzero()[:, 0]
    return x.flatten(0, 1)[kept], kept, valid.sum(1).cumsum(0).int()


def make_routed(full: bool) -> Tensors:
    tokens, hidden = (8192, 4096) if full else (20, 8)
    weights, experts = torch.rand(tokens, 8).topk(2)
    return torch.randn(tokens, hidden, dtype=BF16), experts, weights.to(BF16)


@workload("select", make_routed)
def moe_dispatch(x: Tensor, experts: Tensor, weights: Tensor) -> Tensors:
    out = []
    for e in range(8):
        token, slot = torch.where(experts == e)
        out += [x[token], token, weights[token, slot]]
    return tuple(out)


def make_prompt(full: bool) -> Tensors:
    b, s, h, n = (8, 2048, 4096, 576) if full else (2, 9, 8, 3)
    ids = torch.randint(0, 32000, (b, s))
    ids[:, 2 : 2 + n] = 32000
    return torch.randn(b, s, h, dtype=BF16), ids, torch.randn(b * n, h, dtype=BF16)


@workload("select", make_prompt, lambda i, o: nbytes(i[1]) + 2 * nbytes(*o))
def image_token_merge(text: Tensor, ids: Tensor, image: Tensor) -> Tensor:
    return text.masked_scatter((ids == 32000)[..., None].expand_as(text), image)


@workload(
    "select",
    lambda f: (
        normal(f, (8_000_000, 5), (50, 5)) * 40,
        torch.full((3,), -51.2),
        torch.full((3,), 51.2),
    ),
)
def point_range_filter(points: Tensor, lo: Tensor, hi: Tensor) -> Tensors:
    xyz = points[:, :3]
    kept = points[((xyz >= lo) & (xyz < hi)).all(1)]
    return kept, ((kept[:, :3] - lo) * 5).floor().int()
