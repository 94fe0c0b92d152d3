"""Calls of ufuncs. NumPy chooses the types, and 16-bit floats are computed in f32."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from ..._ir import Scalar, Tensor, Unsupported
from ..._ir.arrays import formulas as f
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.sorting import get_signed
from ..._ir.elements import BOOL, F64, I64, U64, Kind
from ..._programs import get_element
from ..array import Array, as_array, as_destination, get_weak_type, promote
from ..layouts import keep_order
from ..numbers import Symbolic
from ..tracing import get_trace, implements
from .views import is_fortran


def or_zero(divide: f.Formula) -> f.Formula:
    """An integer divisor of 0 gives 0."""

    def formula(x: Scalar, y: Scalar) -> Scalar:
        if x.element.is_float:
            return divide(x, y)
        is_zero = y.compare("eq", 0)
        return (~is_zero).choose(divide(x, y + is_zero), 0)

    return formula


def power(x: Scalar, y: Scalar) -> Scalar:
    if y.element.kind is Kind.SIGNED:
        get_trace().b.require(y >= 0, "powers of integers that are not negative")
    return f.power(x, y)


def reciprocal(x: Scalar) -> Scalar:
    return or_zero(operator.truediv)(x.like(1), x)


def compare(relation: str, x: Scalar, y: Scalar) -> Scalar:
    """NumPy compares an int64 with a uint64 exactly."""
    if x.dtype == y.dtype:
        return x.compare(relation, y)
    is_negative, order = (x < 0) | (y < 0), (-1, 0) if x.dtype == I64 else (0, -1)
    return (~is_negative).choose(
        x.to(U64).compare(relation, y), getattr(operator, relation)(*order)
    )


def ignore_nan(extreme: f.Formula) -> f.Formula:
    return lambda x, y: f.is_nan(x).choose(y, f.is_nan(y).choose(x, extreme(x, y)))


def hypot(x: Scalar, y: Scalar) -> Scalar:
    x, y = f.absolute(x), f.absolute(y)
    large, small = x.maximum(y), x.minimum(y)
    ratio = small.compare("eq", 0).choose(small, small / large)
    length = large * (ratio * ratio + 1).apply("math.sqrt")
    return (f.is_infinite(x) | f.is_infinite(y)).choose(x.like(math.inf), length)


def split_fraction(x: Scalar) -> Scalar:
    return f.is_infinite(x).choose(x.like(0), x - x.apply("math.trunc")).apply("math.copysign", x)


def scale(factor: float) -> f.Formula:
    return lambda x: x * factor


CURVES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
SAME_NAMES = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "copysign")
RELATIONS = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
# A ufunc with several results has a formula for each.
FORMULAS: dict[Any, Any] = {
    **{getattr(np, name): f.call(name) for name in SAME_NAMES + CURVES},
    **{getattr(np, f"arc{name}"): f.call(f"a{name}") for name in (*CURVES, "tan2")},
    **{getattr(np, name): f.round_by(name) for name in ("floor", "ceil", "trunc")},
    **{ufunc: partial(compare, relation) for ufunc, relation in RELATIONS.items()},
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: or_zero(f.divide_down),
    np.remainder: or_zero(f.modulo_with_signed_zero),
    np.divmod: (or_zero(f.divide_down), or_zero(f.modulo_with_signed_zero)),
    np.fmod: or_zero(Scalar.fmod),
    np.modf: (split_fraction, f.call("trunc")),
    np.power: power,
    np.float_power: power,
    np.square: lambda x: x * x,
    np.reciprocal: reciprocal,
    np.negative: operator.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.absolute: lambda x: x if x.dtype == BOOL else f.absolute(x),
    np.fabs: f.absolute,
    np.sign: f.sign,
    np.signbit: lambda x: x.bitcast(get_signed(x.dtype)) < 0,
    np.rint: f.round_by("roundeven"),
    np.maximum: Scalar.maximum,
    np.minimum: Scalar.minimum,
    np.fmax: ignore_nan(Scalar.maximum),
    np.fmin: ignore_nan(Scalar.minimum),
    np.hypot: hypot,
    np.heaviside: lambda x, y: x.compare("eq", 0).choose(y, f.sign(x).maximum(0)),
    np.logaddexp: f.add_logarithms,
    np.logaddexp2: lambda x, y: f.add_logarithms(x * math.log(2), y * math.log(2)) / math.log(2),
    np.ldexp: lambda x, n: scale_by_power(x.to(F64), n.to(I64)),
    **dict.fromkeys((np.deg2rad, np.radians), scale(math.pi / 180)),
    **dict.fromkeys((np.rad2deg, np.degrees), scale(180 / math.pi)),
    np.isnan: f.is_nan,
    np.isinf: f.is_infinite,
    np.isfinite: lambda x: ~(f.is_nan(x) | f.is_infinite(x)),
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.bitwise_count: lambda x: f.absolute(x).apply("math.ctpop"),
    np.left_shift: partial(f.shift, is_left=True),
    np.right_shift: partial(f.shift, is_left=False),
    np.logical_and: f.as_truth(operator.and_),
    np.logical_or: f.as_truth(operator.or_),
    np.logical_xor: f.as_truth(operator.xor),
    np.logical_not: f.as_truth(operator.invert),
}


def scale_by_power(x: Scalar, exponent: Scalar) -> Scalar:
    """In three steps, since 2 to the exponent may not be an f64."""
    exponent = exponent.minimum(3000).maximum(-3000)
    third = exponent / 3
    for part in (exponent - third * 2, third, third):
        x = x * (part + 1023).apply("arith.shli", 52).bitcast(F64)
    return x


def fits(number: Any, dtype: Any) -> Any:
    """For a Python integer. One that depends on data is taken to."""
    if isinstance(number, Array) or (isinstance(number, Symbolic) and number.hint is None):
        return True
    return np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def convert(b: ArrayBuilder, x: Any, dtype: Any) -> Tensor:
    """An operand. A Python integer must fit."""
    if get_weak_type(x) is int and dtype.kind in "iu" and not fits(x, dtype):
        raise OverflowError(f"Python integer {x} out of bounds for {dtype}")
    if not isinstance(x, int | float | complex):
        return b.cast(as_array(x).tensor, get_element(dtype))
    with np.errstate(over="ignore"):
        return as_array(np.array(x).astype(dtype) if dtype.kind == "b" else x, dtype).tensor


def find_common_order(rank: int, operands: Any) -> list[int]:
    return keep_order(rank, [(x.tensor.shape, x.layout) for x in operands if isinstance(x, Array)])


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
    fixed = (
        {}
        if dtype is None
        else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    )
    dtypes = ufunc.resolve_dtypes(given, casting=casting, **fixed)
    tensors = [convert(b, x, own) for x, own in zip(operands, dtypes, strict=False)]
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
            results.append(Array.computed(value, find_common_order(value.rank, operands)))
        else:
            flipped = is_fortran(b, Array.new(value), order)
            results.append(Array.computed(value, range(value.rank)[:: -1 if flipped else 1]))
    return results[0] if len(results) == 1 else tuple(results)


def evaluate(b: ArrayBuilder, formula: f.Formula, tensors: list[Tensor], dtype: Any) -> Tensor:
    def compute(*elements: Scalar) -> Scalar:
        return formula(*(x.to(widen(x.dtype)) for x in elements)).to(get_element(dtype))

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
