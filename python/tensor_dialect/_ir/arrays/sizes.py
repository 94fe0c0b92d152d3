"""Sizes that an example call can decide questions about, under guards."""

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..body import Index
from ..polynomials import Polynomial, PolynomialSizeWriter, get_terms
from ..scalars import ScalarWriter
from ..sizes import Size

Arguments = Sequence[Any]
OPERATORS: dict[str, Callable[[int, int], int]] = {
    "minsi": min,
    "maxsi": max,
    "floordivsi": operator.floordiv,
}


def substitute(size: Size, read: Callable[[int], int]) -> int:
    return sum(factor * math.prod(map(read, symbols)) for symbols, factor in get_terms(size))


def get_symbol(size: Polynomial) -> int:
    return size.terms[0][0][0]


@dataclass
class Guards:
    """What a program assumes of its arguments. It outlives the builder."""

    # How the value of a symbol is found on the host.
    sources: dict[int, Callable[[Arguments], int]] = field(default_factory=dict)
    conditions: dict[Hashable, Callable[[Arguments], bool]] = field(default_factory=dict)

    def evaluate(self, size: Size, arguments: Arguments) -> int:
        return substitute(size, lambda symbol: self.sources[symbol](arguments))

    def hold(self, arguments: Arguments) -> bool:
        """In the order of the trace, so that a divisor is tested before its quotient."""
        return all(condition(arguments) for condition in self.conditions.values())


class GuardedSizeWriter(PolynomialSizeWriter):
    """A symbol that comes from the arguments has a hint: its value in the call that is traced. A
    question that only the hints can answer adds a guard. Of other sizes the answer is None, and the
    program must work either way."""

    def __init__(self, scalars: ScalarWriter) -> None:
        super().__init__(scalars)
        self.guards = Guards()
        self._hints: dict[int, int] = {}
        # For the symbols whose lower bound is not 0.
        self._least: dict[int, float] = {}
        self._derived: dict[tuple[Any, ...], Size] = {}

    def new_symbol(self, read: Callable[[], Index], least: float = -math.inf) -> Size:
        size = self.define(None, read)
        self._least[get_symbol(size)] = least
        return size

    def bind(self, symbol: Polynomial, hint: int, source: Callable[[Arguments], int]) -> None:
        self._hints[get_symbol(symbol)] = hint
        self.guards.sources[get_symbol(symbol)] = source

    def find_hint(self, size: Size) -> int | None:
        try:
            return substitute(size, self._hints.__getitem__)
        except KeyError:
            return None

    def lower_bound(self, size: Size) -> Size:
        bound: float = 0
        for symbols, factor in get_terms(size):
            least = [self._least.get(symbol, 0) for symbol in symbols]
            if symbols and (factor < 0 or min(least) < 0):
                return -math.inf
            bound += factor * math.prod(least)
        return bound

    def _decide(self, size: Size, relation: Callable[[int, int], bool]) -> bool | None:
        hint, guards = self.find_hint(size), self.guards
        if hint is None:
            return None
        answer = relation(hint, 0)
        if not isinstance(size, int):
            guards.conditions[size, relation] = lambda arguments: (
                relation(guards.evaluate(size, arguments), 0) == answer
            )
        return answer

    def is_equal(self, a: Size, b: Size) -> bool | None:
        if self.lower_bound(a - b) > 0 or self.lower_bound(b - a) > 0:
            return False
        return self._decide(a - b, operator.eq)

    def is_at_most(self, a: Size, b: Size) -> bool | None:
        if self.lower_bound(b - a) >= 0 or self.lower_bound(a - b) > 0:
            return bool(self.lower_bound(b - a) >= 0)
        return self._decide(b - a, operator.ge)

    def specialize(self, size: Size) -> int | None:
        """The size's value, to which the program is then tied."""
        hint = self.find_hint(size)
        if hint is not None:
            self.is_equal(size, hint)
        return hint

    def _derive(self, op: str, a: Size, b: Size, least: float) -> Size:
        if (op, a, b) not in self._derived:
            size = self.new_symbol(lambda: self.emit_arith(op, self.emit(a), self.emit(b)), least)
            first, second, guards = self.find_hint(a), self.find_hint(b), self.guards
            if first is not None and second is not None:
                self.bind(
                    size,
                    OPERATORS[op](first, second),
                    lambda given: OPERATORS[op](*(guards.evaluate(x, given) for x in (a, b))),
                )
            self._derived[op, a, b] = size
        return self._derived[op, a, b]

    def minimum(self, a: Size, b: Size) -> Size:
        if self.lower_bound(a - b) >= 0:
            return b
        if (is_first := self.is_at_most(a, b)) is not None:
            return a if is_first else b
        return self._derive("minsi", a, b, min(self.lower_bound(a), self.lower_bound(b)))

    def maximum(self, a: Size, b: Size) -> Size:
        if self.lower_bound(b - a) >= 0:
            return b
        if (is_first := self.is_at_most(b, a)) is not None:
            return a if is_first else b
        return self._derive("maxsi", a, b, max(self.lower_bound(a), self.lower_bound(b)))

    def unless_one(self, a: Size, b: Size) -> Size:
        """`a`, or `b` if that is 1: the size to which the two are broadcast."""

        def read() -> Index:
            is_one = self.emit_op(f"arith.cmpi eq, {self.emit(a)}, {self.emit(1)} : index")
            return self.emit_op(f"arith.select {is_one}, {self.emit(b)}, {self.emit(a)} : index")

        key = ("select", *sorted((a, b), key=get_terms))
        if key not in self._derived:
            size = self._derived[key] = self.new_symbol(read, 0)
            for part in (a, b):
                self._derived[("select", *sorted((size, part), key=get_terms))] = size
        return self._derived[key]

    def floor_divide(self, a: Size, b: Size) -> Size:
        if self.is_equal(b, 0):
            raise ZeroDivisionError("a size is divided by 0")
        if isinstance(a, int) and isinstance(b, int):
            return a // b
        if (quotient := divide_exactly(a, b)) is not None:
            return quotient
        is_natural = min(self.lower_bound(a), self.lower_bound(b)) >= 0
        return self._derive("floordivsi", a, b, 0 if is_natural else -math.inf)

    def ceil_divide(self, a: Size, b: Size) -> Size:
        """For a positive divisor."""
        return self.floor_divide(a + b - 1, b)

    def modulo(self, a: Size, b: Size) -> Size:
        return a - self.floor_divide(a, b) * b


def divide_exactly(a: Size, b: Size) -> Size | None:
    """The quotient, if `b` is one term that each term of `a` contains."""
    if a == b:
        return 1
    (divisors, divisor), *others = get_terms(b)
    quotient: Size = 0
    for symbols, factor in get_terms(a):
        left = list(symbols)
        for symbol in divisors:
            if symbol not in left:
                return None
            left.remove(symbol)
        if others or factor % divisor:
            return None
        quotient += Polynomial(((tuple(left), 1),)) * (factor // divisor)
    return quotient
