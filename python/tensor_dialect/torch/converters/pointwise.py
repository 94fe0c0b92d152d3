"""Element-wise ops. As in PyTorch, 16-bit floats are computed in f32 and rounded once."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy
import torch

from .._builder import Builder, Tensor
from .._dtypes import promote, widen
from .._scalars import Number, Scalar
from .._table import Unsupported, converter

aten, prims = torch.ops.aten, torch.ops.prims
Formula = Callable[..., Scalar]


def find_common_dtype(*operands: Any) -> torch.dtype:
    def get_dtype(number: Any) -> torch.dtype:
        if isinstance(number, bool) or getattr(number, "dtype", None) == torch.bool:
            return torch.bool
        return torch.int64 if isinstance(number, (int, sympy.Expr)) else torch.get_default_dtype()

    tensors = [x for x in operands if isinstance(x, Tensor)]
    return promote(
        [x.dtype for x in tensors if x.rank > 0],
        [x.dtype for x in tensors if x.rank == 0],
        [get_dtype(x) for x in operands if not isinstance(x, Tensor)],
    )


def compute(
    b: Builder, formula: Formula, *operands: Any, dtype: torch.dtype = None, rounds: bool = True
) -> Tensor:
    """The operands are rounded to `dtype`, by default the result's. Without `rounds`, numbers and
    tensors of rank 0 keep the precision of the arithmetic."""
    common = dtype or b.dtype

    def convert(operand: Any, element: Any) -> Scalar:
        is_rounded = rounds or (isinstance(operand, Tensor) and operand.rank > 0)
        return b.number(element, common if is_rounded else widen(common)).to(widen(common))

    return b.map(lambda *given: formula(*map(convert, operands, given)).to(b.dtype), *operands)


def is_on_gpu(b: Builder) -> bool:
    return bool(b.result.is_cuda)


@converter(aten._to_copy, prims.convert_element_type, moves=True)
def to(b: Builder, x: Tensor, *dtype: Any, **options: Any) -> Tensor:
    return b.cast(x, b.dtype)


def add_scaled(b: Builder, combine: Formula, x: Any, y: Any, alpha: Any) -> Tensor:
    if alpha == 1:
        return compute(b, combine, x, y, rounds=not is_on_gpu(b))
    if isinstance(alpha, float) and not b.dtype.is_floating_point:
        raise Unsupported("it scales integers by a float")
    return compute(b, lambda x, y, a: combine(x, y * a), x, y, alpha, rounds=not is_on_gpu(b))


@converter(aten.add.Tensor, aten.add.Scalar)
def add(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return add_scaled(b, operator.add, x, y, alpha)


@converter(aten.sub.Tensor, aten.sub.Scalar)
def sub(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    if any(isinstance(z, bool) or getattr(z, "dtype", None) == torch.bool for z in (x, y)):
        raise Unsupported("it subtracts bools")
    return add_scaled(b, operator.sub, x, y, alpha)


@converter(aten.rsub)
def rsub(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return sub(b, y, x, alpha)


@converter(aten.mul.Tensor, aten.mul.Scalar)
def mul(b: Builder, x: Any, y: Any) -> Tensor:
    return compute(b, operator.mul, x, y, rounds=False)


def check_divisor(b: Builder, y: Any) -> None:
    """Dividing integers by 0 or by -1 can stop the process."""
    is_positive = isinstance(y, (int, sympy.Expr)) and b.sizes.least(y) > 0
    if not b.dtype.is_floating_point and (b.dtype == torch.bool or not is_positive):
        raise Unsupported("it divides integers by what may not be positive")


def divide_toward_zero(x: Scalar, y: Scalar) -> Scalar:
    return (x / y).apply("math.trunc") if x.dtype.is_floating_point else x / y


def find_rest(x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    """With the sign of `x`; and whether that is not the sign of `y`."""
    rest = x.apply("arith." + x.pick("remf", "remsi", "remui"), y)
    return rest, rest.compare("ne", 0) & ((rest < 0) ^ (y < 0))


def modulo(x: Scalar, y: Scalar) -> Scalar:
    rest, is_opposite = find_rest(x, y)
    return is_opposite.choose(rest + y, rest)


def floor_divide(x: Scalar, y: Scalar) -> Scalar:
    """As in Python, it agrees with `modulo`."""
    rest, is_opposite = find_rest(x, y)
    whole = (x - rest) / y - is_opposite.to(x.dtype)
    if not x.dtype.is_floating_point:
        return whole
    return y.compare("eq", 0).choose(x / y, whole.apply("math.round").apply("math.copysign", x / y))


@converter(aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode)
def div(b: Builder, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode:
        if widen(b.dtype) != b.dtype:
            raise Unsupported("PyTorch rounds each of its steps to 16 bits")
        check_divisor(b, y)
        return compute(
            b, floor_divide if rounding_mode == "floor" else divide_toward_zero, x, y, rounds=False
        )
    if is_on_gpu(b) and not isinstance(y, Tensor):  # As PyTorch's kernel rounds.
        return compute(b, lambda x, y: x * (y.like(1) / y), x, y, rounds=False)
    return compute(b, operator.truediv, x, y, rounds=False)


@converter(aten.floor_divide)
def floor_divide_(b: Builder, x: Any, y: Any) -> Tensor:
    return div(b, x, y, "floor")


@converter(aten.remainder.Tensor, aten.remainder.Scalar)
def remainder(b: Builder, x: Any, y: Any) -> Tensor:
    check_divisor(b, y)
    return compute(b, modulo, x, y)


@converter(aten.fmod.Tensor, aten.fmod.Scalar)
def fmod(b: Builder, x: Any, y: Any) -> Tensor:
    check_divisor(b, y)
    return compute(b, lambda x, y: find_rest(x, y)[0], x, y)


POWERS: dict[Number, Formula] = {
    0: lambda x: x.like(1),
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: lambda x: x.apply("math.sqrt"),
    -0.5: lambda x: x.like(1) / x.apply("math.sqrt"),
    -1: lambda x: x.like(1) / x,
    -2: lambda x: x.like(1) / (x * x),
}


@converter(aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(b: Builder, x: Any, y: Any) -> Tensor:
    if isinstance(y, Number) and y in POWERS and (y >= 0 or b.dtype.is_floating_point):
        return compute(b, POWERS[y], x)
    if not b.dtype.is_floating_point:
        raise Unsupported("it takes a power of integers")
    return compute(b, lambda x, y: x.apply("math.powf", y), x, y)


@converter(aten.clamp, aten.clamp_min)
def clamp(b: Builder, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    if low is None:
        return compute(b, Scalar.minimum, x, high)
    if high is None:
        return compute(b, Scalar.maximum, x, low)
    return compute(b, lambda x, low, high: x.maximum(low).minimum(high), x, low, high)


@converter(aten.hardtanh)
def hardtanh(b: Builder, x: Tensor, low: Any = -1, high: Any = 1) -> Tensor:
    if not x.dtype.is_floating_point:
        raise Unsupported("it takes integers")
    return clamp(b, x, low, high)


@converter(aten.where.self)
def where(b: Builder, condition: Tensor, x: Any, y: Any) -> Tensor:
    def choose(is_set: Scalar, x: Any, y: Any) -> Scalar:
        return is_set.to(torch.bool).choose(b.number(x, b.dtype), b.number(y, b.dtype))

    return b.map(choose, condition, x, y)


@converter(aten.masked_fill)
def masked_fill(b: Builder, x: Tensor, mask: Tensor, value: Any) -> Tensor:
    if mask.dtype != torch.bool:
        raise Unsupported("its mask is not of bools")
    return where(b, mask, value, x)


@converter(aten.gelu)
def gelu(b: Builder, x: Tensor, approximate: str = "none") -> Tensor:
    def formula(x: Scalar) -> Scalar:
        if approximate == "none":
            return x * 0.5 * ((x * math.sqrt(0.5)).apply("math.erf") + 1)
        inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
        return x * 0.5 * (inner.apply("math.tanh") + 1)

    return compute_on_floats(formula, b, x)


def compute_on_floats(formula: Formula, b: Builder, *operands: Any) -> Tensor:
    if not b.dtype.is_floating_point:
        raise Unsupported("it takes integers")
    return compute(b, formula, *operands)


def compute_on_numbers(formula: Formula, b: Builder, *operands: Any) -> Tensor:
    if b.dtype == torch.bool:
        raise Unsupported("it takes bools")
    return compute(b, formula, *operands)


def compute_on_any(formula: Formula, b: Builder, *operands: Any) -> Tensor:
    return compute(b, formula, *operands)


def compute_truth(formula: Formula, b: Builder, *operands: Any) -> Tensor:
    return b.map(lambda *given: formula(*(x.to(torch.bool) for x in given)), *operands)


def compare(formula: Formula, b: Builder, *operands: Any) -> Tensor:
    return compute(b, formula, *operands, dtype=find_common_dtype(*operands))


def call(name: str) -> Formula:
    return lambda *operands: operands[0].apply(f"math.{name}", *operands[1:])


def round_by(name: str) -> Formula:
    return lambda x: x.apply(f"math.{name}") if x.dtype.is_floating_point else x


def relate(relation: str) -> Formula:
    return lambda x, y: x.compare(relation, y)


def absolute(x: Scalar) -> Scalar:
    return x.apply("math.absf") if x.dtype.is_floating_point else (x < 0).choose(-x, x)


def is_infinite(x: Scalar) -> Scalar:
    return absolute(x).compare("eq", math.inf) if x.dtype.is_floating_point else x.compare("ne", x)


def sigmoid(x: Scalar) -> Scalar:
    return x.like(1) / ((-x).apply("math.exp") + 1)


FUNCTIONS = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "erf", "atan2")
CURVES = ("sin", "cos", "tan", "tanh", "atan")


def register(convert: Callable[..., Tensor], **formulas: Formula) -> None:
    for name, formula in formulas.items():
        converter(getattr(aten, name))(partial(convert, formula))


register(
    compute_on_floats,
    **{name: call(name) for name in FUNCTIONS + CURVES},
    reciprocal=POWERS[-1],
    rsqrt=POWERS[-0.5],
    sigmoid=sigmoid,
    silu=lambda x: x / ((-x).apply("math.exp") + 1),
    sigmoid_backward=lambda gradient, y: gradient * (y.like(1) - y) * y,
    tanh_backward=lambda gradient, y: gradient * (y.like(1) - y * y),
)
register(
    compute_on_numbers,
    **{name: round_by(name) for name in ("floor", "ceil", "trunc")},
    round=round_by("roundeven"),
    neg=operator.neg,
    abs=absolute,
    sign=lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),
    relu=lambda x: (x < 0).choose(x.like(0), x),
    threshold_backward=lambda gradient, x, limit: (x <= limit).choose(x.like(0), gradient),
)
register(
    compute_on_any,
    maximum=Scalar.maximum,
    minimum=Scalar.minimum,
    clamp_max=Scalar.minimum,
    bitwise_and=operator.and_,
    bitwise_or=operator.or_,
    bitwise_xor=operator.xor,
    bitwise_not=operator.invert,
)
register(
    compute_truth,
    logical_and=operator.and_,
    logical_or=operator.or_,
    logical_xor=operator.xor,
    logical_not=operator.invert,
)
register(
    compare,
    **{name: relate(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    isnan=lambda x: x.compare("ne", x),
    isinf=is_infinite,
)
