"""Joins, tiles, rolls and pads."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._ir import Size, Unsupported, replace_dim
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder
from ..array import (
    Array,
    along_axis,
    as_array,
    as_axis,
    as_sizes,
    as_tensor,
    get_weak_type,
    is_sequence,
    promote,
)
from ..tracing import IMPLEMENTATIONS, Traced, dispatch, implements
from .selection import cycle
from .views import at_least, at_least_3d, expand_dims, keep_fortran

COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")
STATISTICS: dict[str, Any] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}


@implements(np.concatenate)
def concatenate(
    b: ArrayBuilder, arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    arrays = list(arrays)
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    if dtype is None:
        parts = promote(*(arrays if axis is None else map(as_array, arrays)))
    else:
        parts = [as_array(x).astype(dtype, casting=casting).tensor for x in arrays]
    if axis is None:
        return Array.new(moves.concatenate(b, [moves.flatten(b, x) for x in parts], 0))
    if not all(x.rank for x in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    joined = moves.concatenate(b, parts, as_axis(axis, parts[0].rank))
    return Array.like(joined, arrays)


@implements(np.stack)
def stack(b: ArrayBuilder, arrays: Any, axis: Any = 0, **options: Any) -> Array:
    return concatenate(
        b, [expand_dims(b, x, operator.index(axis)) for x in arrays], axis, **options
    )


@implements(np.hstack)
def hstack(b: ArrayBuilder, tup: Any, **options: Any) -> Array:
    parts = [at_least(b, x, 1) for x in tup]
    return concatenate(b, parts, int(bool(parts) and parts[0].ndim > 1), **options)


@implements(np.vstack)
def vstack(b: ArrayBuilder, tup: Any, **options: Any) -> Array:
    return concatenate(b, [at_least(b, x, 2) for x in tup], 0, **options)


@implements(np.dstack)
def dstack(b: ArrayBuilder, tup: Any) -> Array:
    return concatenate(b, [at_least_3d(b, x) for x in tup], 2)


@implements(np.column_stack)
def column_stack(b: ArrayBuilder, tup: Any) -> Array:
    parts = [x if x.ndim > 1 else at_least(b, x, 2).T for x in map(as_array, tup)]
    return concatenate(b, parts, 1)


@implements(np.append)
def append(b: ArrayBuilder, arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate(b, [as_array(arr), as_array(values)], axis)


@implements(np.block)
def block(b: ArrayBuilder, arrays: Any) -> Array:
    def find_depth(x: Any) -> int:
        return 1 + max(map(find_depth, x), default=0) if isinstance(x, list) else 0

    def find_rank(x: Any) -> int:
        return max(map(find_rank, x), default=0) if isinstance(x, list) else as_array(x).ndim

    def join(x: Any, depth: int) -> Array:
        if isinstance(x, tuple) or isinstance(x, list) != (depth > 0):
            raise ValueError("the blocks must be in lists that are nested equally deep")
        return (
            concatenate(b, [join(y, depth - 1) for y in x], -depth)
            if depth
            else at_least(b, x, rank)
        )

    rank = max(find_depth(arrays), find_rank(arrays))
    return Array.new(join(arrays, find_depth(arrays)).tensor)


@implements(type(np.r_).__getitem__)
def join_key(b: ArrayBuilder, indexer: Any, key: Any) -> Array:
    """`np.r_` and `np.c_`."""
    items = [
        dispatch(np.arange, x.start or 0, x.stop, 1 if x.step is None else x.step)
        if isinstance(x, slice)
        else x
        for x in (key if isinstance(key, tuple) else [key])
    ]
    if any(isinstance(x, str) for x in items):
        raise Unsupported("it has a directive")
    parts = [at_least(b, Array.new(x), 1) for x in promote(*items)]
    if indexer is np.r_:
        return concatenate(b, parts)
    return concatenate(b, [x if x.ndim > 1 else x[:, None] for x in parts], -1)


@implements(np.tile)
def tile(b: ArrayBuilder, A: Any, reps: Any) -> Array:
    repeats = as_sizes(reps)
    for count in repeats:
        b.require_at_most(0, count, "repeats that are not negative")
    return Array.new(b.tile(as_tensor(A), repeats))


@implements(np.resize)
def resize(b: ArrayBuilder, a: Any, new_shape: Any) -> Array:
    x, shape = as_array(a), as_sizes(new_shape)
    if b.sizes.is_equal(math.prod(x.tensor.shape), 0):
        return dispatch(np.zeros, shape, x.dtype)  # type: ignore[no-any-return]
    return Array.new(b.reshape(cycle(b, x, x.dtype, b.iota(math.prod(shape))), shape))


@implements(np.roll)
def roll(b: ArrayBuilder, a: Any, shift: Any, axis: Any = None) -> Array:
    array = as_array(a)
    x = along_axis(array, None)[0] if axis is None else array.tensor
    dims = [as_axis(dim, x.rank) for dim in (axis if is_sequence(axis) else [axis or 0])]
    shifts = as_sizes(int(shift) if get_weak_type(shift) is float else shift)
    (count,) = np.broadcast_shapes(len(dims), len(shifts))
    totals: dict[int, Size] = {}
    for number in range(count):
        dim = dims[number % len(dims)]
        totals[dim] = totals.get(dim, 0) + shifts[number % len(shifts)]
    for dim, total in totals.items():
        x = moves.roll(b, x, dim, total)
    return Array.new(b.reshape(x, array.tensor.shape)) if axis is None else Array.like(x, [array])


def read_pairs(given: Any, rank: int) -> list[Sequence[Any]]:
    """A value for each side of each dimension."""
    rows = [list(x) if is_sequence(x) else x for x in given] if is_sequence(given) else [given]
    rows = rows if rows and isinstance(rows[0], list) else [rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError(f"the widths or values of a pad do not broadcast to the shape ({rank}, 2)")
    return [(row[0], row[-1]) for row in rows * (rank if len(rows) == 1 else 1)]


@implements(np.pad)
def pad(
    b: ArrayBuilder,
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Any = 0,
    reflect_type: str = "even",
) -> Array:
    source = as_array(array)
    x = source.tensor
    if isinstance(pad_width, dict):
        named = {as_axis(dim, x.rank): read_pairs(own, 1)[0] for dim, own in pad_width.items()}
        pad_width = [named.get(dim, (0, 0)) for dim in range(x.rank)]
    widths = [as_sizes(pair) for pair in read_pairs(pad_width, x.rank)]
    for width in (side for pair in widths for side in pair):
        b.require_at_most(0, width, "widths that are not negative")
    if mode not in ("constant", "empty", *COPYING_MODES, *STATISTICS) or reflect_type != "even":
        raise Unsupported(f"td.jit does not have the mode {mode!r} with these arguments")
    if (
        mode in ("constant", "empty")
        and type(constant_values) in (bool, int, float)
        and x.element.has_arithmetic
    ):
        value = np.array(constant_values).astype(source.dtype).item()
        lows, highs = ([pair[side] for pair in widths] for side in (0, 1))
        return keep_fortran(b, b.pad(x, lows, highs, value) if x.rank else x, source)
    fillers = read_pairs(constant_values, x.rank)
    for dim, (low, high) in enumerate(widths):
        if mode in COPYING_MODES:
            x = moves.pad_by_copies(b, x, dim, low, high, mode)
        elif mode in STATISTICS:
            b.require_at_most(1, x.shape[dim], f"an element along axis {dim} to pad with")
            value = STATISTICS[mode](Array.new(x), dim, keepdims=True)
            value = (
                np.rint(value) if source.dtype.kind in "iu" and value.dtype.kind == "f" else value
            )
            x = moves.add_margins(b, x, dim, (low, high), [b.cast(value.tensor, x.dtype)] * 2)
        else:
            given = (
                y if isinstance(y, Traced) else np.array(y).astype(source.dtype)
                for y in fillers[dim]
            )
            values = [b.cast(as_tensor(value), x.dtype) for value in given]
            x = moves.add_margins(b, x, dim, (low, high), values)
    return keep_fortran(b, x, source)


@implements(np.meshgrid)
def meshgrid(
    b: ArrayBuilder, *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    dims = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids: Any = [
        x.reshape(replace_dim((1,) * len(xi), dim, x.size))
        for x, dim in zip(map(as_array, xi), dims, strict=True)
    ]
    grids = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(x.copy() if copy else x for x in grids)


IMPLEMENTATIONS[np.outer] = lambda b, a, c: (
    as_array(a).reshape(-1)[:, None] * as_array(c).reshape(-1)
)
