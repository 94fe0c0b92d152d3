"""Quotients, remainders and powers."""

import ctypes
import math
import operator
from functools import partial
from typing import Any

import torch

from ..._ir import Number, Scalar, Tensor, Unsupported
from ..._ir.arrays.formulas import Formula, divide_down, modulo
from .._core.registry import converter
from .._lowering import eager
from .._lowering.builder import Builder
from .._lowering.dtypes import widen
from .._lowering.scalars import find_dtype
from .pointwise import (
    Unrounded,
    compute,
    compute_on_numbers,
    is_on_gpu,
    keep_factor_unrounded,
    rounded,
)

aten = torch.ops.aten


def compute_by_divisor(formula: Formula, b: Builder, x: Any, y: Any) -> Tensor:
    """An integer divisor of 0 is an error on a CPU. CUDA gives some number, which a program may
    then mask."""
    if is_on_gpu(b) and not b.dtype.is_floating_point:
        return compute_on_numbers(lambda x, y: formula(x, y + y.compare("eq", 0)), b, x, y)
    if isinstance(y, Number) and not b.dtype.is_floating_point:
        b.require(eager.convert(y, b.dtype) != 0, "a divisor other than 0")
    return compute_on_numbers(formula, b, x, y)


def divide_toward_zero(x: Scalar, y: Scalar, divide: Formula = operator.truediv) -> Scalar:
    return divide(x, y).apply("math.trunc") if x.dtype.is_floating_point else x / y


def multiply_by_reciprocal(x: Scalar, y: Scalar) -> Scalar:
    return x * (y.like(1) / y)


@converter(aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode)
def div(b: Builder, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    # CUDA's kernels multiply by a number's reciprocal.
    inverts = is_on_gpu(b) and not isinstance(y, Tensor)
    if rounding_mode:
        if widen(b.dtype) != b.dtype:
            raise Unsupported("PyTorch rounds each of its steps to 16 bits")
        formula = divide_down if rounding_mode == "floor" else divide_toward_zero
        divide = multiply_by_reciprocal if inverts else operator.truediv
        return compute_by_divisor(partial(formula, divide=divide), b, x, y)
    if not inverts:
        return compute(b, operator.truediv, x, keep_factor_unrounded(b, x, y)[1])
    return compute(b, operator.mul, x, Unrounded(invert(b, y)))


def invert(b: Builder, number: Any) -> Any:
    """The reciprocal, in f64."""
    if isinstance(number, Number):
        return 1 / number if number else math.copysign(math.inf, number)
    return b.coerce(1, torch.float64) / b.coerce(number, torch.float64)


@converter(aten.floor_divide)
def floor_divide(b: Builder, x: Any, y: Any) -> Tensor:
    return div(b, x, y, "floor")


@converter(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor)
def remainder(b: Builder, x: Any, y: Any) -> Tensor:
    return compute_by_divisor(modulo, b, x, y)


@converter(aten.fmod.Tensor, aten.fmod.Scalar)
def fmod(b: Builder, x: Any, y: Any) -> Tensor:
    return compute_by_divisor(Scalar.fmod, b, x, y)


# The exponents for which eager does not call `pow`.
EXPONENTS = (0, 1, 2, 3, 0.5, -0.5, -1, -2)


def power_by_arithmetic(b: Builder, x: Scalar, exponent: Number) -> Scalar:
    """For one of `EXPONENTS`."""
    # A CPU does call `pow` for f16, so it rounds once, and takes -0 and -inf as positive.
    is_pow = b.dtype == torch.float16 and not is_on_gpu(b)
    if exponent < 0:
        divisor = power_by_arithmetic(b, x, -exponent)
        return x.like(1) / (rounded(b, divisor) if exponent == -2 and not is_pow else divisor)
    if exponent == 0.5:
        if is_pow:
            x = (x.compare("eq", 0) | x.compare("eq", -math.inf)).choose(x.apply("math.absf"), x)
        return x.apply("math.sqrt")
    if exponent == 3:
        return (x * x if is_pow else rounded(b, x * x)) * x
    return x * x if exponent == 2 else x if exponent == 1 else x.like(1)


def power_of_scalars(x: Scalar, y: Scalar) -> Scalar:
    if x.dtype.is_floating_point:
        return x.apply("math.powf", y)
    # MLIR takes the exponent as signed.
    signed = x.dtype if x.dtype.is_signed else torch.int16
    return x.to(signed).apply("math.ipowi", y)


@converter(aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(b: Builder, x: Any, y: Tensor) -> Tensor:
    return compute_on_numbers(power_of_scalars, b, x, y)


def is_exact_in_f32(number: Any) -> bool:
    return isinstance(number, Number) and ctypes.c_float(number).value == number


@converter(aten.pow.Tensor_Scalar)
def power_by_number(b: Builder, x: Tensor, y: Any) -> Tensor:
    if not x.dtype.is_floating_point and not find_dtype(y).is_floating_point:
        b.require_of(y, lambda y: y >= 0, "a power of integers that is not negative")
    if isinstance(y, Number) and y in EXPONENTS:
        return compute(b, lambda x: power_by_arithmetic(b, x, y), x)

    # A CPU does not round the exponent of an f32.
    is_wide = b.dtype == torch.float32 and not is_on_gpu(b) and not is_exact_in_f32(y)

    def formula(x: Scalar, exponent: Scalar) -> Scalar:
        if is_wide:
            result = power_of_scalars(x.to(torch.float64), b.coerce(y, torch.float64)).to(x.dtype)
        else:
            result = power_of_scalars(x, exponent)
        if x.dtype.is_floating_point and not isinstance(y, Number):
            given = b.coerce(y, torch.float64)
            for special in EXPONENTS[2:]:
                result = given.compare("eq", special).choose(
                    power_by_arithmetic(b, x, special), result
                )
        return result

    return compute_on_numbers(formula, b, x, b.check(y, b.dtype))
