"""The move, select and route workloads as NumPy functions, for NumPy, `td.jit` and `jax.jit`.

JAX runs the same code with its own `np`, where the shapes allow it. It has versions of its own for
what NumPy does by assignment.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

Function = Callable[..., Any]
NUMPY: dict[str, Function] = {}
# The names of those whose shapes depend on the data, which `jax.jit` refuses.
DEPEND_ON_DATA: set[str] = set()


def static(function: Function) -> Function:
    NUMPY[function.__name__] = function
    return function


def dynamic(function: Function) -> Function:
    DEPEND_ON_DATA.add(function.__name__)
    return static(function)


NUMPY |= {
    "tile_2d": lambda x: np.tile(x, (4, 4)),
    "tile_narrow_rows": lambda x: np.tile(x, (1, 11)),
    **dict.fromkeys(("transpose_f32", "transpose_u8", "transpose_odd_f16"), lambda x: x.T.copy()),
    "nchw_to_nhwc": lambda x: x.transpose(0, 2, 3, 1).copy(),
    "merge_heads": lambda x: x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1),
    "qkv_split": lambda x: tuple(x[:, :, n].swapaxes(1, 2).copy() for n in range(3)),
    **dict.fromkeys(("nonzero_sparse", "nonzero_dense", "nonzero_4d"), lambda x: np.argwhere(x)),
    "nonzero_threshold_2d": lambda x: np.argwhere(x > 1.2816),
    "select_positive": lambda x: x[x > 0],
}
DEPEND_ON_DATA |= {name for name in NUMPY if name.startswith(("nonzero", "select"))}


@static
def image_to_planar(x: Any) -> Any:
    return (x.transpose(0, 3, 1, 2).copy().astype(np.float32) / 255).astype(np.float16)


@static
def kv_append_repeat(cache: Any, new: Any) -> Any:
    kv = np.concatenate((cache, new), 2)
    return kv, np.repeat(kv, 4, 1)


@static
def rope(q: Any, cos: Any, sin: Any) -> Any:
    a, b = np.split(q.swapaxes(1, 2), 2, -1)
    return np.concatenate((a * cos - b * sin, b * cos + a * sin), -1)


@static
def swin_shift_partition(x: Any) -> Any:
    b, h, w, c = x.shape
    x = np.roll(x, (-3, -3), (1, 2)).reshape(b, h // 7, 7, w // 7, 7, c)
    return x.swapaxes(2, 3).reshape(-1, 49, c)


@static
def pixel_shuffle_u8(x: Any) -> Any:
    batch, _, rows, columns = x.shape
    pixels = (x.clip(0, 1) * 255).astype(np.uint8).reshape(batch, 3, 4, 4, rows, columns)
    return pixels.transpose(0, 4, 2, 5, 3, 1).reshape(batch, 4 * rows, 4 * columns, 3)


@dynamic
def score_threshold_decode(logits: Any, deltas: Any, anchors: Any) -> Any:
    p = 1 / (1 + np.exp(-logits))
    hit = np.argwhere(p > 0.05)
    row, label = hit[:, 0], hit[:, 1]
    d, a = deltas[row], anchors[row]
    centre = a[:, :2] + d[:, :2] * a[:, 2:]
    half = np.exp(np.minimum(d[:, 2:], 4.0)) * a[:, 2:] / 2
    return hit, p[row, label], np.concatenate((centre - half, centre + half), 1)


@dynamic
def bert_unpad(x: Any, valid: Any) -> Any:
    kept = np.flatnonzero(valid)
    return x.reshape(-1, x.shape[2])[kept], kept, valid.sum(1).cumsum().astype(np.int32)


@dynamic
def moe_dispatch(x: Any, experts: Any, weights: Any) -> Any:
    out = []
    for e in range(8):
        token, slot = np.where(experts == e)
        out += [x[token], token, weights[token, slot]]
    return tuple(out)


@dynamic
def image_token_merge(text: Any, ids: Any, image: Any) -> Any:
    merged = text.copy()
    merged[ids == 32000] = image
    return merged


@dynamic
def point_range_filter(points: Any, lo: Any, hi: Any) -> Any:
    xyz = points[:, :3]
    kept = points[((xyz >= lo) & (xyz < hi)).all(1)]
    return kept, np.floor((kept[:, :3] - lo) * 5).astype(np.int32)


@static
def moe_permute(tokens: Any, experts: Any) -> Any:
    wanted = experts.reshape(-1)
    order = np.argsort(wanted, stable=True)
    return tokens[order // experts.shape[1]], order, count_bins(wanted, 64)


@static
def moe_unpermute(outputs: Any, order: Any, gates: Any) -> Any:
    by_token = outputs[invert(order)].reshape(*gates.shape, -1)
    return (by_token * gates[:, :, None]).sum(1).astype(outputs.dtype)


@static
def moe_router(logits: Any) -> Any:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    gates, experts = find_largest(powers / powers.sum(1, keepdims=True), 8)
    return gates / gates.sum(1, keepdims=True), experts


@static
def top_k_logits(logits: Any) -> Any:
    return np.where(logits < find_kth_largest(logits, 50), -np.inf, logits)


@dynamic
def page_indices(table: Any, used: Any) -> Any:
    return table[np.arange(table.shape[1]) < used[:, None]]


@static
def jagged_to_padded(rows: Any, lengths: Any) -> Any:
    steps, starts = np.arange(200), lengths.cumsum() - lengths
    places = np.minimum(starts[:, None] + steps, len(rows) - 1)
    return np.where((steps < lengths[:, None])[:, :, None], rows[places], 0)


@dynamic
def unique_ids(ids: Any) -> Any:
    return np.unique(ids, return_inverse=True, return_counts=True)


@static
def bucket_counts(ids: Any, borders: Any) -> Any:
    shards = np.searchsorted(borders, ids)
    return shards, count_bins(shards, len(borders) + 1)


@static
def edge_softmax(scores: Any, nodes: Any) -> Any:
    powers = np.exp(scores - combine_rows(np.maximum, -np.inf, nodes, scores)[nodes])
    return powers / combine_rows(np.add, 0, nodes, powers)[nodes]


@static
def embedding_bags(table: Any, ids: Any, starts: Any) -> Any:
    return sum_segments(table[ids], starts)


def count_bins(x: Any, length: int) -> Any:
    return np.bincount(x, minlength=length)


def invert(order: Any) -> Any:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def find_largest(x: Any, k: int) -> Any:
    best = np.argpartition(-x, k - 1, 1)[:, :k]
    places = np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, 1), 1), 1)
    return np.take_along_axis(x, places, 1), places


def find_kth_largest(x: Any, k: int) -> Any:
    return np.partition(x, -k, 1)[:, -k, None]


def combine_rows(ufunc: Any, start: float, nodes: Any, rows: Any) -> Any:
    totals = np.full((100_000, rows.shape[1]), start, rows.dtype)
    ufunc.at(totals, nodes, rows)
    return totals


def sum_segments(rows: Any, starts: Any) -> Any:
    """`reduceat` gives a row for an empty segment, and takes no start at the very end."""
    sums = np.add.reduceat(np.pad(rows, ((0, 1), (0, 0))), starts)
    return np.where((np.diff(starts, append=len(rows)) > 0)[:, None], sums, 0)


def for_jax(name: str) -> Function:
    import jax
    import jax.numpy as jnp

    def combine_rows(ufunc: Any, start: float, nodes: Any, rows: Any) -> Any:
        at = jnp.full((100_000, rows.shape[1]), start, rows.dtype).at[nodes]
        return at.max(rows) if ufunc is jnp.maximum else at.add(rows)

    def sum_segments(rows: Any, starts: Any) -> Any:
        lengths = jnp.diff(starts, append=len(rows))
        bags = jnp.repeat(jnp.arange(len(starts)), lengths, total_repeat_length=len(rows))
        return jax.ops.segment_sum(rows, bags, len(starts), indices_are_sorted=True)

    names = {
        "np": jnp,
        "count_bins": lambda x, length: jnp.bincount(x, length=length),
        "invert": lambda order: jnp.empty_like(order).at[order].set(jnp.arange(len(order))),
        "find_largest": jax.lax.top_k,
        "find_kth_largest": lambda x, k: jax.lax.top_k(x, k)[0].min(1, keepdims=True),
        "combine_rows": combine_rows,
        "sum_segments": sum_segments,
    }
    return jax.jit(FunctionType(NUMPY[name].__code__, names))  # type: ignore[no-any-return]
