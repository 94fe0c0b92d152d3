"""Sorts, partitions and quantiles. Every sort is stable."""

import math
from typing import Any

import numpy as np

from ..._ir import Unsupported
from ..._ir.arrays import sorting
from ..._ir.arrays.builder import ArrayBuilder
from .. import ranks
from ..array import Array, along_axis, as_array, as_axes, as_sizes, get_weak_type, require
from ..tracing import IMPLEMENTATIONS, implements


def define_sort(number: int, sort: Any, partition: Any) -> None:
    @implements(sort)
    def arrange(
        b: ArrayBuilder, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
    ) -> Array:
        result = ranks.sort(b, *along_axis(a, axis), gives_order=bool(number))
        return Array.like(result, [a] if number == 0 and axis is not None else [])

    @implements(partition)
    def split(b: ArrayBuilder, a: Any, kth: Any, axis: Any = -1, kind: Any = None) -> Array:
        x, dim = along_axis(a, axis)
        for rank in as_sizes(kth) if not b.sizes.is_equal(math.prod(x.shape), 0) else ():
            for low, high in ((-x.shape[dim], rank), (rank, x.shape[dim] - 1)):
                b.require_at_most(low, high, "a kth within the axis")
        return arrange(b, a, axis)


define_sort(0, np.sort, np.partition)
define_sort(1, np.argsort, np.argpartition)


@implements(np.lexsort)
def lexsort(b: ArrayBuilder, keys: Any, axis: Any = -1) -> Any:
    first, *others = map(as_array, keys)
    order = np.argsort(first, axis)
    for key in others:
        key = Array.new(b.require_shape(key.tensor, first.tensor.shape, "keys"))
        places = np.argsort(np.take_along_axis(key, order, axis), axis)
        order = np.take_along_axis(order, places, axis)
    return order


def gather_rows(b: ArrayBuilder, x: Array, axis: Any) -> tuple[Array, tuple[Any, ...]]:
    """With the axes as one last dimension; and the shape that keeps them as ones."""
    dims = as_axes(axis, x.ndim)
    others = [dim for dim in range(x.ndim) if dim not in dims]
    shape = [*(x.shape[dim] for dim in others), math.prod(x.shape[dim] for dim in dims)]
    kept = tuple(1 if dim in dims else size for dim, size in enumerate(x.shape))
    return Array.new(b.reshape(b.permute(x.tensor, [*others, *dims]), as_sizes(shape))), kept


def keep_nans(rows: Array, result: Any) -> Any:
    return np.where(np.isnan(rows).any(-1), np.nan, result) if rows.dtype.kind == "f" else result


@implements(np.median)
def median(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    rows, kept = gather_rows(b, as_array(a), axis)
    length, sizes = rows.tensor.shape[-1], b.sizes
    skip = sizes.floor_divide(sizes.maximum(length - 1, 0), 2)
    middle = sorting.sort(b, rows.tensor, rows.ndim - 1, skip=skip, take=length - 2 * skip)[0]
    result = keep_nans(rows, Array.new(middle).mean(-1))
    return (result.reshape(kept) if keepdims else result)[()]


@implements(np.nanmedian)
def nanmedian(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    rows, kept = gather_rows(b, as_array(a), axis)
    if b.sizes.is_equal(rows.tensor.shape[-1], 0):
        return median(b, a, axis, keepdims=keepdims)
    count = (rows == rows).sum(-1, keepdims=True)
    places = np.concatenate([(count - 1) // 2, count // 2], -1)
    result = np.take_along_axis(np.sort(rows), places, -1).mean(-1)
    return (result.reshape(kept) if keepdims else result)[()]


@implements(np.quantile)
def quantile(
    b: ArrayBuilder,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: Any = False,
) -> Any:
    rows, kept = gather_rows(b, as_array(a), axis)
    roundings: dict[str, Any] = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
    if method not in ("linear", *roundings) or rows.dtype == bool:
        raise Unsupported(f"td.jit does not have the method {method!r} for {rows.dtype}")

    shares = as_array(q, np.float64)
    shares = require(shares, (shares >= 0) & (shares <= 1), "quantiles from 0 to 1")
    last, ordered = rows.shape[-1] - 1, np.moveaxis(np.sort(rows), -1, 0)
    places = shares * last
    if method in roundings:
        result = np.take(ordered, roundings[method](places).astype(np.intp), 0)
    else:
        below = np.floor(places).astype(np.intp)
        low, high = (np.take(ordered, x, 0) for x in (below, np.minimum(below + 1, last)))
        dtype = np.result_type(rows.dtype, 1.0 if get_weak_type(q) else as_array(q).dtype, 1.0)
        weight = (places - below).astype(dtype).reshape((*shares.shape, *[1] * (rows.ndim - 1)))
        gap = high - low
        result = np.where(weight >= 0.5, high - gap * (1 - weight), low + gap * weight)
    result = keep_nans(rows, result)
    return (result.reshape((*shares.shape, *kept)) if keepdims else result)[()]


IMPLEMENTATIONS[np.percentile] = lambda b, a, q, *args, **kwargs: quantile(
    b, a, (q if get_weak_type(q) else as_array(q)) / 100, *args, **kwargs
)
