"""Element-wise ops. As in PyTorch, 16-bit floats are computed in f32 and rounded once."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._sympy.functions import Max, Min

from ..._ir import Scalar, Tensor, Unsupported, to_int_if_constant
from ..._ir.arrays.formulas import Formula, absolute, call, is_infinite, relate, round_by
from .._core.registry import converter
from .._core.sizes import product
from .._lowering import eager
from .._lowering.builder import Builder
from .._lowering.dtypes import category, promote, widen
from .._lowering.scalars import find_dtype, find_range

aten, prims = torch.ops.aten, torch.ops.prims


def find_common_dtype(*operands: Any) -> torch.dtype:
    def get_dtype(number: Any) -> torch.dtype:
        dtype = find_dtype(number)
        return torch.get_default_dtype() if dtype.is_floating_point else dtype

    tensors = [x for x in operands if isinstance(x, Tensor)]
    return promote(
        [x.dtype for x in tensors if x.rank > 0],
        [x.dtype for x in tensors if x.rank == 0],
        [get_dtype(x) for x in operands if not isinstance(x, Tensor)],
    )


@dataclass(frozen=True)
class Unrounded:
    """An operand that has the precision of the arithmetic, and not that of the result."""

    operand: Any


def compute(b: Builder, formula: Formula, *operands: Any, dtype: torch.dtype = None) -> Tensor:
    """The operands are converted to `dtype`, by default the result's, with no check."""
    common = dtype or b.dtype

    def convert(operand: Any, element: Any) -> Scalar:
        first = widen(common) if isinstance(operand, Unrounded) else common
        return b.coerce(element, first).to(widen(common))

    bare = (x.operand if isinstance(x, Unrounded) else x for x in operands)
    return b.map(lambda *given: formula(*map(convert, operands, given)).to(b.dtype), *bare)


def check_parameter(b: Builder, number: Any, is_unrounded: bool) -> Any:
    """A number that eager's kernel takes beside its operands, and checks."""
    if is_unrounded:
        return Unrounded(b.check(number, widen(b.dtype)))
    return b.check(number, b.dtype)


def keep_numbers_unrounded(*operands: Any) -> list[Any]:
    """CUDA's kernels do not round a Python number to the result's dtype."""
    return [x if isinstance(x, Tensor) else Unrounded(x) for x in operands]


def keep_factor_unrounded(b: Builder, x: Any, y: Any) -> list[Any]:
    """The operands of a product or a quotient. A CPU leaves the second unrounded, if it has one
    element."""
    if is_on_gpu(b):
        return keep_numbers_unrounded(x, y)
    return [x, y if isinstance(y, Tensor) and product(y.shape) != 1 else Unrounded(y)]


def rounded(b: Builder, x: Scalar) -> Scalar:
    """Rounds an intermediate value that eager's kernel holds in the result's dtype."""
    return x.to(b.dtype).to(x.dtype)


def is_on_gpu(b: Builder) -> bool:
    return bool(b.result.is_cuda)


@converter(aten._to_copy, prims.convert_element_type, moves=True)
def to(b: Builder, x: Tensor, *dtype: Any, **options: Any) -> Tensor:
    return b.convert(x, b.dtype)


def add_scaled(b: Builder, x: Any, y: Any, alpha: Any, subtracts: bool) -> Tensor:
    kind = category(find_dtype(alpha))
    if kind > max(category(b.dtype), 1) or (kind == 0 and b.dtype != torch.bool):
        raise Unsupported(f"it scales {b.dtype} by a number of another kind")
    operands = keep_numbers_unrounded(x, y) if is_on_gpu(b) else (x, y)
    if alpha == 1:
        return compute(b, operator.sub if subtracts else operator.add, *operands)

    def formula(x: Scalar, y: Scalar, alpha: Scalar) -> Scalar:
        return y.apply("math.fma", alpha, x) if x.dtype.is_floating_point else x + y * alpha

    alpha = check_parameter(b, -alpha if subtracts else alpha, is_on_gpu(b))
    return compute(b, formula, *operands, alpha)


