"""What each ufunc computes of single numbers."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from ..._ir import Scalar
from ..._ir.arrays import formulas as f
from ..._ir.arrays.sorting import get_signed
from ..._ir.elements import BOOL, ELEMENTS, F64, I64, U64, Kind
from ..tracing import get_trace


def or_zero(divide: f.Formula) -> f.Formula:
    """An integer divisor of 0 gives 0."""

    def formula(x: Scalar, y: Scalar) -> Scalar:
        if x.element.is_float:
            return divide(x, y)
        is_zero = y.compare("eq", 0)
        return (~is_zero).choose(divide(x, y + is_zero), 0)

    return formula


def power(x: Scalar, y: Scalar) -> Scalar:
    if y.element.kind is Kind.SIGNED:
        get_trace().b.require(y >= 0, "powers of integers that are not negative")
    return f.power(x, y)


def reciprocal(x: Scalar) -> Scalar:
    return or_zero(operator.truediv)(x.like(1), x)


def compare(relation: str, x: Scalar, y: Scalar) -> Scalar:
    """NumPy compares an int64 with a uint64 exactly."""
    if x.dtype == y.dtype:
        return x.compare(relation, y)
    is_negative, order = (x < 0) | (y < 0), (-1, 0) if x.dtype == I64 else (0, -1)
    return (~is_negative).choose(
        x.to(U64).compare(relation, y), getattr(operator, relation)(*order)
    )


def ignore_nan(extreme: f.Formula) -> f.Formula:
    return lambda x, y: f.is_nan(x).choose(y, f.is_nan(y).choose(x, extreme(x, y)))


def hypot(x: Scalar, y: Scalar) -> Scalar:
    x, y = f.absolute(x), f.absolute(y)
    large, small = x.maximum(y), x.minimum(y)
    ratio = small.compare("eq", 0).choose(small, small / large)
    length = large * (ratio * ratio + 1).apply("math.sqrt")
    return (f.is_infinite(x) | f.is_infinite(y)).choose(x.like(math.inf), length)


def split_fraction(x: Scalar) -> Scalar:
    return f.is_infinite(x).choose(x.like(0), x - x.apply("math.trunc")).apply("math.copysign", x)


def find_divisor(x: Scalar, y: Scalar) -> Scalar:
    """Euclid's algorithm takes fewer than 1.5 steps for each bit."""
    unsigned = ELEMENTS[f"uint{8 * x.element.itemsize}"]
    large, small = (f.absolute(z).to(unsigned) for z in (x, y))
    for _ in range(12 * x.element.itemsize + 1):
        large, small = (
            small.compare("eq", 0).choose(large, small),
            or_zero(Scalar.fmod)(large, small),
        )
    return large.to(x.dtype)


def split_exponent(x: Scalar) -> tuple[Scalar, Scalar]:
    wide = x.to(F64)
    is_denormal = f.absolute(wide) < 2.0**-1022
    bits = is_denormal.choose(wide * 2.0**64, wide).bitcast(I64)
    exponent = (bits.apply("arith.shrui", 52) & 0x7FF) - 1022 - is_denormal.to(I64) * 64
    fraction = (bits & ~(0x7FF << 52) | 1022 << 52).bitcast(F64)
    is_plain = wide.compare("ne", 0) & (f.absolute(wide) < math.inf)
    return is_plain.choose(fraction, wide), is_plain.choose(exponent, 0)


def step_toward(x: Scalar, y: Scalar) -> Scalar:
    """The next float, in the operands' own type."""
    bits = x.bitcast(get_signed(x.dtype))
    step = ((x < y) ^ (x < 0)).choose(bits.like(1), -1)
    least = bits.like(1) | y.bitcast(bits.dtype) & bits.element.integer_range[0]
    moved = x.compare("eq", 0).choose(least, bits + step).bitcast(x.dtype)
    return (f.is_nan(x) | f.is_nan(y)).choose(x + y, x.compare("eq", y).choose(y, moved))


