"""New arrays, whose sizes may be symbolic."""

import math
from typing import Any

import numpy as np

from ..._ir import Size, Unsupported
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import I64
from ..._programs import get_element
from ..array import Array, as_array, as_size, as_sizes, get_weak_type
from ..numbers import from_size
from ..tracing import IMPLEMENTATIONS, dispatch, implements
from .ufuncs import convert
from .views import choose_order


def read_shape(b: ArrayBuilder, shape: Any) -> tuple[Size, ...]:
    sizes = as_sizes(shape)
    for size in sizes:
        b.require_at_most(0, size, "dimensions that are not negative")
    return sizes


@implements(np.full)
def full(
    b: ArrayBuilder, shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C"
) -> Array:
    sizes = read_shape(b, shape)
    is_weak = dtype is not None and get_weak_type(fill_value)
    value = convert(fill_value, np.dtype(dtype)) if is_weak else as_array(fill_value, dtype).tensor
    if type(fill_value) in (bool, int) and fill_value in (0, 1) and value.element.has_arithmetic:
        filled = b.full(sizes, fill_value, value.dtype)
    else:
        filled = b.broadcast_to(value, sizes)
    return Array.new(filled, range(len(sizes))[:: -1 if order == "F" else 1])


@implements(np.full_like)
def full_like(
    b: ArrayBuilder,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    x = as_array(a)
    sizes = x.tensor.shape if shape is None else shape
    filled = full(b, sizes, fill_value, x.dtype if dtype is None else dtype).tensor
    return Array.new(filled, choose_order(b, x, order) if filled.rank == x.ndim else None)


def fill_with(value: int, function: Any, like: Any) -> None:
    @implements(function)
    def make(b: ArrayBuilder, shape: Any, dtype: Any = None, order: Any = "C") -> Array:
        return full(b, shape, value, np.dtype(dtype), order)

    IMPLEMENTATIONS[like] = lambda b, a, *args, **kwargs: full_like(b, a, value, *args, **kwargs)


fill_with(0, np.zeros, np.zeros_like)
fill_with(0, np.empty, np.empty_like)
fill_with(1, np.ones, np.ones_like)


@implements(np.arange)
def arange(
    b: ArrayBuilder, start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None
) -> Any:
    if stop is None:
        start, stop = 0, start
    bounds = [0 if start is None else start, stop, 1 if step is None else step]
    common = np.result_type(np.intp, *(as_array(x).dtype for x in bounds))
    element = get_element(common if dtype is None else dtype)
    if common.kind == "i" and np.dtype(element.name).kind != "b":
        first, end, stride = map(as_size, bounds)
        if b.sizes.is_equal(stride, 0):
            raise ZeroDivisionError("division by zero")
        places = moves.list_places(b, moves.span(b, first, end, stride))
        return Array.new(b.cast(places, element))
    first, end, stride = bounds
    if not all(map(get_weak_type, bounds)) or any(isinstance(x, Array) for x in bounds):
        raise Unsupported("its bounds are floats that depend on data")
    length = b.sizes.maximum(as_size(math.ceil((end - first) / stride)), 0)
    # NumPy takes the step from the first two elements, once they are rounded.
    ends = [as_array(x).astype(element.name) for x in (first, first + stride)]
    return ends[0] + Array.new(b.cast(b.iota(length), element)) * (ends[1] - ends[0])


@implements(np.linspace)
def linspace(
    b: ArrayBuilder,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    *,
    dtype: Any = None,
) -> Any:
    common = dispatch(np.result_type, start, stop, 1.0)
    first, last = as_array(start, common), as_array(stop, common)
    (count,) = read_shape(b, num)
    rank, parts = max(first.ndim, last.ndim), from_size(b.sizes.maximum(count - bool(endpoint), 1))
    places = Array.new(moves.along(b, b.iota(count), 0, rank + 1))
    result = places.astype(common) * ((last - first) / parts) + first
    result = np.where(places == parts, last, result)
    return (
        np.floor(result) if dtype is not None and np.dtype(dtype).kind in "iu" else result
    ).astype(common if dtype is None else dtype)


def compare_diagonals(b: ArrayBuilder, relation: str, N: Any, M: Any, k: Any, dtype: Any) -> Array:
    shape, offset = read_shape(b, (N, N if M is None else M)), as_size(k)
    flags = b.map(
        lambda: (b.index(1) - b.index(0)).compare(relation, b.number(offset, I64)), shape=shape
    )
    return Array.new(b.cast(flags, get_element(dtype)))


@implements(np.eye)
def eye(b: ArrayBuilder, N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return compare_diagonals(b, "eq", N, M, k, dtype)


@implements(np.tri)
def tri(b: ArrayBuilder, N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return compare_diagonals(b, "le", N, M, k, dtype)


def keep_triangle(b: ArrayBuilder, m: Any, k: Any, is_upper: bool) -> Array:
    x = as_array(m).tensor
    x = b.expand(x, x.shape * 2) if x.rank == 1 else x
    return Array.new(moves.keep_triangle(b, x, as_size(k), is_upper))


IMPLEMENTATIONS[np.identity] = lambda b, n, dtype=None: eye(b, n, dtype=dtype)
IMPLEMENTATIONS[np.triu] = lambda b, m, k=0: keep_triangle(b, m, k, is_upper=True)
IMPLEMENTATIONS[np.tril] = lambda b, m, k=0: keep_triangle(b, m, k, is_upper=False)
IMPLEMENTATIONS[np.triu_indices] = lambda b, n, k=0, m=None: np.nonzero(~tri(b, n, m, k - 1, bool))
IMPLEMENTATIONS[np.tril_indices] = lambda b, n, k=0, m=None: np.nonzero(tri(b, n, m, k, bool))


@implements(np.diag)
def diag(b: ArrayBuilder, v: Any, k: Any = 0) -> Any:
    x = as_array(v)
    if x.ndim == 2:
        return x.diagonal(k)
    if x.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    row = np.pad(x, (k, 0) if k > 0 else (0, -k))
    return np.where(eye(b, row.shape[0], k=k, dtype=bool), row, np.zeros((), x.dtype))


IMPLEMENTATIONS[np.diagflat] = lambda b, v, k=0: diag(b, as_array(v).reshape(-1), k)


@implements(np.indices)
def indices(b: ArrayBuilder, dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    lists = [arange(b, size, dtype=dtype) for size in dimensions]
    grids = np.meshgrid(*lists, indexing="ij", sparse=sparse)
    return grids if sparse else np.stack(grids)


@implements(type(np.mgrid).__getitem__)
def make_grid(b: ArrayBuilder, indexer: Any, key: Any) -> Any:
    """`np.mgrid` and `np.ogrid`."""
    items = key if isinstance(key, tuple) else [key]
    if any(isinstance(x.step, complex) for x in items):
        raise Unsupported("its step is a number of points")
    lists = [arange(b, x.start or 0, x.stop, x.step) for x in items]
    common = np.result_type(*(x.dtype for x in lists))
    grids = np.meshgrid(*(x.astype(common) for x in lists), indexing="ij", sparse=indexer.sparse)
    return grids[0] if isinstance(key, slice) else grids if indexer.sparse else np.stack(grids)
