"""Converts and checks single numbers as eager PyTorch does."""

import math
from typing import Any

import sympy
import torch

from ..._ir import ElementType, Number, Scalar, ScalarWriter, Unsupported
from . import eager
from .dtypes import DTYPES, ELEMENTS, FLOATS_8, check_arithmetic, widen


class EagerScalarWriter(ScalarWriter):
    """Its dtypes are `torch.dtype`s."""

    def get_element(self, dtype: torch.dtype) -> ElementType:
        if dtype not in ELEMENTS:
            raise Unsupported(f"it has elements of {dtype}")
        return ELEMENTS[dtype]

    def get_dtype(self, element: ElementType) -> torch.dtype:
        return DTYPES[element]

    def check_arithmetic(self, dtype: torch.dtype) -> None:
        check_arithmetic(dtype)

    def constant(self, value: Number, dtype: torch.dtype) -> Scalar:
        check_arithmetic(dtype)
        if not fits(value, find_dtype(value), dtype):
            raise Unsupported(f"{value} does not fit {dtype}")
        return self.literal(convert_unchecked(value, dtype), dtype)

    def convert(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        """By way of the same intermediate dtypes as PyTorch, which decide the rounding."""
        source = x.dtype
        if dtype == torch.bool:
            return super().convert(x.to(widen(source)), dtype)
        has_16_bit_float = widen(source) != source or widen(dtype) != dtype
        if has_16_bit_float and source == torch.float64 and eager.rounds_doubles_once(dtype):
            return round_to_odd(x).to(dtype)
        if has_16_bit_float and torch.float32 not in (source, dtype):
            return x.to(torch.float32).to(dtype)
        if source.is_floating_point and not dtype.is_floating_point and dtype.itemsize < 4:
            # An i32 will do for an f32: the low bits of one that is too large for it are all 0.
            needs_64_bits = (source, dtype) == (torch.float64, torch.uint8)
            return x.to(torch.int64 if needs_64_bits else torch.int32).to(dtype)
        return super().convert(x, dtype)


def convert_element(x: Scalar, dtype: torch.dtype) -> Scalar:
    """An 8-bit float comes from an f32, and goes to one."""
    if x.dtype in FLOATS_8:
        x = x.cast(torch.float32)
    if dtype not in FLOATS_8:
        return x.to(dtype)
    rounds_once = x.dtype == torch.float64 and eager.rounds_doubles_once(dtype)
    x = round_to_odd(x) if rounds_once else x.to(torch.float32)
    if eager.saturates(dtype):
        largest = torch.finfo(dtype).max
        x = (x > largest).choose(x.like(largest), x)
        x = (x < -largest).choose(x.like(-largest), x)
    return x.cast(dtype)


def round_to_odd(x: Scalar) -> Scalar:
    """Rounds an f64 toward zero to an f32, and sets the last bit if that is inexact. A second
    rounding then sees on which side of a tie the f64 was."""
    nearest = x.to(torch.float32)
    widened = nearest.to(torch.float64)
    bits = nearest.bitcast(torch.int32)
    is_rounded_away = widened.apply("math.absf") > x.apply("math.absf")
    return ((bits - is_rounded_away) | widened.compare("ne", x)).bitcast(torch.float32)


def convert_unchecked(value: Number, dtype: torch.dtype) -> Number:
    """A Python number as an element of `dtype`: an integer wraps, and a float overflows."""
    check_arithmetic(dtype)
    return value if find_dtype(value) == dtype else eager.convert(value, dtype)


def find_dtype(number: Any) -> torch.dtype:
    """That in which a Python number, a size or a `Scalar` is held."""
    if isinstance(number, Scalar):
        return number.dtype
    if isinstance(number, sympy.Expr):
        return torch.int64
    if not isinstance(number, Number):
        raise Unsupported(f"it computes with a {type(number).__name__}")
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise Unsupported(f"{number} does not fit torch.int64")
    return eager.find_python_dtype(number)


def find_range(dtype: torch.dtype) -> tuple[Any, Any]:
    if dtype == torch.bool:
        return 0, 1
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return limits.min, limits.max


def fits(value: Any, source: torch.dtype, dtype: torch.dtype) -> Any:
    """Eager's check of a number that becomes an element. `value` is a Python number or a `Scalar`
    of `source`, and the answer is a bool or a `Scalar`."""
    (least, most), (low, high) = find_range(source), find_range(dtype)
    if dtype == torch.bool or (low <= least and most <= high and dtype.is_floating_point):
        return True
    if not source.is_floating_point:
        # A negative integer may wrap once to an unsigned one.
        low, high = max(int(low or -high), least), min(int(high), most)
        return (low, high) == (least, most) or (value >= low) & (value <= high)
    if isinstance(value, Scalar):
        value = value.to(widen(source))
    if not dtype.is_floating_point:
        return (value >= float(low)) & (value < float(high + 1))
    return (((value < low) & (value > -math.inf)) | ((value > high) & (value < math.inf))) ^ True
