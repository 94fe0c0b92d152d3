"""Sorts, searches and combining scatters for every type, and distinct elements and slices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..elements import BOOL, ELEMENTS, I8, I64, ElementType, Kind
from ..errors import Unsupported
from ..scalars import Scalar
from ..sizes import Size
from ..tensors import Tensor
from .builder import ArrayBuilder
from .formulas import is_nan
from .moves import Range, flatten, take_range


def get_signed(dtype: ElementType) -> ElementType:
    return ELEMENTS[f"int{8 * dtype.itemsize}"]


def to_ordered(b: ArrayBuilder, x: Tensor) -> Tensor:
    """The dialect compares integers as signed ones, so an unsigned one has its top bit flipped."""
    b.scalars.check_arithmetic(x.dtype)
    if x.element.kind is not Kind.UNSIGNED:
        return x
    signed = get_signed(x.dtype)
    return b.map(lambda element: element.to(signed) ^ signed.integer_range[0], x)


def from_ordered(b: ArrayBuilder, x: Tensor, dtype: ElementType) -> Tensor:
    if x.dtype == dtype:
        return x
    return b.map(lambda element: (element ^ x.element.integer_range[0]).to(dtype), x)


def sort(
    b: ArrayBuilder,
    x: Tensor,
    dim: int,
    descending: bool = False,
    skip: Size | None = None,
    take: Size | None = None,
) -> tuple[Tensor, Tensor]:
    """Along the last dimension, so that a transposition fuses into the consumers."""
    last = x.rank - 1
    values, order = b.sort(b.move_dim(to_ordered(b, x), dim, last), last, descending, skip, take)
    return b.move_dim(from_ordered(b, values, x.dtype), last, dim), b.move_dim(order, last, dim)


def search(b: ArrayBuilder, row: Tensor, values: Tensor, right: bool) -> Tensor:
    """Unlike `searchsorted`, it finds the NaNs at the end of a row, and what lies before them."""
    if row.element.is_float:
        row, values = b.map(find_float_key, row), b.map(find_float_key, values)
    return b.searchsorted(to_ordered(b, row), to_ordered(b, values), right)


def combine_at(
    b: ArrayBuilder, x: Tensor, indices: Mapping[int, Tensor], values: Tensor, combiner: str
) -> Tensor:
    if x.dtype == BOOL:
        combiner = "max" if combiner in ("sum", "max") else "min"
        return b.cast(combine_at(b, b.cast(x, I8), indices, b.cast(values, I8), combiner), BOOL)
    if combiner in ("sum", "product"):
        return b.scatter(x, indices, values, combiner)
    combined = b.scatter(to_ordered(b, x), indices, to_ordered(b, values), combiner)
    return from_ordered(b, combined, x.dtype)


def find_float_key(x: Scalar) -> Scalar:
    """An integer in the float's order. The zeros have one, and so have all NaNs."""
    most = get_signed(x.dtype).integer_range[1]
    bits = x.bitcast(get_signed(x.dtype))
    return is_nan(x).choose(bits.like(most), (bits < 0).choose(-(bits & most), bits))


def restore_float(key: Scalar, dtype: ElementType) -> Scalar:
    return (key < 0).choose(-key | key.element.integer_range[0], key).bitcast(dtype)


@dataclass(frozen=True)
class Distinct:
    """What `numpy.unique` gives, in its order. The inverse is flat."""

    values: Tensor
    firsts: Tensor
    inverse: Tensor
    counts: Tensor


def find_distinct(b: ArrayBuilder, x: Tensor, equal_nan: bool = True) -> Distinct:
    x = flatten(b, x)
    b.scalars.check_arithmetic(x.dtype)
    if x.element.is_float and equal_nan:
        keys, inverse, counts = b.unique(b.map(find_float_key, x))
        values = b.map(restore_float, keys, x.dtype)
    else:
        keys, inverse, counts = b.unique(to_ordered(b, x))
        values = from_ordered(b, keys, x.dtype)
    late = b.full(counts.shape, x.shape[0], I64)
    firsts = b.scatter(late, {0: inverse}, b.iota(x.shape[0]), "min", wraps=False)
    return Distinct(values, firsts, inverse, counts)


def find_distinct_slices(b: ArrayBuilder, x: Tensor, dim: int) -> Distinct:
    """Each round ranks pairs of columns, so a row of n takes log n sorts."""
    slices = b.move_dim(x, dim, 0)
    count, width = slices.shape[0], b.sizes.specialize(math.prod(slices.shape[1:]))
    if width is None:
        raise Unsupported("the size of the slices that it compares is not known")
    keys = b.reshape(slices, [count, width]) if width else b.full([count, 1], 0, I64)
    while keys.shape[1] > 1:
        ranks = b.reshape(find_distinct(b, keys, equal_nan=False).inverse, keys.shape)
        ranks = b.pad(ranks, [0, 0], [0, keys.shape[1] % 2], 0)
        halves = (take_range(b, ranks, 1, Range(n, ranks.shape[1] // 2, 2)) for n in (0, 1))
        keys = b.map(lambda high, low: high.apply("arith.shli", 31) | low, *halves)
    found = find_distinct(b, keys, equal_nan=False)
    values = b.gather(x, {dim: found.firsts}, wraps=False)
    return Distinct(values, found.firsts, found.inverse, found.counts)
