"""Writes to an argument."""

import torch
from torch import Tensor

from .base import BF16, Tensors, nbytes, normal, workload


def make_pages(full: bool) -> Tensors:
    pages, page, heads, width, tokens = (4096, 16, 8, 128, 16384) if full else (5, 4, 2, 8, 7)
    qkv = torch.randn(tokens, 3, heads, width, dtype=BF16)
    return qkv.new_zeros(pages, page, heads, width), qkv, torch.randperm(pages * page)[:tokens]


@workload("update", make_pages, lambda i, o: nbytes(i[2]) + 2 * nbytes(i[1][:, 1]))
def paged_cache_write(cache: Tensor, qkv: Tensor, slots: Tensor) -> Tensors:
    page = cache.shape[1]
    cache[slots // page, slots % page] = qkv[:, 1] * 0.5
    return ()


def make_history(full: bool) -> Tensors:
    logits = normal(full, (256, 151936), (3, 50))
    return logits, torch.randint(logits.shape[1], (len(logits), 2048 if full else 6))


# Each token costs a cache line, read and written.
@workload("update", make_history, lambda i, o: nbytes(i[1]) + 2 * 64 * i[1].numel())
def repetition_penalty(logits: Tensor, tokens: Tensor) -> Tensors:
    seen = logits.gather(1, tokens)
    logits.scatter_(1, tokens, torch.where(seen > 0, seen / 1.1, seen * 1.1))
    return ()
