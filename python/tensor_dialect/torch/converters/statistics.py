"""Variances, norms, products, and the places of extremes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..._ir import Scalar, Size, Tensor, Unsupported
from ..._ir.arrays.reductions import LAST_PLACE, find_key
from .._core.registry import converter
from .._core.sizes import product
from .._lowering.builder import Builder
from .._lowering.dtypes import check_arithmetic, widen
from .reductions import Dims, find_dims, find_extreme, reduce

aten = torch.ops.aten


def check_float(x: Tensor) -> torch.dtype:
    """Returns the dtype to compute in."""
    check_arithmetic(x.dtype)
    if not x.dtype.is_floating_point:
        raise Unsupported(f"it needs floats, and not {x.dtype}")
    return widen(x.dtype)


def count(x: Tensor, dims: Sequence[int]) -> Size:
    return product(x.shape[dim] for dim in dims)


def reduce_rows(
    b: Builder, x: Tensor, dims: Sequence[int], start: Any, combine: Callable[..., Scalar]
) -> Tensor:
    """Keeps `dims`, with a size of 1."""
    shape = [1 if dim in dims else size for dim, size in enumerate(x.shape)]
    return b.reshape(b.reduce(x, dims, start, combine), shape)


def sum_rows(b: Builder, dims: Sequence[int], term: Callable[..., Scalar], *inputs: Any) -> Tensor:
    """Each sum computes its terms from the inputs: a tensor that two kernels read is stored."""
    return reduce_rows(b, b.map(term, *inputs), dims, 0, operator.add)


def find_spread(b: Builder, x: Tensor, dims: Dims, correction: Any, is_root: bool) -> list[Tensor]:
    """The variance, or its root, and the mean. As in eager, an f32 is computed in f64."""
    dtype = torch.float64 if check_float(x) == x.dtype else torch.float32
    reduced = find_dims(x, dims)
    sums = sum_rows(b, reduced, lambda element: element.to(dtype), x)
    mean = b.map(lambda total: total / b.coerce(count(x, reduced), dtype), sums)

    # In two sweeps, nothing cancels.
    def square_distance(element: Scalar, center: Scalar) -> Scalar:
        distance = element.to(dtype) - center
        return distance * distance

    def finish(total: Scalar) -> Scalar:
        lost = b.coerce(1 if correction is None else correction, dtype)
        variance = total / (b.coerce(count(x, reduced), dtype) - lost).maximum(0)
        return (variance.apply("math.sqrt") if is_root else variance).to(x.dtype)

    squares = sum_rows(b, reduced, square_distance, x, mean)
    return [b.map(finish, squares), b.cast(mean, x.dtype)]


def register_spread(alone: Any, with_mean: Any, is_root: bool) -> None:
    @converter(alone)
    def spread(
        b: Builder, x: Tensor, dim: Dims = None, correction: Any = None, keepdim: bool = False
    ) -> Tensor:
        return b.reshape(find_spread(b, x, dim, correction, is_root)[0], b.shape)

    @converter(with_mean)
    def spread_and_mean(
        b: Builder, x: Tensor, dim: Dims = None, correction: Any = None, keepdim: bool = False
    ) -> list[Tensor]:
        results = find_spread(b, x, dim, correction, is_root)
        return b.make_results(lambda number: b.reshape(results[number], b.shape))


register_spread(aten.var.correction, aten.var_mean.correction, is_root=False)
register_spread(aten.std.correction, aten.std_mean.correction, is_root=True)


@converter(aten.prod.default, aten.prod.dim_int)
def prod(
    b: Builder, x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    factors = b.cast(b.cast(x, b.dtype), widen(b.dtype))
    return b.cast(reduce(b, factors, dim, 1, operator.mul), b.dtype)


@converter(aten.linalg_vector_norm)
def vector_norm(
    b: Builder, x: Tensor, ord: Any = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    check_float(x)
    if not isinstance(ord, (int, float)) or b.dtype.itemsize < x.dtype.itemsize:
        raise Unsupported("its order is not a constant, or its dtype is too narrow")
    wide, dims = widen(b.dtype), find_dims(x, dim)
    sizes = b.map(lambda element: element.to(wide).apply("math.absf"), x)
    # Eager does not raise a lone element to a power, which might overflow.
    if math.isinf(ord) or (count(x, dims) == 1 and ord != 0):
        return b.cast(find_extreme(b, sizes, dim, is_largest=ord > 0), b.dtype)
    if ord < 0:
        b.require_at_most(1, count(x, dims), "an element to take a negative norm of")

    def raise_size(size: Scalar) -> Scalar:
        if ord == 0:
            return size.compare("ne", 0).to(wide)
        return size if ord == 1 else size * size if ord == 2 else size.apply("math.powf", ord)

    def take_root(total: Scalar) -> Scalar:
        if ord == 2:
            total = total.apply("math.sqrt")
        elif ord not in (0, 1):
            total = total.to(torch.float64).apply("math.powf", 1 / ord)
        return total.to(b.dtype)

    return b.map(take_root, reduce(b, b.map(raise_size, sizes), dim, 0, operator.add))


def find_place(b: Builder, x: Tensor, dim: int | None, is_largest: bool) -> Tensor:
    """Of the first extreme, or the first NaN."""
    check_arithmetic(x.dtype)
    if dim is None or x.rank == 0:
        x, dim = b.reshape(x, [product(x.shape)]), 0
    along = x.wrap(dim)
    b.require_at_most(1, x.shape[along], "an element to take the extreme of")
    if x.dtype.itemsize <= 4:
        b.require_at_most(x.shape[along] - 1, LAST_PLACE, "rows of at most 2^32 elements")

        def pack(element: Scalar) -> Scalar:
            key = find_key(element, is_largest).to(torch.int64)
            return key.apply("arith.shli", 32) | (b.index(along) ^ LAST_PLACE)

        best = reduce(b, b.map(pack, x), along, -(2**63), Scalar.maximum)
        return b.map(lambda packed: ~packed & LAST_PLACE, best)

    def offer(element: Scalar, extreme: Scalar) -> Scalar:
        is_extreme = element.compare("eq", extreme) | element.compare("ne", element)
        return is_extreme.choose(b.index(along), 2**63 - 1)

    limits = torch.iinfo(torch.int64)
    ends = (-math.inf, math.inf) if x.dtype.is_floating_point else (limits.min, limits.max)
    combine = Scalar.maximum if is_largest else Scalar.minimum
    extremes = reduce_rows(b, x, [along], ends[not is_largest], combine)
    return reduce(b, b.map(offer, x, extremes), along, limits.max, Scalar.minimum)


def register_extreme(place_alone: Any, with_value: Any, is_largest: bool) -> None:
    @converter(place_alone)
    def place(b: Builder, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        if x.dtype == torch.bool:
            raise Unsupported("it orders bools")
        return find_place(b, x, dim, is_largest)

    @converter(with_value)
    def value_and_place(b: Builder, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
        return b.make_results(lambda n: (find_extreme, find_place)[n](b, x, dim, is_largest))


register_extreme(aten.argmax, aten.max.dim, is_largest=True)
register_extreme(aten.argmin, aten.min.dim, is_largest=False)


@converter(aten.aminmax)
def aminmax(b: Builder, x: Tensor, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    return b.make_results(lambda number: find_extreme(b, x, dim, is_largest=number == 1))
