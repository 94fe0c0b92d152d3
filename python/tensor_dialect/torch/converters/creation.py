"""Tensors that are made from numbers. The tracer has settled their dtypes and devices."""

from typing import Any

import torch

from ..._ir import Scalar, Size, Tensor, Unsupported
from .._core.registry import converter
from .._core.sizes import product
from .._lowering.builder import Builder
from .._lowering.dtypes import widen

aten, prims = torch.ops.aten, torch.ops.prims


@converter(aten.zeros, aten.zeros_like, aten.new_zeros, aten.zero)
@converter(aten.empty.memory_format, aten.empty_like, aten.new_empty)
def zeros(b: Builder, *sizes: Any, **options: Any) -> Tensor:
    return b.full(b.shape, 0, b.dtype)


@converter(aten.ones, aten.ones_like, aten.new_ones)
def ones(b: Builder, *sizes: Any, **options: Any) -> Tensor:
    return b.full(b.shape, 1, b.dtype)


@converter(aten.full, aten.full_like, aten.new_full, aten.scalar_tensor, aten.fill)
def full(b: Builder, *arguments: Any, **options: Any) -> Tensor:
    value = arguments[-1]
    if isinstance(value, Tensor):
        if value.rank > 0:
            raise Unsupported("its value is not of rank 0")
        return b.expand(b.cast(value, b.dtype), b.shape)
    # A CPU lets a lone 16-bit float overflow.
    if product(b.shape) == 1 and widen(b.dtype) != b.dtype and not b.result.is_cuda:
        value = b.coerce(value, b.dtype)
    return b.full(b.shape, value, b.dtype)


@converter(aten.arange.start, aten.arange.start_step)
def arange(b: Builder, start: Any, stop: Any, step: Any = 1, **options: Any) -> Tensor:
    # PyTorch's own rounding of other ranges depends on the width of its vectors.
    for number in (start, step):
        if isinstance(number, Scalar) or (isinstance(number, float) and number % 2**-10 != 0):
            raise Unsupported("its start or its step is not exact")
    wide = torch.float64 if b.dtype.is_floating_point else torch.int64
    if isinstance(start, int) and isinstance(step, int):
        wide = torch.int64
    elif wide == torch.int64 and float in (type(start), type(step)):
        raise Unsupported("it counts integers by floats")

    def compute() -> Scalar:
        return (b.index(0).to(wide) * b.number(step, wide) + b.number(start, wide)).to(b.dtype)

    return b.map(compute, shape=b.shape)


@converter(aten.arange)
def arange_from_zero(b: Builder, stop: Any, **options: Any) -> Tensor:
    return arange(b, 0, stop)


@converter(prims.iota)
def iota(b: Builder, length: Size, start: Size, step: Size, **options: Any) -> Tensor:
    return arange(b, start, None, step)


@converter(aten.eye, aten.eye.m)
def eye(b: Builder, *sizes: Size, **options: Any) -> Tensor:
    return b.map(lambda: b.index(0).compare("eq", b.index(1)).to(b.dtype), shape=b.shape)


def keep_triangle(b: Builder, x: Tensor, relation: str, diagonal: Size) -> Tensor:
    def compute(element: Scalar) -> Scalar:
        distance = b.index(x.rank - 1) - b.index(x.rank - 2)
        return distance.compare(relation, b.number(diagonal, torch.int64)).choose(element, 0)

    return b.map(compute, x)


def cut_triangle(b: Builder, x: Tensor, relation: str, diagonal: Size) -> Tensor:
    """Far from the diagonal of a long matrix, all is kept or nothing is, which needs no test."""
    rows, columns = x.shape[-2:]
    if not (isinstance(rows, int) and isinstance(columns, int) and isinstance(diagonal, int)):
        return keep_triangle(b, x, relation, diagonal)
    is_tall = rows > columns
    dim, length = x.rank - 1 - is_tall, max(rows, columns)
    near = columns - diagonal if is_tall else rows + diagonal
    if not 0 < 2 * near < length:
        return keep_triangle(b, x, relation, diagonal)
    corner = keep_triangle(b, b.narrow(x, dim, 0, near), relation, diagonal)
    if is_tall == (relation == "le"):
        return b.concat([corner, b.narrow(x, dim, near, length - near)], dim)
    return b.pad(corner, [0] * x.rank, [(length - near) * (d == dim) for d in range(x.rank)], 0)


@converter(aten.tril)
def tril(b: Builder, x: Tensor, diagonal: Size = 0) -> Tensor:
    return cut_triangle(b, x, "le", diagonal)


@converter(aten.triu)
def triu(b: Builder, x: Tensor, diagonal: Size = 0) -> Tensor:
    return cut_triangle(b, x, "ge", diagonal)
