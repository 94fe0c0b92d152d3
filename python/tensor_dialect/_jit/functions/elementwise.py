"""Element-wise functions that are no ufuncs."""

import operator
from typing import Any

import numpy as np

from ..._ir.arrays.builder import ArrayBuilder
from ..array import Array, along_axis, as_array, as_axis, get_weak_type
from ..tracing import IMPLEMENTATIONS, dispatch, implements
from .ufuncs import fits


@implements(np.clip)
def clip(
    b: ArrayBuilder,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    x = as_array(a)
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    for side, bound in enumerate(bounds):
        is_wide = x.dtype.kind in "iu" and get_weak_type(bound) is int and not fits(bound, x.dtype)
        bounds[side] = None if is_wide and (bound > 0) == side else bound
    result = x.astype(
        np.result_type(
            x, *(y if get_weak_type(y) else as_array(y) for y in bounds if y is not None)
        )
    )
    for limit, bound in zip((np.maximum, np.minimum), bounds, strict=True):
        result = result if bound is None else limit(result, bound)
    return result


@implements(np.round, np.around)
def round_(b: ArrayBuilder, a: Any, decimals: Any = 0) -> Any:
    x, digits = as_array(a), operator.index(decimals)
    if x.dtype.kind in "iu" and digits >= 0:
        return +x
    scale = 10.0 ** abs(digits)
    if digits < 0:
        return (np.rint(x / scale) * scale).astype(x.dtype)
    return np.rint(x * scale) / scale if digits else np.rint(x)


@implements(np.nan_to_num)
def nan_to_num(
    b: ArrayBuilder,
    x: Any,
    copy: bool = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
) -> Any:
    array = as_array(x)
    b.scalars.check_arithmetic(array.tensor.dtype)
    result = array.copy("K") if copy else array
    if array.dtype.kind == "f":
        limits, value = np.finfo(array.dtype), array
        ends = (limits.max if posinf is None else posinf, limits.min if neginf is None else neginf)
        cases = np.isnan(array), array == np.inf, array == -np.inf
        for case, filler in zip(cases, (nan, *ends), strict=True):
            value = np.where(case, as_array(filler, array.dtype), value)  # type: ignore[assignment]
        if array.is_scalar:
            return value[()]
        result[...] = value
    return result if result.ndim else result[()]


@implements(np.isclose)
def isclose(
    b: ArrayBuilder, a: Any, c: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Any:
    x, y = a if get_weak_type(a) else as_array(a), as_array(c)
    y = y.astype(np.result_type(x, c, 1.0) if get_weak_type(c) else np.result_type(y, 1.0))
    result = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return result | (np.isnan(x) & np.isnan(y)) if equal_nan else result


@implements(np.array_equal)
def array_equal(b: ArrayBuilder, a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = as_array(a1), as_array(a2)
    if x.shape != y.shape:
        return False
    return ((x == y) | (x != x) & (y != y) if equal_nan else x == y).all().item()


@implements(np.diff)
def diff(
    b: ArrayBuilder, a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None
) -> Any:
    x, n = as_array(a), operator.index(n)
    if n < 0 or x.ndim == 0:
        raise ValueError("diff needs an order that is not negative, and an array with an axis")
    dim = as_axis(axis, x.ndim)
    before = (slice(None),) * dim
    if n and (prepend is not None or append is not None):
        edge = (*x.shape[:dim], 1, *x.shape[dim + 1 :])
        parts = [as_array(y) for y in (prepend, x, append) if y is not None]
        x = np.concatenate([y if y.ndim else np.broadcast_to(y, edge) for y in parts], dim)  # type: ignore[assignment]
    subtract = np.not_equal if x.dtype == bool else np.subtract
    for _ in range(n):
        x = subtract(x[(*before, slice(1, None))], x[(*before, slice(-1))])
    return x


@implements(np.ediff1d)
def ediff1d(b: ArrayBuilder, ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = as_array(ary).reshape(-1)
    parts = [y for y in (to_begin, x[1:] - x[:-1], to_end) if y is not None]
    return np.concatenate([as_array(y) for y in parts], axis=None, dtype=x.dtype)


@implements(np.interp)
def interp(b: ArrayBuilder, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    points, knots, values = (as_array(y, np.float64) for y in (x, xp, fp))
    if knots.ndim != 1:
        raise ValueError("the sample points must be a list")
    values = Array.new(b.require_shape(values.tensor, knots.tensor.shape, "an fp"))
    b.require_at_most(1, knots.tensor.shape[0], "a sample point")
    high = np.minimum(np.searchsorted(knots, points, "right"), knots.shape[0] - 1)
    low = np.maximum(high - 1, 0)
    slope = (values[high] - values[low]) / (knots[high] - knots[low])
    result = np.where(
        points == knots[low], values[low], slope * (points - knots[low]) + values[low]
    )
    result = np.where(points >= knots[-1], values[-1], result)
    result = np.where(points < knots[0], values[0] if left is None else left, result)
    return (result if right is None else np.where(points > knots[-1], right, result))[()]


IMPLEMENTATIONS[np.allclose] = lambda b, *args, **kwargs: isclose(b, *args, **kwargs).all().item()
IMPLEMENTATIONS[np.fix] = lambda b, x: np.trunc(as_array(x))
IMPLEMENTATIONS[np.isposinf] = lambda b, x: as_array(x) == np.inf
IMPLEMENTATIONS[np.isneginf] = lambda b, x: as_array(x) == -np.inf


@implements(np.packbits)
def packbits(b: ArrayBuilder, a: Any, axis: Any = None, bitorder: str = "big") -> Any:
    x, dim = along_axis(a, axis)
    if x.element.is_float:
        raise TypeError("Expected an input array of integer or boolean data type")
    rows = np.moveaxis(Array.new(x) != 0, dim, -1)
    count = (rows.shape[-1] + 7) // 8
    padded = np.pad(rows, [(0, 0)] * (x.rank - 1) + [(0, 8 * count - rows.shape[-1])])
    bits = padded.reshape(*rows.shape[:-1], count, 8) << list_shifts(bitorder)
    return np.moveaxis(bits.sum(-1, dtype=np.uint8), -1, dim).copy()


@implements(np.unpackbits)
def unpackbits(b: ArrayBuilder, a: Any, axis: Any = None, *, bitorder: str = "big") -> Any:
    x, dim = along_axis(a, axis)
    if x.dtype.name != "uint8":
        raise TypeError("Expected an input array of unsigned byte data type")
    rows = Array.new(b.move_dim(x, dim, x.rank - 1))
    bits = rows[..., None] >> list_shifts(bitorder) & 1
    return np.moveaxis(bits.reshape(*rows.shape[:-1], 8 * rows.shape[-1]), -1, dim).copy()


def list_shifts(bitorder: str) -> Any:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return dispatch(np.arange, *((7, -1, -1) if bitorder == "big" else (8,)), dtype=np.uint8)
