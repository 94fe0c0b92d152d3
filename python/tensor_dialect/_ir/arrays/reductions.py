"""Totals, extremes and their places."""

import functools
import math
import operator
from collections.abc import Sequence

from ..elements import BOOL, F32, I8, I32, I64, U32, ElementType, Kind
from ..errors import Unsupported
from ..scalars import Number, Scalar
from ..sizes import Size
from ..tensors import Tensor, replace_dim
from .builder import ArrayBuilder, widen
from .formulas import Formula, add_logarithms, is_nan

COMBINERS: dict[str, Formula] = {
    "sum": operator.add,
    "product": operator.mul,
    "max": Scalar.maximum,
    "min": Scalar.minimum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "logaddexp": add_logarithms,
}
# Of a place that shares 64 bits with its element's key.
LAST_PLACE = 2**32 - 1
FAN = 8


def find_identity(combiner: str, dtype: ElementType) -> Number:
    least, most = (-math.inf, math.inf) if dtype.is_float else dtype.integer_range
    ones = -1 if dtype.kind is Kind.SIGNED else most
    return {"product": 1, "max": least, "logaddexp": least, "min": most, "and": ones}.get(
        combiner, 0
    )


def count(x: Tensor, dims: Sequence[int]) -> Size:
    return math.prod(x.shape[dim] for dim in dims)


def reduce(b: ArrayBuilder, x: Tensor, dims: Sequence[int], combiner: str) -> Tensor:
    """Keeps `dims`, with a size of 1. A 16-bit float gives an f32."""
    b.scalars.check_arithmetic(x.dtype)
    x = b.cast(x, widen(x.dtype))
    if not dims:
        return x
    totals = b.reduce(x, dims, find_identity(combiner, x.dtype), COMBINERS[combiner])
    return b.reshape(totals, [1 if dim in dims else size for dim, size in enumerate(x.shape)])


def average(b: ArrayBuilder, x: Tensor, dims: Sequence[int]) -> Tensor:
    totals = reduce(b, x, dims, "sum")
    return b.map(lambda total: total / b.number(count(x, dims), total.dtype), totals)


def sum_squared_distances(b: ArrayBuilder, x: Tensor, dims: Sequence[int], mean: Tensor) -> Tensor:
    def square(element: Scalar, center: Scalar) -> Scalar:
        distance = element.to(center.dtype) - center
        return distance * distance

    return reduce(b, b.map(square, x, mean), dims, "sum")


def scan(b: ArrayBuilder, x: Tensor, dim: int, combiner: str) -> Tensor:
    """Running sums or products."""
    b.scalars.check_arithmetic(x.dtype)
    if x.dtype != BOOL:
        return (b.cumsum if combiner == "sum" else b.cumprod)(x, dim)
    return b.cast(scan(b, b.cast(x, I64 if combiner == "sum" else I8), dim, combiner), BOOL)


def scan_by_levels(b: ArrayBuilder, x: Tensor, dim: int, combiner: str) -> Tensor:
    """A running total by any combiner. Each level takes the totals of `FAN` stretches that follow
    each other, and so makes the stretches that much longer."""
    reach, total = 1, b.cast(x, widen(x.dtype))
    if b.sizes.find_hint(x.shape[dim]) is None:
        raise Unsupported("the length of its running totals is not known")
    while not b.sizes.is_at_most(x.shape[dim], reach):
        lows, zeros = replace_dim((0,) * x.rank, dim, reach * (FAN - 1)), [0] * x.rank
        padded = b.pad(total, lows, zeros, find_identity(combiner, total.dtype))
        parts = (b.narrow_unchecked(padded, dim, n * reach, x.shape[dim]) for n in range(FAN))
        total = b.map(lambda *given: functools.reduce(COMBINERS[combiner], given), *parts)
        reach *= FAN
    return b.cast(total, x.dtype)


def find_key(element: Scalar, is_largest: bool) -> Scalar:
    """An i32 that is largest for the extreme. Both zeros have one, and a NaN wins."""
    i32, f32 = map(element.writer.get_dtype, (I32, F32))
    if not element.element.is_float:
        key = element.to(i32)
        key = key ^ -(2**31) if element.element == U32 else key
        return key if is_largest else ~key
    number = element.to(f32)
    size = number.bitcast(i32) & (2**31 - 1)
    is_below = number < 0 if is_largest else number > 0
    return is_nan(number).choose(size.like(2**31 - 1), is_below.choose(-size, size))


def find_place(
    b: ArrayBuilder, x: Tensor, dim: int, is_largest: bool, last: bool = False
) -> Tensor:
    """Of the first extreme or NaN along `dim`, which is kept."""
    b.scalars.check_arithmetic(x.dtype)
    b.require_at_most(1, x.shape[dim], "an element to take the extreme of")
    if x.element.itemsize <= 4 and b.sizes.is_at_most(x.shape[dim], LAST_PLACE):
        flipped = 0 if last else LAST_PLACE

        def pack(element: Scalar) -> Scalar:
            key = find_key(element, is_largest).to(I64)
            return key.apply("arith.shli", 32) | (b.index(dim) ^ flipped)

        best = reduce(b, b.map(pack, x), [dim], "max")
        return b.map(lambda packed: (packed ^ flipped) & LAST_PLACE, best)
    chooser = "max" if last else "min"

    def offer(element: Scalar, extreme: Scalar) -> Scalar:
        is_extreme = extreme.compare("eq", element) | is_nan(element)
        return is_extreme.choose(b.index(dim), find_identity(chooser, I64))

    extremes = reduce(b, x, [dim], "max" if is_largest else "min")
    return reduce(b, b.map(offer, x, extremes), [dim], chooser)
