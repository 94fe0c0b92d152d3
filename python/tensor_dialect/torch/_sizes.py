"""Sizes as sympy expressions. Nothing here adds a guard to the graph."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._sympy import functions
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from ._scalars import NEEDS, Code
from ._table import Unsupported

Size = Any  # An int, or a sympy expression.
Shape = tuple[Size, ...]
DIVISIONS = (functions.FloorDiv, functions.Mod, functions.PythonMod, sympy.Mod)
POLYNOMIALS = (sympy.Add, sympy.Mul, sympy.Pow)
# Any arithmetic that is safe for sizes up to this needs no check for overflow.
LARGEST_SIZE = 2**48
COMBINATIONS = (
    (sympy.Add, "addi"),
    (sympy.Mul, "muli"),
    ((sympy.Max, functions.Max), "maxsi"),
    ((sympy.Min, functions.Min), "minsi"),
)


# For each ShapeEnv, the symbols that are known to be multiples, such as `7 * q`.
MULTIPLES: "WeakKeyDictionary[Any, dict[Any, Size]]" = WeakKeyDictionary()


def plain(size: Size) -> Size:
    return int(size) if isinstance(size, sympy.Integer) else size


def read_size(size: Any) -> Size:
    if not isinstance(size, torch.SymInt):
        return plain(size)
    # A guard on a compound size, such as `s // 2 == 1`, leaves its expression as it is.
    hint = size.node.hint
    if hint in (0, 1) and statically_known_true(size == hint):
        return hint
    return plain(size.node.expr.xreplace(MULTIPLES.get(size.node.shape_env, {})))


def read_shape(sizes: Iterable[Any]) -> Shape:
    return tuple(map(read_size, sizes))


def product(sizes: Iterable[Size]) -> Size:
    return plain(sympy.Mul(*sizes))


def are_same(a: Size, b: Size) -> bool:
    return bool(a == b or sympy.expand(a - b) == 0)


def find_symbols(sizes: Iterable[Size]) -> set[Any]:
    return {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())}


def is_arithmetic(size: Size) -> bool:
    """Whether `Sizes.emit` knows every operation in it."""
    if isinstance(size, (int, sympy.Integer)):
        return bool(abs(size) < 2**63)
    if isinstance(size, sympy.Symbol):
        return bool(size.is_integer)
    if isinstance(size, sympy.Pow):
        return bool(size.exp.is_Integer and size.exp > 0 and is_arithmetic(size.base))
    if isinstance(size, DIVISIONS) and not size.args[1].is_positive:
        return False
    is_known = isinstance(size, (DIVISIONS, *(kinds for kinds, _ in COMBINATIONS)))
    return is_known and all(map(is_arithmetic, size.args))


def find_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions of a dense tensor, outermost first; None for any other."""

    def unclamp(size: Size) -> Size:
        """Dense strides take a size of 0 for 1."""
        if isinstance(size, int):
            return size
        return size.replace(lambda e: isinstance(e, functions.Max) and e.args[0] == 1, drop_one)

    def drop_one(clamped: Size) -> Size:
        return functions.Max(*clamped.args[1:])

    sizes = [1 if size == 0 else unclamp(size) for size in read_shape(tensor.shape)]
    strides = [unclamp(stride) for stride in read_shape(tensor.stride())]
    left, order, dense = list(reversed(range(len(sizes)))), [], 1
    while fitting := [dim for dim in left if are_same(strides[dim], dense)]:
        dim = min(fitting, key=lambda dim: sizes[dim] != 1)
        left.remove(dim)
        order.append(dim)
        dense = dense * sizes[dim]
    if any(sizes[dim] != 1 for dim in left) and 0 not in read_shape(tensor.shape):
        return None
    return (order + left)[::-1]


def learn_from_view(before: Sequence[Any], after: Sequence[Any]) -> None:
    """A view of `[s, t]` as `[s // 7, 7, t]` proves that `s` is a multiple of 7: no factor exceeds
    the size that it is taken from, so the products are equal only if each division is exact."""
    symbolic = [size for size in after if isinstance(size, torch.SymInt)]
    if not symbolic:
        return
    found = {}
    for size in symbolic:
        quotient = size.node.expr
        if isinstance(quotient, functions.FloorDiv) and quotient.args[1].is_Integer:
            symbol, unit = quotient.args
            units = sympy.Symbol(f"q{symbol}", integer=True, positive=True)
            if symbol.is_Symbol and symbol.is_positive and unit > 1:
                found[symbol] = unit * (1 if read_size(size) == 1 else units)
    known = MULTIPLES.setdefault(symbolic[0].node.shape_env, {})
    whole, parts = (sympy.Mul(*read_shape(sizes)) for sizes in (before, after))
    is_product = all(factor.is_Atom and factor.is_positive for factor in whole.as_powers_dict())
    has_all = {size.args[0] for size in parts.atoms(functions.FloorDiv)} == found.keys()
    if is_product and has_all and whole.xreplace(found) == parts.xreplace(found):
        known.update({symbol: size for symbol, size in found.items() if symbol not in known})


def solve(size: Size) -> tuple[Any, int] | None:
    """The symbol that a size is a multiple of, and the factor."""
    if not isinstance(size, sympy.Expr):
        return None
    factor, symbol = size.as_coeff_Mul()
    return (symbol, int(factor)) if factor > 0 and factor % 1 == 0 and symbol.is_Symbol else None


def guess_range(symbol: Any) -> Any:
    return ValueRanges(int(bool(symbol.is_positive)) if symbol.is_nonnegative else -int_oo, int_oo)


