"""Arithmetic, comparisons and logic. 16-bit floats are computed in f32."""

import functools
import operator
from typing import Any

from ..._ir import ElementType, Scalar, Tensor
from ..._ir.arrays import formulas as f
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.elements import BOOL, F64
from .._registry import converter
from .._values import Value

# Those that the host can apply to sizes too.
FORMULAS: dict[str, f.Formula] = {
    **{name.capitalize(): f.call(name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    **{name.title(): f.call(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"A{name}": f.call(f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "Erf": lambda x: (x if x.element.is_float else x.to(F64)).apply("math.erf").to(x.dtype),
    "Floor": f.round_by("floor"),
    "Ceil": f.round_by("ceil"),
    "Round": f.round_by("roundeven"),
    "Abs": f.absolute,
    "Neg": operator.neg,
    "Sign": f.sign,
    "Reciprocal": lambda x: x.like(1) / x,
    "IsNaN": f.is_nan,
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Equal": f.relate("eq"),
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    **dict.fromkeys(("And", "BitwiseAnd"), operator.and_),
    **dict.fromkeys(("Or", "BitwiseOr"), operator.or_),
    **dict.fromkeys(("Xor", "BitwiseXor"), operator.xor),
    **dict.fromkeys(("Not", "BitwiseNot"), operator.invert),
    "Max": lambda *given: functools.reduce(Scalar.maximum, given),
    "Min": lambda *given: functools.reduce(Scalar.minimum, given),
    "Sum": lambda *given: functools.reduce(operator.add, given),
    "Mean": lambda *given: functools.reduce(operator.add, given) / len(given),
}


def evaluate(formula: f.Formula, dtype: ElementType, *elements: Scalar) -> Scalar:
    result = formula(*(x.to(widen(x.dtype)) for x in elements))
    return result if result.dtype == BOOL else result.to(dtype)


def compute(b: ArrayBuilder, formula: f.Formula, *operands: Tensor) -> Tensor:
    """The result is a bool, or has the first operand's type."""
    return b.apply(functools.partial(evaluate, formula, operands[0].dtype), *operands)


def define(op: str, formula: f.Formula) -> None:
    converter(op)(lambda b, *operands: compute(b, formula, *operands))


for entry in FORMULAS.items():
    define(*entry)


@converter("Mod")
def mod(b: ArrayBuilder, x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    return compute(b, Scalar.fmod if fmod else f.modulo_with_signed_zero, x, y)


@converter("Pow")
def power(b: ArrayBuilder, x: Tensor, y: Value) -> Tensor:
    def raise_to(base: Scalar, exponent: Scalar) -> Scalar:
        if base.element.is_float == y.dtype.is_float and base.element.itemsize >= y.dtype.itemsize:
            return f.power(base, base.like(exponent))
        is_float = base.element.is_float or y.dtype.is_float
        return f.power(*(z.to(F64) if is_float else z for z in (base, exponent)))

    constant = y.constant
    if constant is not None and constant in range(-2, 5) and x.element.is_float:
        return compute(b, lambda base, _: f.power_by_constant(base, constant), x, y.tensor)
    return compute(b, raise_to, x, y.tensor)


@converter("BitShift")
def bit_shift(b: ArrayBuilder, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    is_left = choose_by("direction", direction, LEFT=True, RIGHT=False)
    return compute(b, functools.partial(f.shift, is_left=is_left), x, y)


@converter("IsInf")
def is_inf(b: ArrayBuilder, x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    def test(element: Scalar) -> Scalar:
        is_wanted = (element < 0) & bool(detect_negative) | (element > 0) & bool(detect_positive)
        return f.is_infinite(element) & is_wanted

    return compute(b, test, x)


@converter("Where", moves=True)
def where(b: ArrayBuilder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.apply(Scalar.choose, condition, x, y)


@converter("Clip")
def clip(b: ArrayBuilder, x: Tensor, low: Value | None = None, high: Value | None = None) -> Tensor:
    for limit, bound in ((Scalar.maximum, low), (Scalar.minimum, high)):
        x = x if bound is None else compute(b, limit, x, bound.scalar)
    return x


def choose_by(attribute: str, value: str, /, **choices: Any) -> Any:
    if value not in choices:
        raise ValueError(f"its {attribute} is {value!r}, and not one of {', '.join(choices)}")
    return choices[value]
