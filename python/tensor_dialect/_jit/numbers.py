"""Python's numbers, where they come from sizes or arguments and so differ between calls."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._ir import Size, Tensor
from .._ir.arrays.sizes import Arguments
from .._ir.elements import F64, I64
from .tracing import Traced, dispatch, get_trace

# Python's integers do not wrap. Those below this can be added without a check.
LARGEST = 2**56
ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
)
OTHER_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert")


def fingerprint(value: Any) -> Any:
    """Equal only for numbers that no program can tell apart."""
    return value.hex() if isinstance(value, float) else (type(value), value)


class Symbolic(Traced):
    """An int or a float. Arithmetic keeps it symbolic, a comparison adds a guard, and any other use
    ties the program to its value."""

    def __init__(
        self, hint: Any, evaluate: Callable[[Arguments], Any], size: Size | None = None
    ) -> None:
        """`hint` is None for a size that depends on data."""
        self.hint, self.evaluate, self.size = hint, evaluate, size
        self._guards = get_trace().b.sizes.guards

    @property
    def kind(self) -> type:
        return float if self.size is None else int

    def get_original_class(self) -> type:
        return self.kind

    @cached_property
    def tensor(self) -> Tensor:
        trace = get_trace()
        if self.size is None:
            return trace.b.full([], trace.add_float(self.evaluate), F64)
        return trace.b.full([], self.size, I64)

    def defer(self) -> Callable[[], Any] | None:
        return None if self.hint is None else self.specialize

    def specialize(self) -> Any:
        evaluate, wanted = self.evaluate, fingerprint(self.hint)
        self._guards.conditions[evaluate] = lambda given: fingerprint(evaluate(given)) == wanted
        return self.hint

    def __repr__(self) -> str:
        return "?" if self.hint is None else repr(self.specialize())

    def __hash__(self) -> int:
        return hash(self._as_number())

    def __bool__(self) -> bool:
        return bool(compute(operator.ne, self, 0))

    def __round__(self, digits: int | None = None) -> Any:
        return compute(round, self, digits)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __getattr__(self, name: str) -> Any:
        """Such as `bit_length`."""
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(f"{self.kind.__name__!r} object has no attribute {name!r}")
        return getattr(self._as_number(), name)


def from_size(size: Size) -> Any:
    if isinstance(size, int):
        return size
    sizes = get_trace().b.sizes
    guards = sizes.guards
    return Symbolic(sizes.find_hint(size), lambda given: guards.evaluate(size, given), size)


def from_host(hint: Any, evaluate: Callable[[Arguments], Any]) -> Any:
    """A number that each call computes before the program runs."""
    trace, kind = get_trace(), type(hint)

    def fits(value: Any) -> bool:
        return type(value) is kind and (kind is float or (kind is int and abs(value) < LARGEST))

    if not fits(hint):
        return Symbolic(hint, evaluate).specialize()
    trace.b.sizes.guards.conditions[evaluate, "fits"] = lambda given: fits(evaluate(given))
    return Symbolic(hint, evaluate, trace.add_integer(hint, evaluate) if kind is int else None)


def compute_size(operation: Any, operands: list[Size]) -> Any:
    """None for what is not arithmetic on sizes."""
    sizes = get_trace().b.sizes
    if operation in (operator.add, operator.sub, operator.neg):
        return from_size(operation(*operands))
    if operation is operator.mul:
        product = operands[0] * operands[1]
        limits = sizes.is_at_most(product, LARGEST), sizes.is_at_most(-LARGEST, product)
        return None if False in limits else from_size(product)
    if operation in (operator.floordiv, operator.mod):
        return from_size((sizes.floor_divide, sizes.modulo)[operation is operator.mod](*operands))
    if operation in (operator.eq, operator.ne):
        answer = sizes.is_equal(*operands)
        return None if answer is None else answer == (operation is operator.eq)
    if operation in (operator.le, operator.lt, operator.ge, operator.gt):
        low, high = operands if operation in (operator.le, operator.lt) else operands[::-1]
        return sizes.is_at_most(low + (operation in (operator.lt, operator.gt)), high)
    return None


def as_number(size: Symbolic) -> Any:
    """A size that depends on data, as a weak scalar."""
    return dispatch(np.asarray, size).item()


def compute(operation: Any, *operands: Any) -> Any:
    if not all(
        isinstance(x, Symbolic) or type(x) in (bool, int, float, complex, type(None))
        for x in operands
    ):
        return NotImplemented
    sizes = [x.size if isinstance(x, Symbolic) else x for x in operands]
    if all(x is not None and not isinstance(x, float | complex) for x in sizes):
        is_small = all(abs(x) < LARGEST for x in sizes if isinstance(x, int))
        if is_small and (result := compute_size(operation, sizes)) is not None:
            return result
    if any(isinstance(x, Symbolic) and x.hint is None for x in operands):
        if operation in (math.floor, math.ceil, math.trunc):
            return operands[0]
        if operation.__module__ == "math":
            return NotImplemented
        return operation(*(as_number(x) if isinstance(x, Symbolic) else x for x in operands))
    hint = operation(*(x.hint if isinstance(x, Symbolic) else x for x in operands))
    readers = [x.evaluate if isinstance(x, Symbolic) else lambda given, x=x: x for x in operands]
    return from_host(hint, lambda given: operation(*(read(given) for read in readers)))


def define_operators() -> None:
    def define(name: str) -> None:
        operation = getattr(operator, f"__{name}__", None) or getattr(math, name)
        setattr(Symbolic, f"__{name}__", lambda *given: compute(operation, *given))
        if name in ARITHMETIC:
            setattr(Symbolic, f"__r{name}__", lambda x, y: compute(operation, y, x))

    for name in (*ARITHMETIC, *OTHER_OPERATORS, "floor", "ceil", "trunc"):
        define(name)


define_operators()
