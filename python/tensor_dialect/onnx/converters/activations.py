"""Activation functions."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from ..._ir import Scalar, Tensor, Unsupported
from ..._ir.arrays import formulas as f
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import BOOL, F64
from .._registry import converter, expand
from .._values import Value
from .elementwise import choose_by, compute


def activation(op: str) -> Callable[[f.Formula], f.Formula]:
    """The formula's keywords are the op's attributes."""

    def register(formula: f.Formula) -> f.Formula:
        def convert(b: ArrayBuilder, *operands: Tensor, **attributes: Any) -> Tensor:
            return compute(b, lambda *given: formula(*given, **attributes), *operands)

        own = list(inspect.signature(convert).parameters.values())[:2]
        keywords = [
            x for x in inspect.signature(formula).parameters.values() if x.kind == x.KEYWORD_ONLY
        ]
        convert.__signature__ = inspect.Signature(own + keywords)  # type: ignore[attr-defined]
        converter(op)(convert)
        return formula

    return register


activation("Relu")(lambda x: x.maximum(0))
activation("Sigmoid")(f.sigmoid)
activation("PRelu")(lambda x, slope: (x < 0).choose(x * slope, x))
activation("LeakyRelu")(lambda x, *, alpha: (x < 0).choose(x * alpha, x))
activation("ThresholdedRelu")(lambda x, *, alpha: (x > alpha).choose(x, 0))
activation("Softsign")(lambda x: x / (f.absolute(x) + 1))
activation("Swish")(lambda x, *, alpha: x * f.sigmoid(x * alpha))
activation("HardSwish")(lambda x: x * hard_sigmoid(x, alpha=1 / 6, beta=0.5))
activation("Selu")(lambda x, *, alpha, gamma: elu(x, alpha=alpha) * gamma)
activation("Celu")(lambda x, *, alpha: (x < 0).choose((x / alpha).apply("math.expm1") * alpha, x))
activation("Mish")(lambda x: x * softplus(x).apply("math.tanh"))
expand("SwiGLU", "GeGLU")


@activation("HardSigmoid")
def hard_sigmoid(x: Scalar, *, alpha: float, beta: float) -> Scalar:
    return (x * alpha + beta).minimum(1).maximum(0)


@activation("Elu")
def elu(x: Scalar, *, alpha: float) -> Scalar:
    return (x < 0).choose(x.apply("math.expm1") * alpha, x)


@activation("Softplus")
def softplus(x: Scalar) -> Scalar:
    return f.add_logarithms(x, x.like(0))


@activation("Shrink")
def shrink(x: Scalar, *, bias: float, lambd: float) -> Scalar:
    x = x if x.element.is_float else x.to(F64)
    return (x < -lambd).choose(x + bias, (x > lambd).choose(x - bias, 0))


@activation("Gelu")
def gelu(x: Scalar, *, approximate: str) -> Scalar:
    if choose_by("approximate", approximate, none=False, tanh=True):
        curve = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply("math.tanh")
    else:
        curve = (x * math.sqrt(0.5)).apply("math.erf")
    return x * 0.5 * (curve + 1)


@converter("Dropout", moves=True)
def dropout(
    b: ArrayBuilder,
    x: Tensor,
    ratio: Value | None = None,
    training_mode: Value | None = None,
    *,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    if training_mode and training_mode.number and (ratio is None or ratio.number):
        raise Unsupported("it draws random numbers")
    return x, b.full(x.shape, True, BOOL)
