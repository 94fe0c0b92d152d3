"""Calls of ufuncs. NumPy chooses the types, and 16-bit floats are computed in f32."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..._ir import Scalar, Tensor, Unsupported
from ..._ir.arrays import formulas as f
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.elements import BOOL
from ..._programs import get_element
from ..array import Array, as_array, as_destination, get_weak_type, promote
from ..numbers import Symbolic
from ..tracing import implements
from .formulas import FORMULAS, RELATIONS
from .views import is_fortran


def fits(number: Any, dtype: Any) -> Any:
    """For a Python integer. One that depends on data is taken to."""
    if isinstance(number, Array) or (isinstance(number, Symbolic) and number.hint is None):
        return True
    return np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def convert(x: Any, dtype: Any) -> Tensor:
    """An operand. A Python integer must fit."""
    with np.errstate(over="ignore"):
        return as_array(x, dtype).tensor


def read_operands(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> list[Any]:
    operands = [x if get_weak_type(x) else as_array(x) for x in inputs]
    if all(map(get_weak_type, operands)):
        return [Array.computed(as_array(x).tensor) for x in operands]
    for number, x in enumerate(operands if ufunc in RELATIONS else ()):
        other = operands[1 - number]
        if get_weak_type(x) is int and other.dtype.kind in "iu":
            # Such a comparison is exact, whatever the integer is.
            if isinstance(x, Array) or (isinstance(x, Symbolic) and x.hint is None):
                operands[number] = Array.computed(as_array(x).tensor)
            elif not fits(x, other.dtype):
                operands[number] = math.inf if x > 0 else -math.inf
    return operands


@implements((np.ufunc, "__call__"))
def call(
    b: ArrayBuilder,
    ufunc: np.ufunc,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: Any = "K",
) -> Any:
    if ufunc not in FORMULAS:
        raise Unsupported("td.jit does not have this function")
    out = inputs[ufunc.nin :] or (out if isinstance(out, tuple) else (out,) * ufunc.nout)
    outputs = [x if x is None else as_destination(x) for x in out]
    inputs, formulas = inputs[: ufunc.nin], FORMULAS[ufunc]
    operands = read_operands(ufunc, inputs)
    given = (
        *(get_weak_type(x) or x.dtype for x in operands),
        *(x if x is None else x.dtype for x in outputs),
    )
    fixed: dict[str, Any] = (
        {}
        if dtype is None
        else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    )
    dtypes = ufunc.resolve_dtypes(given, casting=casting, **fixed)
    tensors = [convert(x, own) for x, own in zip(operands, dtypes, strict=False)]
    if ufunc is np.power and type(exponent := operands[1]) in (int, float):
        if exponent < 0 and dtypes[0].kind == "i":
            raise ValueError("Integers to negative integer powers are not allowed.")
        formulas, tensors = partial(f.power_by_constant, exponent=exponent), tensors[:1]
    results = []
    for number, formula in enumerate(formulas if isinstance(formulas, tuple) else [formulas]):
        value = evaluate(b, formula, tensors, dtypes[ufunc.nin + number])
        if (destination := outputs[number]) is not None:
            store(b, destination, value, where)
            results.append(destination)
        elif order == "K":
            results.append(Array.like(value, operands))
        else:
            flipped = is_fortran(b, Array.new(value), order)
            results.append(Array.computed(value, range(value.rank)[:: -1 if flipped else 1]))
    return results[0] if len(results) == 1 else tuple(results)


def evaluate(b: ArrayBuilder, formula: f.Formula, tensors: list[Tensor], dtype: Any) -> Tensor:
    def compute(*elements: Scalar) -> Scalar:
        is_exact = formula in (FORMULAS[np.nextafter], FORMULAS[np.spacing])
        operands = elements if is_exact else (x.to(widen(x.dtype)) for x in elements)
        return formula(*operands).to(get_element(dtype))

    return b.apply(compute, *tensors)


def choose(b: ArrayBuilder, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return b.apply(lambda is_set, x, y: is_set.to(BOOL).choose(x, y), condition, chosen, otherwise)


def store(b: ArrayBuilder, destination: Array, value: Tensor, where: Any = True) -> None:
    """Leading dimensions of size 1 may be added to the value, or dropped."""
    old = destination.tensor
    for size in value.shape[: max(value.rank - old.rank, 0)]:
        b.require_equal(size, 1, f"a value that broadcasts into shape {b.describe(old.shape)}")
    value = moves.drop(b, value, range(value.rank - old.rank))
    value = b.broadcast_to(b.cast(value, old.dtype), old.shape)
    if where is not True:
        value = choose(b, b.broadcast_to(as_array(where).tensor, old.shape), value, old)
    destination.assign(value)


@implements(np.copyto)
def copyto(
    b: ArrayBuilder, dst: Any, src: Any, casting: Any = "same_kind", where: Any = True
) -> None:
    destination = as_destination(dst)
    value = promote(destination, src)[1] if get_weak_type(src) else as_array(src).tensor
    if not np.can_cast(value.dtype.name, destination.dtype, casting):
        raise TypeError(f"cannot cast {value.dtype} to {destination.dtype} by the rule {casting!r}")
    store(b, destination, value, where)


@implements((np.ufunc, "outer"))
def outer(b: ArrayBuilder, ufunc: np.ufunc, first: Any, second: Any, **kwargs: Any) -> Any:
    x, y = as_array(first), as_array(second)
    return call(b, ufunc, x.reshape(*x.shape, *[1] * y.ndim) if x.ndim else x, y, **kwargs)
