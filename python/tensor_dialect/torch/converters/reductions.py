"""Sums, extremes and running sums."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..._ir import Scalar, Tensor, Unsupported
from .._core.registry import converter
from .._core.sizes import product
from .._lowering.builder import Builder
from .._lowering.dtypes import check_arithmetic, widen
from .division import multiply_by_reciprocal

aten = torch.ops.aten
Dims = int | Sequence[int] | None


def find_dims(x: Tensor, dims: Dims) -> list[int]:
    """None, and an empty list too, mean all."""
    if x.rank == 0 or (not dims and dims != 0):
        return list(range(x.rank))
    return [x.wrap(dim) for dim in ([dims] if isinstance(dims, int) else dims)]


def reduce(b: Builder, x: Tensor, dims: Dims, start: Any, combine: Callable[..., Scalar]) -> Tensor:
    return b.reshape(b.reduce(x, find_dims(x, dims), start, combine), b.shape)


def sum_widened(b: Builder, x: Tensor, dims: Dims) -> Tensor:
    return reduce(b, b.cast(b.cast(x, b.dtype), widen(b.dtype)), dims, 0, operator.add)


@converter(aten.sum, aten.sum.dim_IntList)
def total(
    b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    return b.cast(sum_widened(b, x, dims), b.dtype)


@converter(aten.mean, aten.mean.dim)
def mean(
    b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    if not b.dtype.is_floating_point:
        raise Unsupported(f"it takes a mean in {b.dtype}")
    count = product(x.shape[dim] for dim in find_dims(x, dims))
    # A CPU does not round the elements to a 16-bit result's dtype, and CUDA takes a reciprocal.
    is_on_gpu = b.result.is_cuda
    x = b.cast(b.cast(x, b.dtype) if is_on_gpu else x, widen(b.dtype))
    divide = multiply_by_reciprocal if is_on_gpu else operator.truediv
    sums = reduce(b, x, dims, 0, operator.add)
    return b.map(lambda sum: divide(sum, b.coerce(count, sum.dtype)).to(b.dtype), sums)


@converter(aten.count_nonzero, aten.count_nonzero.dim_IntList)
def count_nonzero(b: Builder, x: Tensor, dims: Dims = None) -> Tensor:
    return sum_widened(b, b.cast(x, torch.bool), dims)


def reduce_truth(b: Builder, x: Tensor, dims: Dims, needs_all: bool) -> Tensor:
    flags = b.cast(x, torch.bool)
    # Here an empty list means no dimension.
    if dims is None or isinstance(dims, int) or len(dims) > 0:
        flags = reduce(b, flags, dims, needs_all, operator.and_ if needs_all else operator.or_)
    return b.cast(flags, b.dtype)


@converter(aten.any, aten.any.dim, aten.any.dims)
def any_(b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_truth(b, x, dims, needs_all=False)


@converter(aten.all, aten.all.dim, aten.all.dims)
def all_(b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_truth(b, x, dims, needs_all=True)


def find_ends(dtype: torch.dtype) -> tuple[Any, Any]:
    """Its lowest value, and its highest."""
    if dtype.is_floating_point:
        return -math.inf, math.inf
    return (
        (False, True) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )


def find_extreme(b: Builder, x: Tensor, dims: Dims, is_largest: bool) -> Tensor:
    check_arithmetic(x.dtype)
    for dim in find_dims(x, dims):
        b.require_at_most(1, x.shape[dim], "an element to take the extreme of")
    ends = find_ends(x.dtype)
    combine = Scalar.maximum if is_largest else Scalar.minimum
    return b.cast(
        reduce(b, b.cast(x, widen(x.dtype)), dims, ends[not is_largest], combine), x.dtype
    )


@converter(aten.max.default, aten.amax)
def amax(b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return find_extreme(b, x, dims, is_largest=True)


@converter(aten.min.default, aten.amin)
def amin(b: Builder, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return find_extreme(b, x, dims, is_largest=False)


def scan(b: Builder, x: Tensor, dim: int, emit: Callable[[Tensor, int], Tensor]) -> Tensor:
    check_arithmetic(b.dtype)
    if b.dtype == torch.bool:
        raise Unsupported("its totals are bools")
    x = b.cast(x, b.dtype)
    return emit(x, dim) if x.rank else x


@converter(aten.cumsum)
def cumsum(b: Builder, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return scan(b, x, dim, b.cumsum)


@converter(aten.cumprod)
def cumprod(b: Builder, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return scan(b, x, dim, b.cumprod)


@converter(aten._local_scalar_dense, data_dependent=True)
def item(b: Builder, x: Tensor) -> Scalar:
    wide = torch.float64 if x.dtype.is_floating_point else torch.int64
    return b.extract(b.reshape(x, [])).to(x.dtype if x.dtype == torch.bool else wide)
