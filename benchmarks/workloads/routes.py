"""Sorting, grouping and ragged rows."""

import torch
from torch import Tensor

from .base import BF16, F16, Tensors, nbytes, normal, one, workload


def below(full: bool, limits: tuple[int, int], counts: tuple[int, int]) -> Tensor:
    """Random integers. Each pair has the full size, and then the small one."""
    return torch.randint(limits[not full], (counts[not full],))


def choose_experts(full: bool) -> Tensor:
    tokens, experts, each = (8192, 64, 4) if full else (19, 8, 2)
    return torch.rand(tokens, experts).argsort()[:, :each].contiguous()


@workload("route", lambda full: (normal(full, (8192, 2048), (19, 8), BF16), choose_experts(full)))
def moe_permute(tokens: Tensor, experts: Tensor) -> Tensors:
    """Each token once for each of its experts, grouped by expert."""
    wanted = experts.reshape(-1)
    order = torch.argsort(wanted, stable=True)
    return tokens[order // experts.size(1)], order, wanted.bincount(minlength=64)


def make_expert_outputs(full: bool) -> Tensors:
    experts = choose_experts(full)
    outputs = normal(full, (experts.numel(), 2048), (experts.numel(), 8), BF16)
    return outputs, torch.argsort(experts.reshape(-1), stable=True), torch.rand(experts.shape)


@workload("route", make_expert_outputs)
def moe_unpermute(outputs: Tensor, order: Tensor, gates: Tensor) -> Tensor:
    places = torch.arange(order.size(0), device=order.device)
    by_token = outputs[torch.empty_like(order).scatter(0, order, places)].unflatten(0, gates.shape)
    return (by_token * gates.unsqueeze(2)).sum(1).to(outputs.dtype)


@workload("route", one((32768, 256), (19, 16)))
def moe_router(logits: Tensor) -> Tensors:
    gates, experts = torch.topk(torch.softmax(logits, 1), 8)
    return gates / gates.sum(1, keepdim=True), experts


@workload("route", one((128, 128256), (3, 301)))
def top_k_logits(logits: Tensor) -> Tensor:
    best, _ = torch.topk(logits, 50)
    return logits.masked_fill(logits < best[:, 49:], -torch.inf)


def make_page_table(full: bool) -> Tensors:
    rows, pages = (4096, 8192) if full else (7, 9)
    table = torch.randint(2**30, (rows, pages), dtype=torch.int32)
    return table, torch.randint(pages + 1, (rows,))


@workload("route", make_page_table, lambda i, o: nbytes(i[1]) + 2 * nbytes(*o))
def page_indices(table: Tensor, used: Tensor) -> Tensor:
    """The used pages of all rows, in one list."""
    rows, starts = torch.repeat_interleave(used), used.cumsum(0) - used
    return table[rows, torch.arange(rows.size(0), device=used.device) - starts[rows]]


def make_ragged(full: bool) -> Tensors:
    lengths = below(full, (201, 6), (4096, 7))
    return torch.randn(int(lengths.sum()) + 1, 64 if full else 4, dtype=F16), lengths


@workload("route", make_ragged)
def jagged_to_padded(rows: Tensor, lengths: Tensor) -> Tensor:
    steps, starts = torch.arange(200, device=rows.device), lengths.cumsum(0) - lengths
    places = (starts.unsqueeze(1) + steps).clamp(max=rows.size(0) - 1)
    return torch.where((steps < lengths.unsqueeze(1)).unsqueeze(2), rows[places], 0)


@workload("route", lambda full: (7919 * below(full, (2_000_000, 20), (8_000_000, 50)),))
def unique_ids(ids: Tensor) -> Tensors:
    return tuple(ids.unique(return_inverse=True, return_counts=True))


def make_shards(full: bool) -> Tensors:
    return below(full, (10**9, 99), (16_000_000, 50)), below(full, (10**9, 99), (1023, 5)).msort()


@workload("route", make_shards)
def bucket_counts(ids: Tensor, borders: Tensor) -> Tensors:
    shards = torch.bucketize(ids, borders)
    return shards, shards.bincount(minlength=borders.size(0) + 1)


def make_edges(full: bool) -> Tensors:
    nodes = below(full, (100_000, 9), (2_000_000, 40)).msort()
    return normal(full, (2_000_000, 8), (40, 3)), nodes


@workload("route", make_edges)
def edge_softmax(scores: Tensor, nodes: Tensor) -> Tensor:
    """Over the edges of each node, for each head."""
    zeros, index = scores.new_zeros(100_000, scores.size(1)), nodes.unsqueeze(1).expand_as(scores)
    highest = zeros.scatter_reduce(0, index, scores, "amax", include_self=False)
    powers = torch.exp(scores - highest[nodes])
    return powers / zeros.index_add(0, nodes, powers)[nodes]


def make_bags(full: bool) -> Tensors:
    sizes, table = below(full, (41, 6), (32768, 7)), normal(full, (500_000, 64), (30, 4))
    return table, torch.randint(table.size(0), (int(sizes.sum()),)), sizes.cumsum(0) - sizes


@workload("route", make_bags, lambda i, o: nbytes(*i[1:], *o) + i[1].numel() * nbytes(i[0][0]))
def embedding_bags(table: Tensor, ids: Tensor, starts: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(ids, table, starts, mode="sum")


@workload("sort", one((16_000_000,), (301,)))
def sort_keys(keys: Tensor) -> Tensor:
    return keys.sort().values
