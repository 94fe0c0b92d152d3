"""Sizes as sympy expressions. Nothing here adds a guard to the graph."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._sympy import functions

from ..._ir import Shape, Size, to_int_if_constant

# For each ShapeEnv, the symbols that are known to be multiples, such as `7 * q`.
MULTIPLES: "WeakKeyDictionary[Any, dict[Any, Size]]" = WeakKeyDictionary()


def read_size(size: Any) -> Size:
    if not isinstance(size, torch.SymInt):
        return to_int_if_constant(size)
    # A guard on a compound size, such as `s // 2 == 1`, leaves its expression as it is.
    hint = size.node.hint
    if hint in (0, 1) and statically_known_true(size == hint):
        return hint
    return to_int_if_constant(size.node.expr.xreplace(MULTIPLES.get(size.node.shape_env, {})))


def read_shape(sizes: Iterable[Any]) -> Shape:
    return tuple(map(read_size, sizes))


def product(sizes: Iterable[Size]) -> Size:
    return to_int_if_constant(sympy.Mul(*sizes))


def are_equal(a: Size, b: Size) -> bool:
    return bool(a == b or sympy.expand(a - b) == 0)


def find_symbols(sizes: Iterable[Size]) -> set[Any]:
    return {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())}


def find_symbolic_squeezed_sizes(
    shape: Shape, dims: int | Sequence[int] | None = None
) -> list[Size]:
    """The sizes that a `squeeze` would drop if they were 1, and that are symbolic."""
    named = range(len(shape)) if dims is None else [dims] if isinstance(dims, int) else dims
    return [shape[dim] for dim in named if shape and not isinstance(shape[dim], int)]


def find_dense_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions of a dense tensor, outermost first; None for any other."""

    def unclamp(size: Size) -> Size:
        """Dense strides are products of `max(1, size)`; this removes the `max`."""
        if isinstance(size, int):
            return size
        return size.replace(lambda e: isinstance(e, functions.Max) and e.args[0] == 1, drop_one)

    def drop_one(clamped: Size) -> Size:
        return functions.Max(*clamped.args[1:])

    sizes = [1 if size == 0 else unclamp(size) for size in read_shape(tensor.shape)]
    strides = [unclamp(stride) for stride in read_shape(tensor.stride())]
    left, order, dense = list(reversed(range(len(sizes)))), [], 1
    while fitting := [dim for dim in left if are_equal(strides[dim], dense)]:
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


def as_multiple_of_symbol(size: Size) -> tuple[Any, int] | None:
    """The symbol and the factor of a size such as `7 * s0`; None for any other form."""
    if not isinstance(size, sympy.Expr):
        return None
    factor, symbol = size.as_coeff_Mul()
    return (symbol, int(factor)) if factor > 0 and factor % 1 == 0 and symbol.is_Symbol else None