def find_spacing(x: Scalar) -> Scalar:
    """Away from 0, but for an f16."""
    is_downward = (x < 0) & (x.element.itemsize > 2)
    gap = step_toward(x, is_downward.choose(x.like(-math.inf), math.inf)) - x
    return (~f.is_infinite(x)).choose(gap, math.nan)


def scale(factor: float) -> f.Formula:
    return lambda x: x * factor


CURVES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
SAME_NAMES = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "copysign")
RELATIONS = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
# A ufunc with several results has a formula for each.
FORMULAS: dict[Any, Any] = {
    **{getattr(np, name): f.call(name) for name in SAME_NAMES + CURVES},
    **{getattr(np, f"arc{name}"): f.call(f"a{name}") for name in (*CURVES, "tan2")},
    **{getattr(np, name): f.round_by(name) for name in ("floor", "ceil", "trunc")},
    **{ufunc: partial(compare, relation) for ufunc, relation in RELATIONS.items()},
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: or_zero(f.divide_down),
    np.remainder: or_zero(f.modulo_with_signed_zero),
    np.divmod: (or_zero(f.divide_down), or_zero(f.modulo_with_signed_zero)),
    np.fmod: or_zero(Scalar.fmod),
    np.modf: (split_fraction, f.call("trunc")),
    np.power: power,
    np.float_power: power,
    np.square: lambda x: x * x,
    np.reciprocal: reciprocal,
    np.negative: operator.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.absolute: lambda x: x if x.dtype == BOOL else f.absolute(x),
    np.fabs: f.absolute,
    np.sign: f.sign,
    np.signbit: lambda x: x.bitcast(get_signed(x.dtype)) < 0,
    np.rint: f.round_by("roundeven"),
    np.maximum: Scalar.maximum,
    np.minimum: Scalar.minimum,
    np.fmax: ignore_nan(Scalar.maximum),
    np.fmin: ignore_nan(Scalar.minimum),
    np.hypot: hypot,
    np.gcd: find_divisor,
    np.lcm: lambda x, y: (
        or_zero(operator.truediv)(f.absolute(x), find_divisor(x, y)) * f.absolute(y)
    ),
    np.frexp: (lambda x: split_exponent(x)[0], lambda x: split_exponent(x)[1]),
    np.nextafter: step_toward,
    np.spacing: find_spacing,
    np.heaviside: lambda x, y: x.compare("eq", 0).choose(y, f.sign(x).maximum(0)),
    np.logaddexp: f.add_logarithms,
    np.logaddexp2: lambda x, y: f.add_logarithms(x * math.log(2), y * math.log(2)) / math.log(2),
    np.ldexp: lambda x, n: scale_by_power(x.to(F64), n.to(I64)),
    **dict.fromkeys((np.deg2rad, np.radians), scale(math.pi / 180)),
    **dict.fromkeys((np.rad2deg, np.degrees), scale(180 / math.pi)),
    np.isnan: f.is_nan,
    np.isinf: f.is_infinite,
    np.isfinite: lambda x: ~(f.is_nan(x) | f.is_infinite(x)),
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.bitwise_count: lambda x: f.absolute(x).apply("math.ctpop"),
    np.left_shift: partial(f.shift, is_left=True),
    np.right_shift: partial(f.shift, is_left=False),
    np.logical_and: f.as_truth(operator.and_),
    np.logical_or: f.as_truth(operator.or_),
    np.logical_xor: f.as_truth(operator.xor),
    np.logical_not: f.as_truth(operator.invert),
}


def scale_by_power(x: Scalar, exponent: Scalar) -> Scalar:
    """In three steps, since 2 to the exponent may not be an f64."""
    exponent = exponent.minimum(3000).maximum(-3000)
    third = exponent / 3
    for part in (exponent - third * 2, third, third):
        x = x * (part + 1023).apply("arith.shli", 52).bitcast(F64)
    return x
