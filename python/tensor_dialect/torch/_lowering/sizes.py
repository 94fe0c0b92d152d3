"""Writes PyTorch's symbolic sizes, which are sympy expressions, as `index` values."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from ..._ir import Index, Scalar, ScalarWriter, Size, SizeWriter, Unsupported, to_int_if_constant
from .._core.sizes import as_multiple_of_symbol, find_symbols
from .._failures import NEEDS

DIVISIONS = (functions.FloorDiv, functions.Mod, functions.PythonMod, sympy.Mod)
POLYNOMIALS = (sympy.Add, sympy.Mul, sympy.Pow)
# Any arithmetic that is safe for sizes up to this needs no check for overflow.
LARGEST_SIZE = 2**48
VARIADIC_OPS = (
    (sympy.Add, "addi"),
    (sympy.Mul, "muli"),
    ((sympy.Max, functions.Max), "maxsi"),
    ((sympy.Min, functions.Min), "minsi"),
)


def can_emit(size: Size) -> bool:
    """Whether `SympySizeWriter.emit` supports every operation in the size."""
    if isinstance(size, (int, sympy.Integer)):
        return bool(abs(size) < 2**63)
    if isinstance(size, sympy.Symbol):
        return bool(size.is_integer)
    if isinstance(size, sympy.Pow):
        return bool(size.exp.is_Integer and size.exp > 0 and can_emit(size.base))
    if isinstance(size, DIVISIONS) and not size.args[1].is_positive:
        return False
    is_known = isinstance(size, (DIVISIONS, *(kinds for kinds, _ in VARIADIC_OPS)))
    return is_known and all(map(can_emit, size.args))


def guess_range(symbol: Any) -> Any:
    return ValueRanges(int(bool(symbol.is_positive)) if symbol.is_nonnegative else -int_oo, int_oo)


class SympySizeWriter(SizeWriter):
    """Each symbol is clamped to the least value that its guards allow. That changes no value, and
    lets the compiler prove what PyTorch knows: that a size is not 1, or that a slice is in bounds.
    """

    def __init__(
        self, scalars: ScalarWriter, shape_env: Any, request: Callable[[Any], Index]
    ) -> None:
        """`request` gives the value of a symbol that `define` has not seen."""
        super().__init__(scalars)
        self.shape_env = shape_env
        self._request = request
        self._definitions: dict[Any, Callable[[], Index]] = {}
        self._emitted: dict[Size, Index] = {}
        self._checked: set[Size] = set()

    def normalize(self, size: Size) -> Size:
        return to_int_if_constant(sympy.expand(size))

    def lower_bound(self, size: Size) -> Size:
        if isinstance(size, int):
            return size
        return to_int_if_constant(bound_sympy(size, self._find_ranges(size)).lower)

    def _find_ranges(self, size: Size) -> dict[Any, Any]:
        return {
            symbol: self.shape_env.var_to_range.get(symbol) or guess_range(symbol)
            for symbol in size.free_symbols
        }

    def depends_on_data(self, size: Size) -> bool:
        """Whether the size has an unbacked symbol, which no guard covers."""
        return any(map(self.shape_env.is_unbacked_symint, find_symbols([size])))

    def define(self, size: Size | None, read: Callable[[], Index]) -> Size:
        """A size that cannot be computed from its symbols gets a new symbol too."""
        if size is None or not can_emit(size):
            size = sympy.Dummy(integer=True, nonnegative=True)
        if multiple := as_multiple_of_symbol(size):
            symbol, factor = multiple
            self._definitions.setdefault(symbol, lambda: self.divide(read(), factor))
        return size

    def divide(self, value: Index, factor: int) -> Index:
        return value if factor == 1 else self.emit_arith("divsi", value, self.emit(factor))

    def emit(self, size: Size) -> Index:
        size = to_int_if_constant(size)
        if isinstance(size, POLYNOMIALS) and size not in self._checked and can_emit(size):
            self._checked.add(size)
            self._check_overflow(size)
        return self._emit_unchecked(size)

    def _check_overflow(self, size: Size) -> None:
        """Python's integers do not wrap. A term may wrap here, if the whole size fits 64 bits."""
        ranges = self._find_ranges(size)
        for symbol, known in ranges.items():
            if symbol.is_nonnegative or (self.depends_on_data(symbol) and known.lower >= 0):
                ranges[symbol] = ValueRanges(
                    known.lower, max(min(known.upper, LARGEST_SIZE), known.lower)
                )
        bounds = bound_sympy(size, ranges)
        if max(-bounds.lower, bounds.upper) >= 2**63:
            with self.body.in_entry_block():
                limit = self.scalars.literal(2.0**63, torch.float64)
                fits = self._emit_magnitude(size) < limit
                self.body.append(NEEDS.format_assert(fits.name, "integers of at most 64 bits"))

    def _emit_magnitude(self, size: Size) -> Scalar:
        """An upper bound of the size's absolute value, as an f64."""
        if not isinstance(size, POLYNOMIALS):
            return self.scalars.from_index(self.emit(size)).cast(torch.float64).apply("math.absf")
        parts = [size.base] * int(size.exp) if isinstance(size, sympy.Pow) else size.args
        combine = Scalar.__add__ if isinstance(size, sympy.Add) else Scalar.__mul__
        return reduce(combine, map(self._emit_magnitude, parts))

    def _emit_unchecked(self, size: Size) -> Index:
        size = to_int_if_constant(size)
        if size not in self._emitted:
            if not can_emit(size):
                raise Unsupported(f"it needs the size {size}")
            self._emitted[size] = self._compute(size)
        return self._emitted[size]

    def _compute(self, size: Size) -> Index:
        if isinstance(size, int):
            return self.emit_constant(size)
        if isinstance(size, sympy.Symbol):
            return self._read_symbol(size)
        if isinstance(size, sympy.Pow):
            return self.emit_arith("muli", *[self._emit_unchecked(size.base)] * int(size.exp))
        if isinstance(size, DIVISIONS):
            a, b = map(self.emit, size.args)
            op = "divsi" if self.lower_bound(size.args[0]) >= 0 else "floordivsi"
            quotient = self.emit_arith(op, a, b)
            if isinstance(size, functions.FloorDiv):
                return quotient
            return self.emit_arith("subi", a, self.emit_arith("muli", quotient, b))
        op = next(op for kinds, op in VARIADIC_OPS if isinstance(size, kinds))
        emit = self._emit_unchecked if isinstance(size, POLYNOMIALS) else self.emit
        return self.emit_arith(op, *map(emit, size.args))

    def _read_symbol(self, symbol: Any) -> Index:
        read = self._definitions.get(symbol)
        value = read() if read else self._request(symbol)
        # The range of an unbacked symbol is asserted only later, so it cannot be relied on here.
        if not symbol.is_positive or str(symbol).startswith("u"):
            return value
        return self.emit_arith("maxsi", value, self.emit(max(self.lower_bound(symbol), 1)))
