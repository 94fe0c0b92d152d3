"""Single numbers of a compiled program, with operators that write `arith` ops."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

from .body import Body, Index
from .elements import BOOL, F32, I64, DType, ElementType, Kind, format_literal
from .errors import Unsupported

Number = bool | int | float


class ScalarWriter:
    """Makes scalars. A front end overrides the first five methods, to use its own dtypes and to
    convert numbers as its framework does."""

    def __init__(self, body: Body) -> None:
        self.body = body

    def get_element(self, dtype: DType) -> ElementType:
        if not isinstance(dtype, ElementType):
            raise Unsupported(f"it has elements of {dtype}")
        return dtype

    def get_dtype(self, element: ElementType) -> DType:
        return element

    def check_arithmetic(self, dtype: DType) -> None:
        if not self.get_element(dtype).has_arithmetic:
            raise Unsupported(f"it computes with {dtype}")

    def constant(self, value: Number, dtype: DType) -> Scalar:
        """A Python number as an operand of `dtype`."""
        return self.literal(value, dtype)

    def convert(self, x: Scalar, dtype: DType) -> Scalar:
        """`x` in another dtype, as by a cast in C."""
        source, target = x.element, self.get_element(dtype)
        if target == BOOL:
            return x.compare("ne", 0)
        if source.is_float and target.is_float and source.itemsize == target.itemsize:
            return x.to(self.get_dtype(F32)).to(dtype)
        result = x.cast(dtype)
        # Adding 0 stops MLIR from folding an integer's rounding and a later one into a single
        # rounding. LLVM removes the addition.
        may_round = target.is_float and not source.is_float and source.itemsize >= target.itemsize
        return result + 0 if may_round else result

    def literal(self, value: Number, dtype: DType) -> Scalar:
        """An `arith.constant`, whatever the front end's rules are."""
        self.check_arithmetic(dtype)
        value = int(value) if isinstance(value, Integral) else value
        if not isinstance(value, Number):
            raise Unsupported(f"it computes with a {type(value).__name__}")
        return self.emit(f"arith.constant {format_literal(value, self.get_element(dtype))}", dtype)

    def emit(self, op: str, dtype: DType) -> Scalar:
        return Scalar(self, self.body.emit(op), dtype)

    def new_block_argument(self, dtype: DType) -> Scalar:
        return Scalar(self, self.body.new_name(), dtype)

    def from_index(self, index: Index) -> Scalar:
        return self.emit(f"arith.index_cast {index.name} : index to i64", self.get_dtype(I64))


