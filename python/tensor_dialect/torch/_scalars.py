"""Lines of MLIR, and arithmetic on single numbers that writes them."""

import math
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import sympy
import torch

from . import _eager
from ._dtypes import check_computes, spell, widen
from ._table import Unsupported

Number = bool | int | float
# How the message of a check on the host begins. It may be stricter than eager, which then answers.
NEEDS = "the traced op needs "


class Code:
    """The body of a function, in which each value gets a new name."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.numbers = count()
        # The lines of the function itself, whichever block is open.
        self.top = self.lines

    def name(self) -> str:
        return f"%v{next(self.numbers)}"

    def emit(self, op: str, *, at_top: bool = False) -> str:
        name = self.name()
        (self.top if at_top else self.lines).append(f"{name} = {op}")
        return name

    def block(self) -> AbstractContextManager[list[str]]:
        return self.write_to([])

    def at_top(self) -> AbstractContextManager[list[str]]:
        return self.write_to(self.top)

    @contextmanager
    def write_to(self, lines: list[str]) -> Iterator[list[str]]:
        outer, self.lines = self.lines, lines
        try:
            yield self.lines
        finally:
            self.lines = outer

    def constant(self, value: Number, dtype: torch.dtype) -> "Scalar":
        """Of a number that fits `dtype`."""
        check_computes(dtype)
        if not fits(value, find_dtype(value), dtype):
            raise Unsupported(f"{value} does not fit {dtype}")
        return self.coerce(value, dtype)

    def coerce(self, value: Number, dtype: torch.dtype) -> "Scalar":
        """Of any number, which wraps or overflows as an element would."""
        check_computes(dtype)
        if find_dtype(value) != dtype:
            value = _eager.convert(value, dtype)
        if dtype == torch.bool:
            return Scalar(self, self.emit(f"arith.constant {str(value).lower()}"), dtype)
        literal = spell_bits(value, dtype) if dtype.is_floating_point else str(value)
        return Scalar(self, self.emit(f"arith.constant {literal} : {spell(dtype)}"), dtype)


def spell_bits(value: Number, dtype: torch.dtype) -> str:
    """A bf16 is the upper half of an f32."""
    form = {torch.float64: ">d", torch.float16: ">e"}.get(dtype, ">f")
    return "0x" + struct.pack(form, value)[: dtype.itemsize].hex()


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
    return _eager.hold(number)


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


@dataclass(frozen=True, eq=False)
class Scalar:
    """One number of a compiled program. Its operators take a `Scalar` of the same dtype, or a
    Python number. On bools, `+` is or and `*` is and."""

    code: Code
    name: str
    dtype: torch.dtype

    def like(self, other: "Scalar | Number") -> "Scalar":
        if isinstance(other, Scalar):
            return other.to(self.dtype)
        return self.code.constant(other, self.dtype)

    def apply(self, op: str, *others: "Scalar | Number") -> "Scalar":
        """An op, such as `math.exp`, whose operands and result all have this dtype."""
        check_computes(self.dtype)
        operands = ", ".join([self.name, *(self.like(other).name for other in others)])
        return self.derive(f"{op} {operands} : {spell(self.dtype)}", self.dtype)

    def derive(self, op: str, dtype: torch.dtype) -> "Scalar":
        return Scalar(self.code, self.code.emit(op), dtype)

    def pick(self, floating: str, signed: str, unsigned: str = "", boolean: str = "") -> str:
        if self.dtype.is_floating_point:
            return floating
        if self.dtype == torch.bool and boolean:
            return boolean
        return signed if self.dtype.is_signed else unsigned or signed

    def to(self, dtype: torch.dtype) -> "Scalar":
        """Converts by the same steps as PyTorch, which decide the rounding."""
        source = self.dtype
        if source == dtype:
            return self
        check_computes(source)
        check_computes(dtype)
        if dtype == torch.bool:
            return self.to(widen(source)).compare("ne", 0)
        is_narrow = widen(source) != source or widen(dtype) != dtype
        if is_narrow and source == torch.float64 and _eager.rounds_doubles_once():
            return self.round_to_odd().to(dtype)
        if is_narrow and torch.float32 not in (source, dtype):
            return self.to(torch.float32).to(dtype)
        if source.is_floating_point and not dtype.is_floating_point and dtype.itemsize < 4:
            # An f32 that is too large for an i32 has no low bits.
            is_long = (source, dtype) == (torch.float64, torch.uint8)
            return self.to(torch.int64 if is_long else torch.int32).to(dtype)
        grows = source == torch.bool or source.itemsize < dtype.itemsize
        if dtype.is_floating_point:
            op = self.pick("extf" if grows else "truncf", "sitofp", "uitofp")
        elif spell(source) == spell(dtype):
            return Scalar(self.code, self.name, dtype)
        else:
            op = self.pick("fptosi", *(("extsi", "extui") if grows else ("trunci",)))
        result = self.derive(f"arith.{op} {self.name} : {spell(source)} to {spell(dtype)}", dtype)
        # MLIR would fold an integer's rounding and a later one into one. LLVM drops the sum.
        return result + 0 if op == "sitofp" and source.itemsize >= dtype.itemsize else result

    def round_to_odd(self) -> "Scalar":
        """Of an f64, the f32 toward zero, with its last bit set if it is inexact. A second rounding
        then sees on which side of a tie the f64 was."""
        near = self.to(torch.float32)
        back = near.to(torch.float64)
        bits = near.derive(f"arith.bitcast {near.name} : f32 to i32", torch.int32)
        is_beyond = back.apply("math.absf") > self.apply("math.absf")
        bits = (bits - is_beyond) | back.compare("ne", self)
        return bits.derive(f"arith.bitcast {bits.name} : i32 to f32", torch.float32)

    def compare(self, relation: str, other: "Scalar | Number") -> "Scalar":
        """`relation` is eq, ne, lt, le, gt or ge. Only ne holds of a NaN."""
        check_computes(self.dtype)
        signs = ("", "") if relation in ("eq", "ne") else ("s", "u")
        op = self.pick("cmpf u" if relation == "ne" else "cmpf o", *(f"cmpi {s}" for s in signs))
        operands = f"{self.name}, {self.like(other).name} : {spell(self.dtype)}"
        return self.derive(f"arith.{op}{relation}, {operands}", torch.bool)

    def choose(self, chosen: "Scalar", otherwise: "Scalar | Number") -> "Scalar":
        operands = f"{self.name}, {chosen.name}, {chosen.like(otherwise).name}"
        return self.derive(f"arith.select {operands} : {spell(chosen.dtype)}", chosen.dtype)

    def maximum(self, other: "Scalar | Number") -> "Scalar":
        return self.apply("arith." + self.pick("maximumf", "maxsi", "maxui", "ori"), other)

    def minimum(self, other: "Scalar | Number") -> "Scalar":
        return self.apply("arith." + self.pick("minimumf", "minsi", "minui", "andi"), other)

    def __add__(self, other: Any) -> "Scalar":
        return self.apply("arith." + self.pick("addf", "addi", boolean="ori"), other)

    def __sub__(self, other: Any) -> "Scalar":
        if self.dtype == torch.bool:
            raise Unsupported("it subtracts bools")
        return self.apply("arith." + self.pick("subf", "subi"), other)

    def __mul__(self, other: Any) -> "Scalar":
        return self.apply("arith." + self.pick("mulf", "muli", boolean="andi"), other)

    def __truediv__(self, other: Any) -> "Scalar":
        """Integers round toward zero, and a divisor of 0 is an error."""
        return self.apply("arith." + self.pick("divf", "divsi", "divui"), other)

    def __neg__(self) -> "Scalar":
        return self.apply("arith.negf") if self.dtype.is_floating_point else self.like(0) - self

    def __and__(self, other: Any) -> "Scalar":
        return self.apply_to_bits("arith.andi", other)

    def __or__(self, other: Any) -> "Scalar":
        return self.apply_to_bits("arith.ori", other)

    def __xor__(self, other: Any) -> "Scalar":
        return self.apply_to_bits("arith.xori", other)

    def __invert__(self) -> "Scalar":
        return self ^ -1

    def apply_to_bits(self, op: str, other: Any) -> "Scalar":
        if self.dtype.is_floating_point:
            raise Unsupported("it takes the bits of a float")
        return self.apply(op, other)

    def __lt__(self, other: Any) -> "Scalar":
        return self.compare("lt", other)

    def __le__(self, other: Any) -> "Scalar":
        return self.compare("le", other)

    def __gt__(self, other: Any) -> "Scalar":
        return self.compare("gt", other)

    def __ge__(self, other: Any) -> "Scalar":
        return self.compare("ge", other)

    def __bool__(self) -> bool:
        raise TypeError("a Scalar has no value until the program runs; use its choose method")
