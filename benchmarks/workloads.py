"""Benchmark workloads: plain PyTorch functions at production sizes.

Groups: "move" (static result shapes), "select" (data-dependent result shapes), "row" (a reduction
along a row, and its use), "update" (a write to the first argument, with no result), "route"
(sorting, grouping and ragged rows), "sort" (one alone) and "latency" (so small that call overhead
decides).
`make(full)` builds the arguments on the default device;
`make(False)` is a small odd-sized case for correctness tests.
`min_bytes` counts each needed input byte once and each output byte once.
The keep rates are plausible assumptions, not measurements of trained models.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]
Shape = tuple[int, ...]
Function = Callable[..., Tensor | Tensors]
Make = Callable[[bool], Tensors]
CountBytes = Callable[[Tensors, Tensors], int]
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32


@dataclass(frozen=True)
class Workload:
    group: str
    fn: Function
    make: Make
    min_bytes: CountBytes


WORKLOADS: dict[str, Workload] = {}


def nbytes(*tensors: Tensor) -> int:
    return sum(t.numel() * t.element_size() for t in tensors)


def as_tuple(result: Tensor | Tensors) -> Tensors:
    return tuple(result) if isinstance(result, (tuple, list)) else (result,)


def workload(
    group: str, make: Make, min_bytes: CountBytes = lambda ins, outs: nbytes(*ins, *outs)
) -> Callable[[Function], Function]:
    def register(fn: Function) -> Function:
        WORKLOADS[fn.__name__] = Workload(group, fn, make, min_bytes)
        return fn

    return register


def normal(full: bool, big: Shape, small: Shape, dtype: torch.dtype = F32) -> Tensor:
    return torch.randn(big if full else small, dtype=dtype)


def one(big: Shape, small: Shape, dtype: torch.dtype = F32) -> Make:
    return lambda full: (normal(full, big, small, dtype),)


def mask(big: Shape, small: Shape, density: float) -> Make:
    return lambda full: (torch.rand(big if full else small) < density,)


def pixels(big: Shape, small: Shape) -> Make:
    return lambda full: (torch.randint(0, 256, big if full else small, dtype=torch.uint8),)


# Static result shapes.


@workload("move", one((4096, 1024), (5, 7)))
def tile_2d(x: Tensor) -> Tensor:
    return x.tile(4, 4)


@workload("move", one((4_000_000, 3), (11, 3), F16))
def tile_narrow_rows(x: Tensor) -> Tensor:
    return x.tile(1, 11)


@workload("move", one((8192, 8192), (37, 45)))
def transpose_f32(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", pixels((16384, 16384), (67, 131)))
def transpose_u8(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", one((8191, 8193), (33, 35), F16))
def transpose_odd_f16(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", one((64, 256, 56, 56), (2, 5, 3, 7), F16))
def nchw_to_nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


@workload("move", pixels((512, 224, 224, 3), (2, 5, 7, 3)))
def image_to_planar(x: Tensor) -> Tensor:
    return (x.permute(0, 3, 1, 2).float() / 255).half().contiguous()


@workload("move", one((16, 32, 2048, 64), (2, 3, 5, 8), BF16))
def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


@workload(
    "move",
    lambda f: (
        normal(f, (8, 8, 4096, 128), (2, 3, 5, 8), BF16),
        normal(f, (8, 8, 1, 128), (2, 3, 1, 8), BF16),
    ),
)
def kv_append_repeat(cache: Tensor, new: Tensor) -> Tensors:
    kv = torch.cat((cache, new), 2)
    return kv, kv.unsqueeze(2).expand(-1, -1, 4, -1, -1).flatten(1, 2)


@workload(
    "move",
    lambda f: (
        normal(f, (4, 2048, 32, 128), (2, 5, 3, 8), BF16),
        normal(f, (2048, 64), (5, 4), BF16),
        normal(f, (2048, 64), (5, 4), BF16),
    ),
)
def rope(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = q.transpose(1, 2).chunk(2, -1)
    return torch.cat((a * cos - b * sin, b * cos + a * sin), -1)


@workload("move", one((32, 1024, 3, 12, 64), (2, 5, 3, 4, 8), F16))
def qkv_split(x: Tensor) -> Tensors:
    return tuple(t.transpose(1, 2).contiguous() for t in x.unbind(2))


@workload("move", one((256, 56, 56, 96), (2, 14, 21, 4), F16))
def swin_shift_partition(x: Tensor) -> Tensor:
    b, h, w, c = x.shape
    x = x.roll((-3, -3), (1, 2)).reshape(b, h // 7, 7, w // 7, 7, c)
    return x.transpose(2, 3).reshape(-1, 49, c)


@workload("move", one((4, 48, 540, 960), (2, 48, 3, 5)))
def pixel_shuffle_u8(x: Tensor) -> Tensor:
    y = torch.nn.functional.pixel_shuffle(x, 4).clamp(0, 1) * 255
    return y.to(torch.uint8).permute(0, 2, 3, 1).contiguous()


# Data-dependent result shapes.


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


# A reduction along a row, and its use.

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


# Writes to an argument.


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


# Call overhead.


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


# Sorting, grouping and ragged rows.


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
