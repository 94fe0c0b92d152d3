"""Softmax, its logarithms, and their gradients."""

import math
from typing import Any

import torch

from ..._ir import Scalar, Tensor, Unsupported
from .._core.registry import converter
from .._lowering.builder import Builder
from .copies import require_shape
from .reductions import Dims, find_dims
from .statistics import check_float, reduce_rows, sum_rows

aten = torch.ops.aten


def shift(element: Scalar, most: Scalar) -> Scalar:
    return element.to(most.dtype) - most


def exponentiate(element: Scalar, most: Scalar) -> Scalar:
    return shift(element, most).apply("math.exp")


def sum_exponentials(b: Builder, x: Tensor, dims: Dims) -> tuple[Tensor, Tensor]:
    """The maximum, and the sum with respect to it. A GPU finds both in one sweep of a long row."""
    reduced = find_dims(x, dims)
    most = reduce_rows(b, b.cast(x, check_float(x)), reduced, -math.inf, Scalar.maximum)
    return most, sum_rows(b, reduced, exponentiate, x, most)


def check_widening(x: Tensor, b: Builder, half_to_float: bool) -> None:
    if half_to_float and not (b.result.is_cuda and x.dtype == torch.float16):
        raise Unsupported("only CUDA widens its result, and only an f16")


def normalize(b: Builder, x: Tensor, dim: int, zeroes_hidden_rows: bool) -> Tensor:
    def scale(element: Scalar, most: Scalar, factor: Scalar) -> Scalar:
        share = exponentiate(element, most) * factor
        if zeroes_hidden_rows:
            share = most.compare("eq", -math.inf).choose(share.like(0), share)
        return share.to(b.dtype)

    most, total = sum_exponentials(b, x, dim)
    return b.map(scale, x, most, b.map(lambda sum: sum.like(1) / sum, total))


@converter(aten._softmax)
def softmax(b: Builder, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    check_widening(x, b, half_to_float)
    return normalize(b, x, dim, zeroes_hidden_rows=False)


@converter(aten._safe_softmax)
def safe_softmax(b: Builder, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return normalize(b, b.cast(x, b.dtype), dim, zeroes_hidden_rows=True)


@converter(aten._log_softmax)
def log_softmax(b: Builder, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    check_widening(x, b, half_to_float)
    most, total = sum_exponentials(b, x, dim)
    logarithm = b.map(lambda sum: sum.apply("math.log"), total)
    return b.map(lambda v, m, log: (shift(v, m) - log).to(b.dtype), x, most, logarithm)


@converter(aten.logsumexp)
def logsumexp(b: Builder, x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    if not dim and x.rank != 0:
        raise Unsupported("it has no dimension")

    def finish(most: Scalar, total: Scalar) -> Scalar:
        is_infinite = most.apply("math.absf").compare("eq", math.inf)
        return is_infinite.choose(most, total.apply("math.log") + most).to(b.dtype)

    return b.reshape(b.map(finish, *sum_exponentials(b, b.cast(x, b.dtype), dim)), b.shape)


def check_gradient(b: Builder, gradient: Tensor, y: Tensor, input_dtype: Any) -> torch.dtype:
    require_shape(b, gradient, y.shape)
    if gradient.dtype != y.dtype:
        raise Unsupported("its gradient is of another dtype")
    if input_dtype != y.dtype and not (b.result.is_cuda and input_dtype == torch.float16):
        raise Unsupported("only CUDA narrows its result, and only to an f16")
    return check_float(y)


@converter(aten._softmax_backward_data)
def softmax_backward(b: Builder, gradient: Tensor, y: Tensor, dim: int, input_dtype: Any) -> Tensor:
    wide = check_gradient(b, gradient, y, input_dtype)
    dots = sum_rows(b, find_dims(y, dim), lambda g, v: g.to(wide) * v, gradient, y)
    return b.map(lambda g, v, dot: ((g.to(wide) - dot) * v).to(b.dtype), gradient, y, dots)


@converter(aten._log_softmax_backward_data)
def log_softmax_backward(
    b: Builder, gradient: Tensor, y: Tensor, dim: int, input_dtype: Any
) -> Tensor:
    def subtract_share(g: Scalar, logarithm: Scalar, total: Scalar) -> Scalar:
        return (g.to(wide) - logarithm.to(wide).apply("math.exp") * total).to(b.dtype)

    wide = check_gradient(b, gradient, y, input_dtype)
    totals = sum_rows(b, find_dims(y, dim), lambda g: g.to(wide), gradient)
    return b.map(subtract_share, gradient, y, totals)
