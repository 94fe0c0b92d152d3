"""The builder's default symbolic sizes, for front ends that have none of their own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .body import Index
from .scalars import ScalarWriter
from .sizes import Size, SizeWriter, to_int_if_constant

# A product of symbols, as their sorted numbers, and its coefficient.
Term = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Polynomial:
    """A sum of terms in canonical order, so that equal polynomials compare equal. `3 * s0 * s1 + 2`
    has the terms `((), 2)` and `((0, 1), 3)`. Arithmetic whose result is constant gives an int."""

    terms: tuple[Term, ...]

    def __add__(self, other: Polynomial | int) -> Polynomial | int:
        return add_terms([*self.terms, *get_terms(other)])

    def __mul__(self, other: Polynomial | int) -> Polynomial | int:
        return add_terms(
            (tuple(sorted(a + b)), m * n) for a, m in self.terms for b, n in get_terms(other)
        )

    def __neg__(self) -> Polynomial | int:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial | int:
        return self + -other

    def __rsub__(self, other: int) -> Polynomial | int:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


def get_terms(size: Polynomial | int) -> tuple[Term, ...]:
    return size.terms if isinstance(size, Polynomial) else (((), int(size)),)


def add_terms(terms: Iterable[Term]) -> Polynomial | int:
    totals: Counter[tuple[int, ...]] = Counter()
    for symbols, coefficient in terms:
        totals[symbols] += coefficient
    kept = tuple(sorted(term for term in totals.items() if term[1]))
    return Polynomial(kept) if any(symbols for symbols, _ in kept) else totals[()]


class PolynomialSizeWriter(SizeWriter):
    """Each symbol is a size of some tensor. Arithmetic on sizes wraps at 64 bits."""

    def __init__(self, scalars: ScalarWriter) -> None:
        super().__init__(scalars)
        self._read_symbol: list[Callable[[], Index]] = []
        self._emitted: dict[Size, Index] = {}

    def define(self, size: Size | None, read: Callable[[], Index]) -> Size:
        if size is not None:
            return size
        self._read_symbol.append(read)
        return make_symbol(len(self._read_symbol) - 1)

    def normalize(self, size: Size) -> Size:
        return to_int_if_constant(size)

    def lower_bound(self, size: Size) -> Size:
        terms = dict(get_terms(size))
        constant = terms.pop((), 0)
        return constant if all(coefficient > 0 for coefficient in terms.values()) else -math.inf

    def emit(self, size: Size) -> Index:
        size = to_int_if_constant(size)
        if size not in self._emitted:
            self._emitted[size] = self._compute(size)
        return self._emitted[size]

    def _compute(self, size: Polynomial | int) -> Index:
        if isinstance(size, int):
            return self.emit_constant(size)
        if len(size.terms) > 1:
            return self.emit_arith("addi", *(self.emit(add_terms([term])) for term in size.terms))
        ((symbols, coefficient),) = size.terms
        if coefficient == 1 and len(symbols) == 1:
            return self._read_symbol[symbols[0]]()
        factors = [*map(make_symbol, symbols), *([] if coefficient == 1 else [coefficient])]
        return self.emit_arith("muli", *map(self.emit, factors))


def make_symbol(number: int) -> Polynomial:
    return Polynomial((((number,), 1),))
