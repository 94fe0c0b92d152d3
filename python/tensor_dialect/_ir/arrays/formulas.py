"""Functions of single numbers that are more than one op."""

import math
from collections.abc import Callable

from ..elements import BOOL, F64, I64, U64, Kind
from ..scalars import Number, Scalar

Formula = Callable[..., Scalar]


def call(name: str) -> Formula:
    return lambda x, *others: x.apply(f"math.{name}", *others)


def round_by(name: str) -> Formula:
    return lambda x: x.apply(f"math.{name}") if x.element.is_float else x


def relate(relation: str) -> Formula:
    return lambda x, y: x.compare(relation, y)


def absolute(x: Scalar) -> Scalar:
    return x.apply("math.absf") if x.element.is_float else (x < 0).choose(-x, x)


def is_nan(x: Scalar) -> Scalar:
    return x.compare("ne", x)


def is_infinite(x: Scalar) -> Scalar:
    return absolute(x).compare("eq", math.inf) if x.element.is_float else is_nan(x)


def sign(x: Scalar) -> Scalar:
    return is_nan(x).choose(x, (x > 0).to(x.dtype) - (x < 0).to(x.dtype))


def find_remainder(x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    """The remainder with the sign of `x`, and whether it is nonzero with the opposite sign to
    `y`."""
    rest = x.fmod(y)
    return rest, rest.compare("ne", 0) & ((rest < 0) ^ (y < 0))


def modulo(x: Scalar, y: Scalar) -> Scalar:
    rest, is_opposite = find_remainder(x, y)
    return is_opposite.choose(rest + y, rest)


def modulo_with_signed_zero(x: Scalar, y: Scalar) -> Scalar:
    return modulo(x, y).apply("math.copysign", y) if x.element.is_float else modulo(x, y)


def divide_down(x: Scalar, y: Scalar, divide: Formula = Scalar.__truediv__) -> Scalar:
    """Floor division, which as in Python agrees with `modulo`."""
    if not x.element.is_float:
        quotient = x / y
        return quotient - ((quotient * y).compare("ne", x) & ((x ^ y) < 0))
    rest, is_opposite = find_remainder(x, y)
    # Rounding may leave this beside a whole number, and a tie goes down.
    near = divide(x - rest, y) - is_opposite
    whole = near.apply("math.floor")
    whole = (whole + (near - whole > 0.5)).apply("math.copysign", divide(x, y))
    return y.compare("eq", 0).choose(x / y, whole)


def power(x: Scalar, y: Scalar) -> Scalar:
    if x.element.is_float:
        return x.apply("math.powf", y)
    if y.dtype == U64:
        # MLIR takes the exponent as signed. The powers of 64 bits repeat after 2^62 at most.
        y = (y < 2**63).choose(y, y & (2**62 - 1) | 2**62)
    return x.to(I64).apply("math.ipowi", y.to(I64)).to(x.dtype)


def power_by_constant(x: Scalar, exponent: Number) -> Scalar:
    """Without `pow` where arithmetic is as exact."""
    if exponent in (0, 1, 2):
        return x.like(1) if exponent == 0 else x if exponent == 1 else x * x
    if not x.element.is_float:
        return x * x * x if exponent == 3 else power(x, x.like(exponent))
    if exponent in (3, 4, -2) and x.element.itemsize < 8:
        wide = x.to(F64)
        square = wide * wide
        result = wide.like(1) / square if exponent < 0 else square * (square, wide)[exponent == 3]
        return result.to(x.dtype)
    if exponent == 0.5:
        return x.apply("math.sqrt")
    return x.like(1) / x if exponent == -1 else power(x, x.like(exponent))


def shift(x: Scalar, y: Scalar, is_left: bool) -> Scalar:
    """By a negative amount, or by the width or more, only the sign is left."""
    bits = 8 * x.element.itemsize
    is_within = (y >= 0) & (y < bits)
    amount = is_within.choose(y, bits - 1)
    if not is_left and x.element.kind is Kind.SIGNED:
        return x.apply("arith.shrsi", amount)
    return is_within.choose(x.apply("arith.shli" if is_left else "arith.shrui", amount), 0)


def sigmoid(x: Scalar) -> Scalar:
    return x.like(1) / ((-x).apply("math.exp") + 1)


def add_logarithms(x: Scalar, y: Scalar) -> Scalar:
    """`log(exp(x) + exp(y))`, with no overflow."""
    gap = x.compare("eq", y).choose(x.like(0), -absolute(x - y))
    return x.maximum(y) + gap.apply("math.exp").apply("math.log1p")


def as_truth(formula: Formula) -> Formula:
    return lambda *operands: formula(*(x.to(BOOL) for x in operands))