@converter(aten.add.Tensor, aten.add.Scalar)
def add(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return add_scaled(b, x, y, alpha, subtracts=False)


@converter(aten.sub.Tensor, aten.sub.Scalar)
def sub(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    if any(isinstance(z, bool) or getattr(z, "dtype", None) == torch.bool for z in (x, y)):
        raise Unsupported("it subtracts bools")
    return add_scaled(b, x, y, alpha, subtracts=True)


@converter(aten.rsub)
def rsub(b: Builder, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return sub(b, y, x, alpha)


@converter(aten.mul.Tensor, aten.mul.Scalar)
def mul(b: Builder, x: Any, y: Any) -> Tensor:
    return compute(b, operator.mul, *keep_factor_unrounded(b, x, y))


def clamp_number(b: Builder, bound: Any, is_upper: bool) -> Any:
    if b.dtype.is_floating_point or find_dtype(bound) == torch.bool:
        return check_parameter(b, bound, is_on_gpu(b))
    low, high = find_range(b.dtype)
    if b.dtype == torch.int64:
        return bound
    if eager.clamp_accepts_wide_bounds():
        bound = saturate_bound(b, bound, high if is_upper else low, is_upper)
    b.require_of(bound, lambda x: (x >= low) & (x <= high), f"a bound that fits {b.dtype}")
    return bound


def saturate_bound(b: Builder, number: Any, limit: int, is_upper: bool) -> Any:
    if isinstance(number, Scalar):
        return number.minimum(limit) if is_upper else number.maximum(limit)
    return to_int_if_constant((Min if is_upper else Max)(number, limit))


def clamp_below(x: Scalar, low: Scalar) -> Scalar:
    """Unlike `maximum`, it keeps the sign of a zero that is not below a zero."""
    if not x.dtype.is_floating_point:
        return x.maximum(low)
    return ((x < low) | low.compare("ne", low)).choose(low, x)


def clamp_above(x: Scalar, high: Scalar) -> Scalar:
    if not x.dtype.is_floating_point:
        return x.minimum(high)
    return ((x > high) | high.compare("ne", high)).choose(high, x)


@converter(aten.clamp, aten.clamp_min)
def clamp(b: Builder, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    bounds = {is_upper: z for is_upper, z in ((False, low), (True, high)) if z is not None}
    steps: tuple[Formula, Formula] = (Scalar.maximum, Scalar.minimum)
    if not any(isinstance(z, Tensor) for z in bounds.values()):
        bounds = {is_upper: clamp_number(b, z, is_upper) for is_upper, z in bounds.items()}
        steps = (clamp_below, clamp_above)
    if b.dtype == torch.bool and (len(bounds) == 2 or steps[0] is clamp_below):
        raise Unsupported("it takes bools")

    def formula(x: Scalar, *limits: Scalar) -> Scalar:
        for is_upper, limit in zip(bounds, limits, strict=True):
            x = steps[is_upper](x, limit)
        return x

    return compute(b, formula, x, *bounds.values())


@converter(aten.clamp_max)
def clamp_max(b: Builder, x: Tensor, high: Any) -> Tensor:
    return clamp(b, x, None, high)


@converter(aten.where.self)
def where(b: Builder, condition: Tensor, x: Any, y: Any) -> Tensor:
    def choose(is_set: Scalar, x: Any, y: Any) -> Scalar:
        return is_set.to(torch.bool).choose(b.coerce(x, b.dtype), b.coerce(y, b.dtype))

    return b.map(choose, condition, x, y)


@converter(aten.masked_fill)
def masked_fill(b: Builder, x: Tensor, mask: Tensor, value: Any) -> Tensor:
    if mask.dtype != torch.bool:
        raise Unsupported("its mask is not of bools")
    if isinstance(value, Tensor) and value.rank > 0:
        raise Unsupported("its value is not of rank 0")
    return where(b, mask, b.check(value, x.dtype), x)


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


FUNCTIONS = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "erf", "atan2")
CURVES = ("sin", "cos", "tan", "tanh", "atan")


def register(convert: Callable[..., Tensor], **formulas: Formula) -> None:
    for name, formula in formulas.items():
        converter(getattr(aten, name))(partial(convert, formula))


register(
    compute_on_floats,
    **{name: call(name) for name in FUNCTIONS + CURVES},
    reciprocal=lambda x: x.like(1) / x,
    rsqrt=lambda x: x.like(1) / x.apply("math.sqrt"),
)
register(
    compute_on_numbers,
    **{name: round_by(name) for name in ("floor", "ceil", "trunc")},
    round=round_by("roundeven"),
    neg=operator.neg,
    abs=absolute,
    sign=lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),
)
register(
    compute_on_any,
    maximum=Scalar.maximum,
    minimum=Scalar.minimum,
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
