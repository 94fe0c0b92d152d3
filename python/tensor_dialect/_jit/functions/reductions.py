"""Reductions and running totals."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..._ir import Tensor, Unsupported
from ..._ir.arrays import moves, reductions, sorting
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._programs import get_element
from ..array import Array, along_axis, as_array, as_axes, as_tensor, get_weak_type, require
from ..layouts import make_dense
from ..numbers import Symbolic, from_size
from ..tracing import IMPLEMENTATIONS, dispatch, implements
from .ufuncs import choose, convert

COMBINERS = {
    np.add: "sum",
    np.multiply: "product",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_and: "and",
    np.logical_or: "or",
    np.logical_xor: "xor",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}


def read_operand(b: ArrayBuilder, ufunc: np.ufunc, x: Array, dtype: Any) -> tuple[Tensor, str]:
    """The elements in the dtype of their total, and the combiner."""
    if ufunc not in COMBINERS:
        raise Unsupported("td.jit does not have this function")
    total = ufunc.reduce(np.zeros(1, x.dtype), dtype=dtype).dtype
    return b.cast(x.tensor, get_element(total)), COMBINERS[ufunc]


def read_axes(axis: Any, rank: int) -> tuple[int, ...]:
    return as_axes(None if rank == 0 and axis in (0, -1) else axis, rank)


def finish(b: ArrayBuilder, totals: Tensor, dims: Any, keepdims: Any, *source: Any) -> Array:
    kept = Array.like(totals, source)
    if keepdims:
        return kept
    result = moves.drop(b, totals, dims)
    layout = kept.layout.rearrange([dim for dim in range(totals.rank) if dim not in dims])
    return (
        Array(result, make_dense(result.shape, layout.order, layout.is_nominal))
        if result.rank
        else Array.computed(result)
    )


@implements((np.ufunc, "reduce"))
def reduce(
    b: ArrayBuilder,
    ufunc: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    if ufunc in (np.fmax, np.fmin) and dtype is initial is None and where is True:
        plain = np.maximum if ufunc is np.fmax else np.minimum
        return nan_extreme(b, a, axis, keepdims=keepdims, ufunc=plain)  # type: ignore[no-any-return]
    x, combiner = read_operand(b, ufunc, as_array(a), dtype)
    dims = read_axes(axis, x.rank)
    if ufunc.identity is None and initial is None:
        if where is not True:
            raise ValueError(f"{ufunc.__name__} has no identity, so a where mask needs 'initial'")
        for dim in dims:
            b.require_at_most(
                1, x.shape[dim], f"an element to reduce, since {ufunc.__name__} has no identity"
            )
    if where is not True:
        identity = b.full([], reductions.find_identity(combiner, x.dtype), x.dtype)
        x = choose(b, b.broadcast_to(as_tensor(where), x.shape), x, identity)
    totals = reductions.reduce(b, x, dims, combiner)
    if initial is not None:
        start = convert(initial, np.dtype(x.dtype.name))
        totals = b.map(reductions.COMBINERS[combiner], totals, start)
    return finish(b, b.cast(totals, x.dtype), dims, keepdims, a)


def define_reduction(ufunc: np.ufunc, *functions: Any) -> None:
    @implements(*functions)
    def total(
        b: ArrayBuilder,
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        result = reduce(b, ufunc, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)
        is_shape = isinstance(a, tuple | list) and all(get_weak_type(x) is int for x in a)
        if is_shape and ufunc is np.multiply and axis is dtype is initial is None and where is True:
            product = math.prod(a)
            result.symbolic = product if isinstance(product, Symbolic) and not keepdims else None
        return result


define_reduction(np.add, np.sum)
define_reduction(np.multiply, np.prod)
define_reduction(np.maximum, np.max, np.amax)
define_reduction(np.minimum, np.min, np.amin)
define_reduction(np.logical_and, np.all)
define_reduction(np.logical_or, np.any)


@implements(np.count_nonzero)
def count_nonzero(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return reduce(b, np.add, as_array(a, bool), axis, keepdims=keepdims)


@implements(np.ptp)
def ptp(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = as_array(a)
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


def find_mean_dtype(x: Array, dtype: Any) -> np.dtype[Any]:
    return np.dtype(dtype if dtype is not None else float if x.dtype.kind in "biu" else x.dtype)


def count(b: ArrayBuilder, x: Array, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is True:
        return from_size(reductions.count(x.tensor, read_axes(axis, x.ndim)))
    return count_nonzero(b, np.broadcast_to(as_array(where), x.shape), axis, keepdims=keepdims)


def divide(total: Array, divisor: Any) -> Any:
    return total / (
        divisor.astype(total.dtype)
        if isinstance(divisor, Array) and total.dtype.kind == "f"
        else divisor
    )


@implements(np.mean)
def mean(
    b: ArrayBuilder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    where: Any = True,
) -> Any:
    x = as_array(a)
    own = find_mean_dtype(x, dtype)
    total = reduce(b, np.add, x, axis, widen(get_element(own)).name, keepdims=keepdims, where=where)
    return divide(total, count(b, x, axis, keepdims, where)).astype(own)


@implements(np.var)
def var(
    b: ArrayBuilder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    correction: Any = None,
) -> Any:
    x = as_array(a)
    own = find_mean_dtype(x, dtype)
    wide = np.dtype(widen(get_element(own)).name)
    distances = x.astype(wide) - mean(b, x, axis, wide, keepdims=True, where=where)
    total = reduce(b, np.add, distances * distances, axis, keepdims=keepdims, where=where)
    freedom = count(b, x, axis, keepdims, where) - (ddof if correction is None else correction)
    return divide(total, np.maximum(as_array(freedom), 0)).astype(own)


@implements(np.average)
def average(
    b: ArrayBuilder, a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False
) -> Any:
    x = as_array(a)
    if weights is None:
        return mean(b, x, axis, keepdims=keepdims)
    w, dims = as_array(weights), as_axes(axis, x.ndim)
    if w.ndim != x.ndim and (axis is None or len(dims) != 1 or w.ndim != 1):
        raise Unsupported("its weights have neither the array's shape nor that of one axis")
    w = w if w.ndim == x.ndim else Array.new(moves.along(b, w.tensor, dims[0], x.ndim))
    w = w.astype(np.result_type(find_mean_dtype(x, None), w.dtype))
    total = np.broadcast_to(w, x.shape).sum(axis, keepdims=keepdims)

    total = require(total, total != 0, "weights whose sum is not zero")
    return (x * w).sum(axis, keepdims=keepdims) / total


def find_place(
    b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False, is_largest: bool
) -> Array:
    x, dim = along_axis(a, axis)
    places = reductions.find_place(b, x, dim, is_largest)
    if keepdims and axis is None:
        return Array.computed(b.reshape(places, [1] * as_array(a).ndim))
    return finish(b, places, [dim], keepdims)


@implements((np.ufunc, "accumulate"))
def accumulate(b: ArrayBuilder, ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None) -> Array:
    x, combiner = read_operand(b, ufunc, as_array(a), dtype)
    (x, dim), source = along_axis(Array.new(x), axis), [] if axis is None else [a]
    if x.dtype.name == "bool":
        combiner = {"or": "sum", "max": "sum", "and": "product", "min": "product"}.get(
            combiner, combiner
        )
    if combiner in ("sum", "product"):
        return Array.like(reductions.scan(b, x, dim, combiner), source)
    return Array.like(reductions.scan_by_levels(b, x, dim, combiner), source)


def cumulate(
    b: ArrayBuilder,
    x: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    include_initial: bool = False,
    ufunc: np.ufunc,
) -> Any:
    totals = accumulate(b, ufunc, x, axis, dtype)
    if not include_initial:
        return totals
    return dispatch(np.pad, totals, {axis or 0: (1, 0)}, constant_values=ufunc.identity)


@implements((np.ufunc, "reduceat"))
def reduceat(
    b: ArrayBuilder, ufunc: np.ufunc, a: Any, indices: Any, axis: Any = 0, dtype: Any = None
) -> Array:
    x, combiner = read_operand(b, ufunc, as_array(a), dtype)
    (x, dim), starts = along_axis(Array.new(x), axis), as_tensor(indices, np.int64)
    if (
        x.dtype.name == "bool"
        or combiner not in ("sum", "product", "max", "min")
        or starts.rank != 1
    ):
        raise Unsupported("it takes bools or bits, or its indices are not a list")
    rows = b.move_dim(x, dim, 0)
    is_extreme = combiner in ("max", "min")
    keys = sorting.to_ordered(b, rows) if is_extreme else rows
    offsets = b.pad(starts, [0], [1], rows.shape[0])
    totals = sorting.from_ordered(b, b.segment_reduce(keys, offsets, combiner), x.dtype)
    # An empty segment gives the element at its start.
    ends = b.narrow_unchecked(offsets, 0, 1, starts.shape[0])
    is_full = moves.along(b, b.map(lambda start, end: start < end, starts, ends), 0, x.rank)
    result = choose(b, is_full, totals, b.gather(rows, {0: starts}, wraps=False))
    return Array.new(b.move_dim(result, 0, dim))


def replace_nans(a: Any, value: float) -> Any:
    x = as_array(a)
    return np.where(x == x, x, value) if x.dtype.kind == "f" else x


def nan_extreme(
    b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False, ufunc: np.ufunc
) -> Any:
    x = as_array(a)
    result = reduce(
        b,
        ufunc,
        replace_nans(x, -np.inf if ufunc is np.maximum else np.inf),
        axis,
        keepdims=keepdims,
    )
    if x.dtype.kind != "f":
        return result
    return np.where((x == x).any(axis, keepdims=keepdims), result, np.nan)[()]


def nan_place(
    b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False, is_largest: bool
) -> Array:
    x = as_array(a)
    numbers = replace_nans(x, -np.inf if is_largest else np.inf)
    places = find_place(b, numbers, axis, keepdims=keepdims, is_largest=is_largest)
    return require(places, (x == x).any(axis, keepdims=keepdims), "a slice that is not all NaN")


def skip_nans(function: Any) -> Any:
    return lambda b, a, *args, **kwargs: function(
        b, a, *args, where=as_array(a) == as_array(a), **kwargs
    )


def fill_nans(function: Any, value: int) -> Any:
    return lambda b, a, *args, **kwargs: dispatch(function, replace_nans(a, value), *args, **kwargs)


@implements(np.linalg.norm)
def norm(b: ArrayBuilder, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    array = as_array(x)
    if ord is not None and ord != "fro" and len(as_axes(axis, array.ndim)) != 1:
        raise Unsupported("it takes the norm of a matrix")
    sizes = abs(array.astype(find_mean_dtype(array, None)))
    if ord is None or ord == "fro" or ord == 2:
        return np.sqrt((sizes * sizes).sum(axis, keepdims=keepdims))
    if abs(ord) == np.inf:
        return (sizes.max if ord > 0 else sizes.min)(axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).astype(sizes.dtype).sum(axis, keepdims=keepdims)
    return (sizes**ord).sum(axis, keepdims=keepdims) ** (1 / ord)


def std(b: ArrayBuilder, *args: Any, **kwargs: Any) -> Any:
    return np.sqrt(var(b, *args, **kwargs))


IMPLEMENTATIONS.update(
    {
        np.std: std,
        np.argmax: partial(find_place, is_largest=True),
        np.argmin: partial(find_place, is_largest=False),
        np.cumsum: partial(cumulate, ufunc=np.add),
        np.cumprod: partial(cumulate, ufunc=np.multiply),
        np.trace: lambda b, a, offset=0, axis1=0, axis2=1, dtype=None: reduce(
            b, np.add, as_array(a).diagonal(offset, axis1, axis2), -1, dtype
        ),
        np.nansum: fill_nans(np.sum, 0),
        np.nanprod: fill_nans(np.prod, 1),
        np.nancumsum: fill_nans(np.cumsum, 0),
        np.nancumprod: fill_nans(np.cumprod, 1),
        np.nanmax: partial(nan_extreme, ufunc=np.maximum),
        np.nanmin: partial(nan_extreme, ufunc=np.minimum),
        np.nanargmax: partial(nan_place, is_largest=True),
        np.nanargmin: partial(nan_place, is_largest=False),
        np.nanmean: skip_nans(mean),
        np.nanvar: skip_nans(var),
        np.nanstd: skip_nans(std),
    }
)
if hasattr(np, "cumulative_sum"):
    IMPLEMENTATIONS[np.cumulative_sum] = IMPLEMENTATIONS[np.cumsum]
    IMPLEMENTATIONS[np.cumulative_prod] = IMPLEMENTATIONS[np.cumprod]