@dataclass(frozen=True, eq=False)
class Scalar:
    """One number of a compiled program. The second operand of an operator is a `Scalar` or a Python
    number, and is converted to the dtype of the first. On bools, `+` is or and `*` is and."""

    writer: ScalarWriter
    name: str
    dtype: DType

    @property
    def element(self) -> ElementType:
        return self.writer.get_element(self.dtype)

    @property
    def type(self) -> str:
        return self.element.mlir

    def like(self, other: Scalar | Number) -> Scalar:
        """`other` in this scalar's dtype."""
        if isinstance(other, Scalar):
            return other.to(self.dtype)
        return self.writer.constant(other, self.dtype)

    def apply(self, op: str, *others: Scalar | Number) -> Scalar:
        """An op, such as `math.exp`, whose operands and result all have this dtype."""
        self.writer.check_arithmetic(self.dtype)
        operands = ", ".join([self.name, *(self.like(other).name for other in others)])
        return self.writer.emit(f"{op} {operands} : {self.type}", self.dtype)

    def _by_kind(self, floating: str, signed: str, unsigned: str = "", boolean: str = "") -> str:
        """Chooses an op's name. `boolean` defaults to `unsigned`, and that to `signed`."""
        if self.element.is_float:
            return floating
        if self.element.kind is Kind.BOOL and boolean:
            return boolean
        return signed if self.element.kind is Kind.SIGNED else unsigned or signed

    # Conversions.

    def to(self, dtype: DType) -> Scalar:
        """Converts by the front end's rules, which decide the rounding."""
        if self.dtype == dtype:
            return self
        self.writer.check_arithmetic(self.dtype)
        self.writer.check_arithmetic(dtype)
        return self.writer.convert(self, dtype)

    def cast(self, dtype: DType) -> Scalar:
        """At most one of `arith`'s casts: the step that `to` is built from."""
        source, target = self.element, self.writer.get_element(dtype)
        if source.mlir == target.mlir:
            return Scalar(self.writer, self.name, dtype)
        widens = source == BOOL or source.itemsize < target.itemsize
        if target.is_float:
            op = self._by_kind("extf" if widens else "truncf", "sitofp", "uitofp")
        elif source.is_float:
            op = "fptosi" if target.kind is Kind.SIGNED else "fptoui"
        elif widens:
            op = "extsi" if source.kind is Kind.SIGNED else "extui"
        else:
            op = "trunci"
        return self.writer.emit(f"arith.{op} {self.name} : {source.mlir} to {target.mlir}", dtype)

    def bitcast(self, dtype: DType) -> Scalar:
        target = self.writer.get_element(dtype).mlir
        return self.writer.emit(f"arith.bitcast {self.name} : {self.type} to {target}", dtype)

    def to_index(self) -> Index:
        return Index(self.writer.body.emit(f"arith.index_cast {self.name} : {self.type} to index"))

    # Comparisons.

    def compare(self, relation: str, other: Scalar | Number) -> Scalar:
        """`relation` is eq, ne, lt, le, gt or ge. Only ne holds of a NaN."""
        self.writer.check_arithmetic(self.dtype)
        if relation in ("eq", "ne"):
            op = self._by_kind("cmpf u" if relation == "ne" else "cmpf o", "cmpi ")
        else:
            op = self._by_kind("cmpf o", "cmpi s", "cmpi u")
        operands = f"{self.name}, {self.like(other).name} : {self.type}"
        return self.writer.emit(f"arith.{op}{relation}, {operands}", self.writer.get_dtype(BOOL))

    def choose(self, chosen: Scalar, otherwise: Scalar | Number) -> Scalar:
        """`chosen` if this bool is true, else `otherwise`."""
        operands = f"{self.name}, {chosen.name}, {chosen.like(otherwise).name}"
        return self.writer.emit(f"arith.select {operands} : {chosen.type}", chosen.dtype)

    def maximum(self, other: Scalar | Number) -> Scalar:
        return self.apply("arith." + self._by_kind("maximumf", "maxsi", "maxui", "ori"), other)

    def minimum(self, other: Scalar | Number) -> Scalar:
        return self.apply("arith." + self._by_kind("minimumf", "minsi", "minui", "andi"), other)

    def __lt__(self, other: Scalar | Number) -> Scalar:
        return self.compare("lt", other)

    def __le__(self, other: Scalar | Number) -> Scalar:
        return self.compare("le", other)

    def __gt__(self, other: Scalar | Number) -> Scalar:
        return self.compare("gt", other)

    def __ge__(self, other: Scalar | Number) -> Scalar:
        return self.compare("ge", other)

    def __bool__(self) -> bool:
        raise TypeError("a Scalar has no value until the program runs; use its choose method")

    # Arithmetic.

    def __add__(self, other: Scalar | Number) -> Scalar:
        return self.apply("arith." + self._by_kind("addf", "addi", boolean="ori"), other)

    def __sub__(self, other: Scalar | Number) -> Scalar:
        if self.element == BOOL:
            raise Unsupported("it subtracts bools")
        return self.apply("arith." + self._by_kind("subf", "subi"), other)

    def __mul__(self, other: Scalar | Number) -> Scalar:
        return self.apply("arith." + self._by_kind("mulf", "muli", boolean="andi"), other)

    def __truediv__(self, other: Scalar | Number) -> Scalar:
        """Integers round toward zero, and an integer divisor of 0 is an error."""
        return self.apply("arith." + self._by_kind("divf", "divsi", "divui"), other)

    def fmod(self, other: Scalar | Number) -> Scalar:
        """The remainder with the sign of the dividend, as in C."""
        return self.apply("arith." + self._by_kind("remf", "remsi", "remui"), other)

    def __neg__(self) -> Scalar:
        return self.apply("arith.negf") if self.element.is_float else self.like(0) - self

    def __and__(self, other: Scalar | Number) -> Scalar:
        return self._apply_bitwise("arith.andi", other)

    def __or__(self, other: Scalar | Number) -> Scalar:
        return self._apply_bitwise("arith.ori", other)

    def __xor__(self, other: Scalar | Number) -> Scalar:
        return self._apply_bitwise("arith.xori", other)

    def __invert__(self) -> Scalar:
        return self ^ (-1 if self.element.kind is Kind.SIGNED else self.element.integer_range[1])

    def _apply_bitwise(self, op: str, other: Scalar | Number) -> Scalar:
        if self.element.is_float:
            raise Unsupported("it takes the bits of a float")
        return self.apply(op, other)
