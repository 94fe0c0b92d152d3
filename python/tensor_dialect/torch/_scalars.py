"""Lines of MLIR, and arithmetic on single numbers that writes them."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch

from ._dtypes import check_computes, spell, widen
from ._table import Unsupported

Number = bool | int | float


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

    @contextmanager
    def block(self) -> Iterator[list[str]]:
        outer, self.lines = self.lines, []
        try:
            yield self.lines
        finally:
            self.lines = outer

    def constant(self, value: Number, dtype: torch.dtype) -> "Scalar":
        check_computes(dtype)
        if not isinstance(value, Number):
            raise Unsupported(f"it computes with a {type(value).__name__}")
        if dtype == torch.bool:
            return Scalar(self, self.emit(f"arith.constant {str(bool(value)).lower()}"), dtype)
        limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        is_special = dtype.is_floating_point and not math.isfinite(value)
        if not is_special and not limits.min <= value <= limits.max:
            raise Unsupported(f"{value} does not fit {dtype}")
        if widen(dtype) != dtype:
            return self.constant(value, widen(dtype)).to(dtype)
        literal = str(int(value)) if not dtype.is_floating_point else spell_bits(value, dtype)
        return Scalar(self, self.emit(f"arith.constant {literal} : {spell(dtype)}"), dtype)


def spell_bits(value: Number, dtype: torch.dtype) -> str:
    return "0x" + struct.pack(">d" if dtype == torch.float64 else ">f", value).hex()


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
        if is_narrow and torch.float32 not in (source, dtype):
            return self.to(torch.float32).to(dtype)
        if source.is_floating_point and not dtype.is_floating_point and dtype.itemsize < 4:
            return self.to(torch.int32).to(dtype)
        grows = source == torch.bool or source.itemsize < dtype.itemsize
        if dtype.is_floating_point:
            op = self.pick("extf" if grows else "truncf", "sitofp", "uitofp")
        elif spell(source) == spell(dtype):
            return Scalar(self.code, self.name, dtype)
        else:
            op = self.pick("fptosi", *(("extsi", "extui") if grows else ("trunci",)))
        return self.derive(f"arith.{op} {self.name} : {spell(source)} to {spell(dtype)}", dtype)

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
        """Integers round toward zero. Their divisor must be positive."""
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
        return self ^ (255 if self.dtype == torch.uint8 else -1)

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