class Sizes:
    """Writes sizes as `index` values.

    Each symbol is clamped to the least value that its guards allow. That changes nothing, and lets
    the compiler prove what PyTorch knows: that a size is not 1, or that a slice is within bounds.
    """

    def __init__(self, code: Code, shape_env: Any, request: Callable[[Any], str]) -> None:
        self.code = code
        self.shape_env = shape_env
        # Gives the value of a symbol that has no definition yet.
        self.request = request
        self.definitions: dict[Any, Callable[[], str]] = {}

        self.emitted: dict[Size, str] = {}
        self.checked: set[Size] = set()

    def op(self, text: str) -> str:
        return self.code.emit(text, at_top=True)

    def arith(self, op: str, *operands: str) -> str:
        return reduce(lambda a, b: self.op(f"arith.{op} {a}, {b} : index"), operands)

    def find_range(self, symbol: Any) -> Any:
        return self.shape_env.var_to_range.get(symbol) or guess_range(symbol)

    def least(self, size: Size) -> Size:
        if isinstance(size, int):
            return size
        ranges = {symbol: self.find_range(symbol) for symbol in size.free_symbols}
        return plain(bound_sympy(size, ranges).lower)

    def is_counted(self, size: Size) -> bool:
        """Whether it depends on the data, so that no guard covers it."""
        return any(map(self.shape_env.is_unbacked_symint, find_symbols([size])))

    def define(self, size: Size, emit: Callable[[], str]) -> Size:
        """Tells where a size can be read. One that cannot be computed gets a symbol of its own."""
        if size is None or not is_arithmetic(size):
            size = sympy.Dummy(integer=True, nonnegative=True)
        if solved := solve(size):
            self.definitions.setdefault(solved[0], lambda: self.divide(emit(), solved[1]))
        return size

    def divide(self, value: str, factor: int) -> str:
        return value if factor == 1 else self.arith("divsi", value, self.emit(factor))

    def emit(self, size: Size) -> str:
        size = plain(size)
        if isinstance(size, POLYNOMIALS) and size not in self.checked and is_arithmetic(size):
            self.checked.add(size)
            self.check_range(size)
        return self.emit_wrapping(size)

    def check_range(self, size: Size) -> None:
        """Python's integers do not wrap. A term may, if the whole fits."""
        ranges = {symbol: self.find_range(symbol) for symbol in size.free_symbols}
        for symbol, known in ranges.items():
            if symbol.is_nonnegative or (self.is_counted(symbol) and known.lower >= 0):
                ranges[symbol] = ValueRanges(
                    known.lower, max(min(known.upper, LARGEST_SIZE), known.lower)
                )
        bounds = bound_sympy(size, ranges)
        if max(-bounds.lower, bounds.upper) >= 2**63:
            limit = self.op(f"arith.constant {2**63}.0 : f64")
            fits = self.op(f"arith.cmpf olt, {self.emit_magnitude(size)}, {limit} : f64")
            self.code.top.append(f'cf.assert {fits}, "{NEEDS}integers of at most 64 bits"')

    def emit_magnitude(self, size: Size) -> str:
        """An upper bound, as an f64."""
        if not isinstance(size, POLYNOMIALS):
            number = self.op(f"arith.index_cast {self.emit(size)} : index to i64")
            return self.op(f"math.absf {self.op(f'arith.sitofp {number} : i64 to f64')} : f64")
        parts = [size.base] * int(size.exp) if isinstance(size, sympy.Pow) else size.args
        op = "addf" if isinstance(size, sympy.Add) else "mulf"
        magnitudes = map(self.emit_magnitude, parts)
        return reduce(lambda a, b: self.op(f"arith.{op} {a}, {b} : f64"), magnitudes)

    def emit_wrapping(self, size: Size) -> str:
        size = plain(size)
        if size not in self.emitted:
            if not is_arithmetic(size):
                raise Unsupported(f"it needs the size {size}")
            self.emitted[size] = self.compute(size)
        return self.emitted[size]

    def compute(self, size: Size) -> str:
        if isinstance(size, int):
            return self.op(f"arith.constant {size} : index")
        if isinstance(size, sympy.Symbol):
            return self.read(size)
        if isinstance(size, sympy.Pow):
            return self.arith("muli", *[self.emit_wrapping(size.base)] * int(size.exp))
        if isinstance(size, DIVISIONS):
            a, b = map(self.emit, size.args)
            quotient = self.arith("divsi" if self.least(size.args[0]) >= 0 else "floordivsi", a, b)
            if isinstance(size, functions.FloorDiv):
                return quotient
            return self.arith("subi", a, self.arith("muli", quotient, b))
        op = next(op for kinds, op in COMBINATIONS if isinstance(size, kinds))
        emit = self.emit_wrapping if isinstance(size, POLYNOMIALS) else self.emit
        return self.arith(op, *map(emit, size.args))

    def read(self, symbol: Any) -> str:
        value = self.definitions[symbol]() if symbol in self.definitions else self.request(symbol)
        # The range of a size that depends on the data is only asserted later.
        if not symbol.is_positive or str(symbol).startswith("u"):
            return value
        return self.arith("maxsi", value, self.emit(max(self.least(symbol), 1)))

    def spell(self, sizes: Sequence[Size]) -> str:
        """A list of constants and values."""
        sizes = [plain(size) for size in sizes]
        return ", ".join(str(s) if isinstance(s, int) else self.emit(s) for s in sizes)

    def spell_dynamic(self, sizes: Sequence[Size]) -> str:
        return self.spell([size for size in sizes if not isinstance(plain(size), int)])
