"""Activation functions, and their gradients."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..._ir import Scalar, Tensor, Unsupported
from ..._ir.arrays.formulas import Formula
from .._core.registry import converter
from .._lowering.builder import Builder
from .pointwise import (
    check_parameter,
    clamp,
    clamp_above,
    clamp_below,
    compute_on_floats,
    compute_on_numbers,
    is_on_gpu,
    register,
    rounded,
)

aten = torch.ops.aten
GELU_CUBIC, GELU_SCALE = 0.044715, math.sqrt(2 / math.pi)


def activate(b: Builder, formula: Formula, tensors: list[Tensor], *numbers: Any) -> Tensor:
    """`formula` gets the elements, and then the numbers with the precision of the arithmetic."""
    if any(x.dtype != b.dtype for x in tensors):
        raise Unsupported("its operands differ in dtype")
    parameters = (check_parameter(b, number, is_unrounded=True) for number in numbers)
    return compute_on_floats(formula, b, *tensors, *parameters)


def register_plain(**formulas: Formula) -> None:
    """For ops that take only tensors."""

    def make(formula: Formula) -> Callable[..., Tensor]:
        return lambda b, *tensors: activate(b, formula, list(tensors))

    for name, formula in formulas.items():
        converter(getattr(aten, name))(make(formula))


def zero_if(condition: Scalar, x: Scalar) -> Scalar:
    return condition.choose(x.like(0), x)


def sigmoid(x: Scalar) -> Scalar:
    return x.like(1) / ((-x).apply("math.exp") + 1)


def soften(x: Scalar) -> Scalar:
    return x.apply("math.exp").apply("math.log1p")


# Piecewise linear functions.


@converter(aten.hardtanh)
def hardtanh(b: Builder, x: Tensor, low: Any = -1, high: Any = 1) -> Tensor:
    if not x.dtype.is_floating_point:
        raise Unsupported("it takes integers")
    return clamp(b, x, low, high)


@converter(aten.hardtanh_backward)
def hardtanh_backward(b: Builder, gradient: Tensor, x: Tensor, low: Any, high: Any) -> Tensor:
    def formula(gradient: Scalar, x: Scalar, low: Scalar, high: Scalar) -> Scalar:
        return zero_if((x <= low) | (x >= high), gradient)

    return activate(b, formula, [gradient, x], low, high)


@converter(aten.threshold)
def threshold(b: Builder, x: Tensor, limit: Any, value: Any) -> Tensor:
    def formula(x: Scalar, limit: Scalar, value: Scalar) -> Scalar:
        return (x <= limit).choose(value, x)

    limit = check_parameter(b, limit, not is_on_gpu(b))
    return compute_on_numbers(formula, b, x, limit, b.check(value, b.dtype))


@converter(aten.threshold_backward)
def threshold_backward(b: Builder, gradient: Tensor, x: Tensor, limit: Any) -> Tensor:
    def formula(gradient: Scalar, x: Scalar, limit: Scalar) -> Scalar:
        return zero_if(x <= limit, gradient)

    return compute_on_numbers(formula, b, gradient, x, check_parameter(b, limit, not is_on_gpu(b)))


def leak(passed: Scalar, x: Scalar, slope: Scalar) -> Scalar:
    return (x > 0).choose(passed, passed * slope)


@converter(aten.leaky_relu)
def leaky_relu(b: Builder, x: Tensor, slope: Any = 0.01) -> Tensor:
    return activate(b, lambda x, slope: leak(x, x, slope), [x], slope)


@converter(aten.leaky_relu_backward)
def leaky_relu_backward(
    b: Builder, gradient: Tensor, x: Tensor, slope: Any, is_result: bool
) -> Tensor:
    if is_result:
        b.require_of(slope, lambda slope: slope >= 0, "a slope that is not negative")
    return activate(b, leak, [gradient, x], slope)


@converter(aten._prelu_kernel_backward)
def prelu_backward(b: Builder, gradient: Tensor, x: Tensor, slope: Tensor) -> list[Tensor]:
    def of_slope(gradient: Scalar, x: Scalar, slope: Scalar) -> Scalar:
        return zero_if(x > 0, x * gradient)

    return b.make_results(lambda n: activate(b, (leak, of_slope)[n], [gradient, x, slope]))


def ramp(x: Scalar) -> Scalar:
    """Six times the hard sigmoid."""
    return clamp_above(clamp_below(x + 3, x.like(0)), x.like(6))


def take_sixth(b: Builder, x: Scalar) -> Scalar:
    return x * x.like(1 / 6).to(torch.float32) if is_on_gpu(b) else x / 6


@converter(aten.hardsigmoid)
def hardsigmoid(b: Builder, x: Tensor) -> Tensor:
    return activate(b, lambda x: take_sixth(b, ramp(x)), [x])


@converter(aten.hardswish)
def hardswish(b: Builder, x: Tensor) -> Tensor:
    return activate(b, lambda x: take_sixth(b, x * ramp(x)), [x])


def hardsigmoid_gradient(gradient: Scalar, x: Scalar) -> Scalar:
    return ((x > -3) & (x < 3)).choose(gradient * x.like(1 / 6).to(torch.float32), 0)


def hardswish_gradient(gradient: Scalar, x: Scalar) -> Scalar:
    return zero_if(x <= -3, (x < 3).choose(gradient * (x / 3 + 0.5), gradient))


# Smooth functions.


def bend(x: Scalar, alpha: Scalar, scale: Scalar, rate: Scalar) -> Scalar:
    return (x < 0).choose((x * rate).apply("math.expm1") * (alpha * scale), x * scale)


@converter(aten.elu)
def elu(b: Builder, x: Tensor, alpha: Any = 1, scale: Any = 1, rate: Any = 1) -> Tensor:
    return activate(b, bend, [x], alpha, scale, rate)


@converter(aten.celu)
def celu(b: Builder, x: Tensor, alpha: Any = 1.0) -> Tensor:
    if not isinstance(alpha, (int, float)) or alpha == 0:
        raise Unsupported("its alpha is 0, or no constant")
    return elu(b, x, alpha, 1, 1 / alpha)


@converter(aten.elu_backward)
def elu_backward(
    b: Builder, gradient: Tensor, alpha: Any, scale: Any, rate: Any, is_result: bool, x: Tensor
) -> Tensor:
    def formula(gradient: Scalar, x: Scalar, alpha: Scalar, scale: Scalar, rate: Scalar) -> Scalar:
        if is_result:
            below = gradient * rate * (x + alpha * scale)
        else:
            below = gradient * rate * (alpha * scale) * (x * rate).apply("math.exp")
        return (x <= 0).choose(below, gradient * scale)

    if is_result:
        b.require_of(alpha, lambda alpha: alpha >= 0, "an alpha that is not negative")
    return activate(b, formula, [gradient, x], alpha, scale, rate)


@converter(aten.softplus)
def softplus(b: Builder, x: Tensor, beta: Any = 1, limit: Any = 20) -> Tensor:
    def formula(x: Scalar, beta: Scalar, limit: Scalar) -> Scalar:
        return (x * beta > limit).choose(x, soften(x * beta) / beta)

    return activate(b, formula, [x], beta, limit)


@converter(aten.softplus_backward)
def softplus_backward(b: Builder, gradient: Tensor, x: Tensor, beta: Any, limit: Any) -> Tensor:
    def formula(gradient: Scalar, x: Scalar, beta: Scalar, limit: Scalar) -> Scalar:
        odds = (x * beta).apply("math.exp")
        return (x * beta > limit).choose(gradient, gradient * odds / (odds + 1))

    return activate(b, formula, [gradient, x], beta, limit)


def fall(x: Scalar) -> Scalar:
    return (-x.apply("math.absf")).apply("math.exp")


@converter(aten.log_sigmoid_forward)
def log_sigmoid(b: Builder, x: Tensor) -> list[Tensor]:
    """Only a CPU keeps the exponentials for the gradient."""

    def formula(x: Scalar) -> Scalar:
        return x.minimum(0) - fall(x).apply("math.log1p")

    def make(number: int) -> Tensor:
        if number == 1 and is_on_gpu(b):
            return b.full([0], 0, b.dtype)
        return activate(b, (formula, fall)[number], [x])

    return b.make_results(make)


@converter(aten.log_sigmoid_backward)
def log_sigmoid_backward(b: Builder, gradient: Tensor, x: Tensor, kept: Tensor) -> Tensor:
    def formula(gradient: Scalar, x: Scalar, odds: Scalar | None = None) -> Scalar:
        odds = fall(x) if odds is None else odds
        share = odds / (odds + 1)
        return (x < 0).choose(x.like(1) - share, share) * gradient

    return activate(b, formula, [gradient, x] if is_on_gpu(b) else [gradient, x, kept])


@converter(aten.sigmoid_backward)
def sigmoid_backward(b: Builder, gradient: Tensor, y: Tensor) -> Tensor:
    def formula(gradient: Scalar, y: Scalar) -> Scalar:
        if b.dtype == torch.bfloat16 and not is_on_gpu(b):
            return gradient * (y.like(1) - y) * y
        return rounded(b, gradient * rounded(b, y.like(1) - y)) * y

    return compute_on_floats(formula, b, gradient, y)


@converter(aten.tanh_backward)
def tanh_backward(b: Builder, gradient: Tensor, y: Tensor) -> Tensor:
    def formula(gradient: Scalar, y: Scalar) -> Scalar:
        if y.dtype != b.dtype and is_on_gpu(b):
            return gradient * rounded(b, y.like(1) - rounded(b, y * y))
        return gradient * complement_square(y)

    return compute_on_floats(formula, b, gradient, y)


def complement_square(y: Scalar) -> Scalar:
    return (-y).apply("math.fma", y, 1)


def silu_gradient(gradient: Scalar, x: Scalar) -> Scalar:
    gate = sigmoid(x)
    return gradient * gate * x.apply("math.fma", x.like(1) - gate, 1)


def mish_gradient(gradient: Scalar, x: Scalar) -> Scalar:
    gate = soften(x).apply("math.tanh")
    return gradient * (x * sigmoid(x)).apply("math.fma", complement_square(gate), gate)


def gate_gelu(x: Scalar, approximate: str) -> Scalar:
    """It runs from -1 to 1."""
    if approximate == "none":
        return (x * math.sqrt(0.5)).apply("math.erf")
    if approximate != "tanh":
        raise Unsupported(f"it approximates by {approximate!r}")
    return ((x + x * x * x * GELU_CUBIC) * GELU_SCALE).apply("math.tanh")


@converter(aten.gelu)
def gelu(b: Builder, x: Tensor, approximate: str = "none") -> Tensor:
    return activate(b, lambda x: x * 0.5 * (gate_gelu(x, approximate) + 1), [x])


@converter(aten.gelu_backward)
def gelu_backward(b: Builder, gradient: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    def formula(gradient: Scalar, x: Scalar) -> Scalar:
        gate = gate_gelu(x, approximate)
        if approximate == "none":
            rise = x * ((x * x * -0.5).apply("math.exp") * (GELU_SCALE / 2))
        else:
            slope = (x * x * (3 * GELU_CUBIC) + 1) * GELU_SCALE
            rise = x * 0.5 * complement_square(gate) * slope
        return gradient * ((gate + 1) * 0.5 + rise)

    return activate(b, formula, [gradient, x])


def split_gate(b: Builder, x: Tensor, dim: int) -> list[Tensor]:
    if x.rank == 0:
        raise Unsupported("it takes a tensor of rank 0")
    dim = x.wrap(dim)
    half = x.shape[dim] // 2
    b.require_equal(2 * half, x.shape[dim], "an even size to halve")
    return [b.narrow(x, dim, start, half) for start in (0, half)]


@converter(aten.glu)
def glu(b: Builder, x: Tensor, dim: int = -1) -> Tensor:
    return activate(b, lambda x, gate: x * sigmoid(gate), split_gate(b, x, dim))


@converter(aten.glu_backward)
def glu_backward(b: Builder, gradient: Tensor, x: Tensor, dim: int) -> Tensor:
    def open_gate(gate: Scalar) -> Scalar:
        return sigmoid(gate) if is_on_gpu(b) else rounded(b, sigmoid(gate))

    def of_values(gradient: Scalar, x: Scalar, gate: Scalar) -> Scalar:
        return open_gate(gate) * gradient

    def of_gate(gradient: Scalar, x: Scalar, gate: Scalar) -> Scalar:
        gate = open_gate(gate)
        return (gate.like(1) - gate) * gate * x * gradient

    halves = split_gate(b, x, dim)
    parts = [activate(b, formula, [gradient, *halves]) for formula in (of_values, of_gate)]
    return b.concat(parts, x.wrap(dim))


register(compute_on_numbers, relu=lambda x: zero_if(x < 0, x))
register(compute_on_floats, sigmoid=sigmoid, silu=lambda x: x / ((-x).apply("math.exp") + 1))
register_plain(
    _prelu_kernel=lambda x, slope: leak(x, x, slope),
    hardsigmoid_backward=hardsigmoid_gradient,
    hardswish_backward=hardswish_gradient,
    silu_backward=silu_gradient,
    mish=lambda x: x * soften(x).apply("math.tanh"),
    mish_backward=mish_gradient,
)
