"""Searches, sets and histograms."""

import math
from typing import Any

import numpy as np

from ..._ir import Unsupported
from ..._ir.arrays import sorting
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import I64
from ..array import Array, as_array, as_axis, as_size, as_tensor, is_sequence, promote, require
from ..tracing import IMPLEMENTATIONS, dispatch, implements

# Up to this many elements are each compared, in place of a sort and a search.
FEW = 16


@implements(np.searchsorted)
def searchsorted(b: ArrayBuilder, a: Any, v: Any, side: str = "left", sorter: Any = None) -> Array:
    row = as_array(a) if sorter is None else as_array(a)[sorter]
    if row.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted needs a list to search, and the side 'left' or 'right'")
    keys, values = promote(row, as_array(v))
    return Array.computed(sorting.search(b, keys, values, side == "right"))


@implements(np.digitize)
def digitize(b: ArrayBuilder, x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = as_array(bins), "left" if right else "right"
    if b.sizes.is_equal(edges.tensor.shape[0], 0):
        return searchsorted(b, edges, x, side)
    rises, falls = (edges[1:] >= edges[:-1]).all(), (edges[1:] <= edges[:-1]).all()
    rises = require(rises, rises | falls, "bins that increase or decrease monotonically")
    found = searchsorted(b, np.where(rises, edges, edges[::-1]), x, side)
    return np.where(rises, found, edges.shape[0] - found)[()]


@implements(np.unique)
def unique(
    b: ArrayBuilder,
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    x = as_tensor(ar)
    dim = None if axis is None else as_axis(axis, x.rank)
    if dim is None or x.rank == 1:
        found = sorting.find_distinct(b, x, equal_nan)
        inverse = b.reshape(found.inverse, x.shape)
    else:
        found = sorting.find_distinct_slices(b, x, dim)
        inverse = found.inverse
    parts = found.values, found.firsts, inverse, found.counts
    wanted = True, return_index, return_inverse, return_counts
    results = tuple(
        Array.new(part) for part, is_wanted in zip(parts, wanted, strict=True) if is_wanted
    )
    return results if len(results) > 1 else results[0]


def define_unique(function: Any, *wanted: bool) -> None:
    kind = type(function(np.zeros(0)))
    IMPLEMENTATIONS[function] = lambda b, x: getattr(kind, "_make", lambda values: values)(
        unique(b, x, *wanted, equal_nan=False)
    )


define_unique(np.unique_values)
define_unique(np.unique_counts, False, False, True)
define_unique(np.unique_inverse, False, True)
define_unique(np.unique_all, True, True, True)


@implements(np.isin)
def isin(
    b: ArrayBuilder,
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    x, tests = as_array(element), as_array(test_elements).reshape(-1)
    count = tests.tensor.shape[0]
    if b.sizes.is_at_most(count, FEW):
        found = (x[..., None] == tests).any(-1)
    else:
        # One more element keeps the search within a list that may be empty.
        row = np.sort(tests)
        places = searchsorted(b, row, x)
        found = (np.take(np.pad(row, (0, 1)), places) == x) & (places < tests.shape[0])
    return Array.new((~found if invert else found).tensor)


@implements(np.union1d)
def union1d(b: ArrayBuilder, ar1: Any, ar2: Any) -> Any:
    return unique(b, np.concatenate([as_array(ar1), as_array(ar2)], axis=None))


@implements(np.setdiff1d)
def setdiff1d(b: ArrayBuilder, ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    values = as_array(ar1).reshape(-1) if assume_unique else unique(b, ar1)
    return values[isin(b, values, ar2, invert=True)]


@implements(np.intersect1d)
def intersect1d(
    b: ArrayBuilder, ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    x, y = map(Array.new, promote(as_array(ar1), as_array(ar2)))
    values, firsts = unique(b, x, True)
    is_common = isin(b, values, y)
    if not return_indices:
        return values[is_common]
    others, places = unique(b, y, True)
    common = values[is_common]
    return common, firsts[is_common], places[searchsorted(b, others, common)]


@implements(np.setxor1d)
def setxor1d(b: ArrayBuilder, ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    parts = [setdiff1d(b, ar1, ar2), setdiff1d(b, ar2, ar1)]
    return np.sort(np.concatenate(parts))


@implements(np.bincount)
def bincount(b: ArrayBuilder, x: Any, weights: Any = None, minlength: Any = 0) -> Array:
    bins, least = as_array(x), as_size(minlength)
    if bins.dtype.kind not in "biu":
        raise TypeError(f"bincount takes integers, and not {bins.dtype}")
    if bins.ndim != 1:
        raise ValueError("bincount takes a list")
    b.require_at_most(0, least, "a minlength that is not negative")
    index = bins.tensor if bins.dtype.kind == "i" else b.cast(bins.tensor, I64)
    if weights is not None:
        weights = b.require_shape(as_tensor(weights, np.float64), index.shape, "weights")
    return Array.new(b.bincount(index, weights, least))


@implements(np.histogram)
def histogram(
    b: ArrayBuilder,
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Any = None,
) -> Any:
    x = as_array(a).reshape(-1)
    if isinstance(bins, str):
        raise Unsupported("it estimates the number of bins")
    edges = as_array(bins).copy() if is_sequence(bins) else divide_range(b, x, bins, range)
    edges = require(edges, (edges[1:] >= edges[:-1]).all(), "bins that increase monotonically")
    count = edges.shape[0] - 1
    # The last bin is closed, and one more takes what is out of range.
    if is_sequence(bins):
        places = np.minimum(searchsorted(b, edges, x, "right") - 1, count - 1)
    else:
        guesses = (
            ((x - edges[0]) * (count / (edges[-1] - edges[0]))).astype(np.intp).clip(0, count - 1)
        )
        # Rounding may have put an element beside its bin.
        places = (guesses - (x < edges[guesses]) + (x >= edges[guesses + 1])).clip(0, count - 1)
    places = np.where((x >= edges[0]) & (x <= edges[-1]), places, count)
    amounts = 1 if weights is None else as_array(weights).reshape(-1)
    dtype = np.intp if weights is None else as_array(weights).dtype
    totals = dispatch(np.zeros, count + 1, np.float64 if np.dtype(dtype).kind == "f" else dtype)
    np.add.at(totals, places, amounts)
    totals = totals[:-1].astype(dtype)
    return totals / np.diff(edges).astype(float) / totals.sum() if density else totals, edges


def divide_range(b: ArrayBuilder, x: Array, bins: Any, given: Any) -> Any:
    b.require_at_most(1, as_size(bins), "a positive number of bins")
    if given is None:
        given = (0, 1) if b.sizes.is_equal(x.tensor.shape[0], 0) else (x.min(), x.max())
    dtype = dispatch(np.result_type, *given, x)
    low, high = (as_array(end, dispatch(np.result_type, *given, 1.0)) for end in given)
    low = require(low, (low <= high) & (high - low < math.inf), "a finite range that ascends")
    margin = (low == high).astype(low.dtype) / 2
    return np.linspace(
        low - margin, high + margin, bins + 1, dtype=dtype if dtype.kind == "f" else float
    )
