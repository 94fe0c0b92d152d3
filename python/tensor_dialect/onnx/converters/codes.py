"""The number types that the dialect lacks. Each is held in a byte, as ml_dtypes holds it."""

import math
from dataclasses import dataclass

from ..._ir import ElementType, Scalar
from ..._ir.arrays.formulas import absolute, is_nan
from ..._ir.elements import F32, I32, U8

INTEGER_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}
POWER_OF_TWO = "float8_e8m0fnu"
MANTISSA, BIAS = 23, 127


@dataclass(frozen=True)
class Minifloat:
    """None has an infinity. In one of 8 bits, the code of -0 is the NaN; the others have none."""

    exponent: int
    mantissa: int
    bias: int

    @property
    def sign(self) -> int:
        return 1 << (self.exponent + self.mantissa)

    @property
    def has_nan(self) -> bool:
        return self.sign == 0x80

    @property
    def least(self) -> float:
        return 2.0 ** (1 - self.bias - self.mantissa)


MINIFLOATS = {
    "float8_e4m3fnuz": Minifloat(4, 3, 8),
    "float8_e5m2fnuz": Minifloat(5, 2, 16),
    "float6_e2m3fn": Minifloat(2, 3, 1),
    "float6_e3m2fn": Minifloat(3, 2, 3),
    "float4_e2m1fn": Minifloat(2, 1, 1),
}


def decode(x: Scalar) -> Scalar:
    """As an i32 or an f32."""
    code, name = x.cast(U8).to(I32), x.dtype.name
    if name in INTEGER_RANGES:
        least, most = INTEGER_RANGES[name]
        return ((code - least) & (most - least)) + least
    if name == POWER_OF_TWO:
        bits = code.apply("arith.shli", MANTISSA)
        # The codes at the two ends are a denormal and a NaN, by their highest bit of mantissa.
        return (bits | ((code < 1) | (code > 254)).to(I32) * (1 << (MANTISSA - 1))).bitcast(F32)
    form = MINIFLOATS[name]
    size = code & (form.sign - 1)
    normal = size.apply("arith.shli", MANTISSA - form.mantissa) + ((BIAS - form.bias) << MANTISSA)
    value = (size < 1 << form.mantissa).choose(size.to(F32) * form.least, normal.bitcast(F32))
    value = (code & form.sign).compare("eq", 0).choose(value, -value)
    return code.compare("ne", 0x80).choose(value, math.nan) if form.has_nan else value


def encode(x: Scalar, dtype: ElementType, saturate: bool, round_mode: str) -> Scalar:
    if dtype.name in INTEGER_RANGES:
        least, most = INTEGER_RANGES[dtype.name]
        if x.element.is_float:
            # ONNX leaves a float that does not fit undefined. This is what ml_dtypes gives.
            x = ((x > least - 1) & (x < most + 1)).choose(x, 0)
        code = x.to(I32) & (most - least)
    elif dtype.name == POWER_OF_TWO:
        code = encode_power(absolute(x.to(F32)), saturate, round_mode)
    else:
        code = encode_minifloat(x.to(F32), MINIFLOATS[dtype.name], saturate)
    return code.to(U8).cast(dtype)


def encode_power(x: Scalar, saturate: bool, round_mode: str) -> Scalar:
    added = {"down": 0, "nearest": 2 ** (MANTISSA - 1)}.get(round_mode, 2**MANTISSA - 1)
    code = (x.bitcast(I32) + added).apply("arith.shrui", MANTISSA)
    code = (x > 2.0**-BIAS).choose(code, 0).minimum(254)
    is_number = ~is_nan(x) if saturate else (x >= 2.0**-BIAS) & (x <= 2.0**BIAS)
    return is_number.choose(code, 255)


def encode_minifloat(x: Scalar, form: Minifloat, saturate: bool) -> Scalar:
    """To the nearest, and a tie to the even code."""
    size, dropped = absolute(x), MANTISSA - form.mantissa
    bits = size.bitcast(I32) - ((BIAS - form.bias) << MANTISSA)
    is_odd = bits.apply("arith.shrsi", dropped) & 1
    normal = (bits + is_odd + (2 ** (dropped - 1) - 1)).apply("arith.shrsi", dropped)
    denormal = (size * (1 / form.least)).apply("math.roundeven").to(I32)
    exact = (size < 2.0 ** (1 - form.bias)).choose(denormal, normal)
    code, is_negative = exact.minimum(form.sign - 1), x.bitcast(I32) < 0
    if not form.has_nan:
        return is_negative.choose(code | form.sign, code)
    code = (is_negative & (code > 0)).choose(code | form.sign, code)
    return (~is_nan(x) & ((exact < form.sign) | saturate)).choose(code, 0x80)
