"""MLIR's element types, by their bits."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Integer:
    name: str
    width: int

    def signed(self, bits):
        return bits - (bits >> (self.width - 1) << self.width)

    def edges(self):
        top = 1 << (self.width - 1)
        numbers = [0, 1, 2, 3, 7, -1, -2, -5, top, top - 1, top + 1, self.width - 1, 0x5A3C96E1F]
        # Halfway between two 16-bit floats, but for the last bit.
        numbers += [(0x101 << 22) + 1, (0x801 << 51) + 1]
        return sorted({number % 2**self.width for number in numbers})


@dataclass(frozen=True)
class Float:
    name: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    # "ieee"; "fn", with no infinity; or "fnuz", whose NaN has the bits of a negative zero.
    kind: str = "ieee"

    @property
    def width(self):
        return 1 + self.exponent_bits + self.mantissa_bits

    @property
    def sign(self):
        return 1 << (self.width - 1)

    @property
    def largest_bits(self):
        spared = {"ieee": 1 << self.mantissa_bits, "fn": 1, "fnuz": 0}[self.kind]
        return self.sign - 1 - spared

    @property
    def least_normal(self):
        return math.ldexp(1, 1 - self.bias)

    def decode(self, bits):
        size = bits % self.sign
        exponent, mantissa = divmod(size, 1 << self.mantissa_bits)
        if self.kind == "fnuz" and bits == self.sign:
            return math.nan
        if size > self.largest_bits:
            number = math.inf if self.kind == "ieee" and mantissa == 0 else math.nan
        else:
            mantissa += min(exponent, 1) << self.mantissa_bits
            number = math.ldexp(mantissa, max(exponent, 1) - self.bias - self.mantissa_bits)
        return -number if bits & self.sign else number

    def encode(self, number, rounding=round):
        """`rounding` takes the magnitude, in units of the last place."""
        nan = self.sign if self.kind == "fnuz" else self.sign - 1
        if number != number:
            return nan
        is_negative = number < 0 or (number == 0 and math.copysign(1, number) < 0)
        if abs(number) == math.inf:
            size = self.sign
        else:
            exact = abs(Fraction(number))
            power = exact.numerator.bit_length() - exact.denominator.bit_length()
            power -= exact < Fraction(2) ** power
            power = max(power if exact else -self.bias, 1 - self.bias)
            units = rounding(exact / Fraction(2) ** (power - self.mantissa_bits))
            size = ((power + self.bias - 1) << self.mantissa_bits) + units
            if rounding is math.floor:
                size = min(size, self.largest_bits)
        if size > self.largest_bits:
            if self.kind != "ieee":
                return nan
            size = self.largest_bits + 1
        return size + self.sign * (is_negative and not (size == 0 and self.kind == "fnuz"))

    def distance(self, a, b):
        """In units of the last place. The two zeros are far apart, and all NaNs are one."""
        x, y = self.decode(a), self.decode(b)
        if math.isnan(x) or math.isnan(y):
            return 0 if math.isnan(x) and math.isnan(y) else math.inf
        return abs(a - b)

    def edges(self):
        numbers = [0.0, 1, 0.5, 2.5, 3, 0.3, 1e-5, 11.7, math.inf, self.least_normal]
        sizes = [*map(self.encode, numbers), 1, self.largest_bits, self.encode(1) + 1]
        return sorted({*sizes, *(size | self.sign for size in sizes), self.encode(math.nan)})


I1, I8, I32, I64 = (Integer(f"i{width}", width) for width in (1, 8, 32, 64))
INDEX = Integer("index", 64)
INTEGERS = [I1, I8, Integer("i16", 16), I32, I64]
F32 = Float("f32", 8, 23, 127)
FLOATS = [
    Float("f64", 11, 52, 1023),
    F32,
    Float("f16", 5, 10, 15),
    Float("bf16", 8, 7, 127),
    Float("f8E5M2", 5, 2, 15),
    Float("f8E4M3", 4, 3, 7),
    Float("f8E3M4", 3, 4, 3),
    Float("f8E4M3FN", 4, 3, 7, "fn"),
    Float("f8E5M2FNUZ", 5, 2, 16, "fnuz"),
    Float("f8E4M3FNUZ", 4, 3, 8, "fnuz"),
    Float("f8E4M3B11FNUZ", 4, 3, 11, "fnuz"),
]
