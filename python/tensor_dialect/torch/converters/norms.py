"""Layer, RMS, group and batch norms, and their gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._sympy.functions import FloorDiv

from ..._ir import Scalar, Shape, Size, Tensor, Unsupported, to_int_if_constant
from .._core.registry import converter
from .._lowering.builder import Builder
from .copies import require_shape
from .statistics import check_float, count, sum_rows

aten = torch.ops.aten
Parameter = Tensor | None


@dataclass
class Norm:
    """`(x - mean) * scale * weight + bias`, with statistics along `dims`. The parameters have
    `parameter_shape`, which is broadcast to that of `x`."""

    b: Builder
    x: Tensor
    dims: Sequence[int]
    parameter_shape: Shape
    # None for an RMS norm.
    mean: Tensor | None = None
    # The reciprocal of the deviation.
    scale: Tensor | None = None

    def __post_init__(self) -> None:
        self.wide = check_float(self.x)
        self.b.require_at_most(1, count(self.x, range(self.x.rank)), "an element to normalize")

    def read_parameters(self, shape: Shape, *given: Parameter) -> list[Parameter]:
        """A CPU also takes parameters of f32 for 16-bit floats, and so does a batch norm."""
        dtypes = {x.dtype for x in given if x is not None}
        if len(dtypes) > 1 or not dtypes <= {self.x.dtype, self.wide}:
            raise Unsupported("its parameters are of another dtype")
        for x in filter(None, given):
            require_shape(self.b, x, shape)
        return [x and self.b.reshape(x, self.parameter_shape) for x in given]

    def invert(self, squares: Tensor, length: Size, eps: Any) -> Tensor:
        def compute(total: Scalar) -> Scalar:
            variance = total.to(self.wide) / self.b.coerce(length, self.wide)
            return variance.like(1) / (variance + self.b.coerce(eps, self.wide)).apply("math.sqrt")

        return self.b.map(compute, squares)

    def average(self, term: Callable[..., Scalar], *inputs: Any) -> Tensor:
        length = count(self.x, self.dims)
        return self.b.map(
            lambda x: x / self.b.coerce(length, x.dtype), sum_rows(self.b, self.dims, term, *inputs)
        )

    def measure(self, eps: Any, centers: bool = True) -> None:
        def square(element: Scalar, mean: Scalar | None) -> Scalar:
            distance = self.center(element, mean)
            return distance * distance

        if centers:
            # A sum that is rounded first would leave a constant row off its mean, and the scale
            # magnifies that.
            exact = torch.float64 if self.x.dtype == self.wide else self.wide
            mean = self.average(lambda element: element.to(exact), self.x)
            self.mean = self.b.cast(mean, self.wide)
        squares = sum_rows(self.b, self.dims, square, self.x, self.mean)
        self.scale = self.invert(squares, count(self.x, self.dims), eps)

    def restore(self, mean: Parameter, scale: Tensor) -> None:
        """Takes the statistics that the forward pass has saved."""
        shape = [1 if dim in self.dims else size for dim, size in enumerate(self.x.shape)]
        self.mean, self.scale = mean and self.b.reshape(mean, shape), self.b.reshape(scale, shape)

    def center(self, element: Scalar, mean: Scalar | None) -> Scalar:
        return element.to(self.wide) if mean is None else element.to(self.wide) - mean

    def standardize(self, element: Scalar, mean: Scalar | None, scale: Scalar) -> Scalar:
        return self.center(element, mean) * scale

    def weigh(self, element: Scalar, weight: Scalar | None) -> Scalar:
        return element.to(self.wide) if weight is None else element.to(self.wide) * weight

    def apply(self, weight: Parameter, bias: Parameter) -> Tensor:
        def compute(element: Scalar, mean: Any, scale: Scalar, weight: Any, bias: Any) -> Scalar:
            y = self.weigh(self.standardize(element, mean, scale), weight)
            return (y if bias is None else y + bias).to(self.x.dtype)

        return self.b.map(compute, self.x, self.mean, self.scale, weight, bias)

    def find_input_gradient(self, gradient: Tensor, weight: Parameter) -> Tensor:
        def correlate(g: Scalar, weight: Any, *point: Any) -> Scalar:
            return self.weigh(g, weight) * self.standardize(*point)

        def compute(slope: Scalar, offset: Any, g: Scalar, weight: Any, *point: Any) -> Scalar:
            rest = self.weigh(g, weight) if offset is None else self.weigh(g, weight) - offset
            scale: Scalar = point[-1]
            return (rest - self.standardize(*point) * slope) * scale

        b, inputs = self.b, (gradient, weight, self.x, self.mean, self.scale)
        slope = self.average(correlate, *inputs)
        offset = self.mean and self.average(self.weigh, gradient, weight)
        return b.map(compute, slope, offset, *inputs)

    def find_gradients(
        self, gradient: Tensor, weight: Parameter, mask: Sequence[bool], is_frozen: bool = False
    ) -> list[Any]:
        """Of the input, the weight and the bias. With `is_frozen`, the statistics are constants."""
        b = self.b
        if gradient.dtype != self.x.dtype:
            raise Unsupported("its gradient is of another dtype")
        gradient = b.reshape(gradient, self.x.shape)
        padded = (1,) * (self.x.rank - len(self.parameter_shape)) + self.parameter_shape
        shared = [dim for dim, size in enumerate(padded) if size == 1]

        def find(number: int) -> Tensor:
            if number == 2:
                return sum_rows(b, shared, lambda g: g.to(self.wide), gradient)
            if number == 1:
                inputs = (gradient, self.x, self.mean, self.scale)
                return sum_rows(b, shared, lambda g, *point: self.standardize(*point) * g, *inputs)
            if is_frozen:
                return b.map(lambda g, w, s: self.weigh(g, w) * s, gradient, weight, self.scale)
            return self.find_input_gradient(gradient, weight)

        return give(b, [find(number) if wanted else None for number, wanted in enumerate(mask)])


def give(b: Builder, values: Sequence[Parameter]) -> list[Any]:
    """The results of a node, in the dtypes and shapes that were traced."""

    def finish(number: int) -> Any:
        value = values[number]
        if b.result is None:
            return None
        if value is None:
            return b.full(b.shape, 0, b.dtype)
        return b.reshape(b.cast(value, b.dtype), b.shape)

    return b.make_results(finish)


def over_last_dims(b: Builder, x: Tensor, shape: Sequence[Size]) -> Norm:
    if not 1 <= len(shape) <= x.rank:
        raise Unsupported("its shape does not fit its input")
    first = x.rank - len(shape)
    require_shape(b, x, (*x.shape[:first], *shape))
    return Norm(b, x, range(first, x.rank), x.shape[first:])


def over_groups(b: Builder, x: Tensor, channels: Size, groups: int) -> Norm:
    if x.rank < 2 or not isinstance(groups, int) or groups < 1:
        raise Unsupported("its input has no channels, or its groups are not a constant")
    b.require_equal(channels, x.shape[1], "as many channels as it was told")
    members = to_int_if_constant(FloorDiv(x.shape[1], groups))
    b.require_equal(members * groups, x.shape[1], "groups that divide the channels")
    x = b.reshape(x, (x.shape[0], groups, members, *x.shape[2:]))
    return Norm(b, x, range(2, x.rank), (groups, members) + (1,) * (x.rank - 3))


def over_channels(b: Builder, x: Tensor) -> Norm:
    if x.rank < 2:
        raise Unsupported("its input has no channels")
    return Norm(b, x, [0, *range(2, x.rank)], (x.shape[1],) + (1,) * (x.rank - 2))


@converter(aten.native_layer_norm)
def layer_norm(
    b: Builder, x: Tensor, shape: Sequence[Size], weight: Parameter, bias: Parameter, eps: Any
) -> list[Any]:
    norm = over_last_dims(b, x, shape)
    norm.measure(eps)
    y = norm.apply(*norm.read_parameters(norm.parameter_shape, weight, bias))
    return give(b, [y, norm.mean, norm.scale])


@converter(aten.native_layer_norm_backward)
def layer_norm_backward(b: Builder, gradient: Tensor, x: Tensor, *rest: Any) -> list[Any]:
    shape, mean, scale, weight, _, mask = rest
    norm = over_last_dims(b, x, shape)
    norm.restore(mean, scale)
    (weight,) = norm.read_parameters(norm.parameter_shape, weight)
    return norm.find_gradients(gradient, weight, mask)


@converter(aten._fused_rms_norm)
def rms_norm(
    b: Builder, x: Tensor, shape: Sequence[Size], weight: Parameter, eps: Any
) -> list[Any]:
    norm = over_last_dims(b, x, shape)
    norm.measure(torch.finfo(norm.wide).eps if eps is None else eps, centers=False)
    y = norm.apply(*norm.read_parameters(norm.parameter_shape, weight, None))
    return give(b, [y, norm.scale])


@converter(aten._fused_rms_norm_backward)
def rms_norm_backward(b: Builder, gradient: Tensor, x: Tensor, *rest: Any) -> list[Any]:
    shape, scale, weight, mask = rest
    norm = over_last_dims(b, x, shape)
    norm.restore(None, scale)
    (weight,) = norm.read_parameters(norm.parameter_shape, weight)
    return norm.find_gradients(gradient, weight, mask)


@converter(aten.native_group_norm)
def group_norm(b: Builder, x: Tensor, weight: Parameter, bias: Parameter, *rest: Any) -> list[Any]:
    _, channels, _, groups, eps = rest
    norm = over_groups(b, x, channels, groups)
    norm.measure(eps)
    y = norm.apply(*norm.read_parameters(x.shape[1:2], weight, bias))
    return give(b, [y, norm.mean, norm.scale])


@converter(aten.native_group_norm_backward)
def group_norm_backward(b: Builder, gradient: Tensor, x: Tensor, *rest: Any) -> list[Any]:
    mean, scale, weight, _, channels, _, groups, mask = rest
    norm = over_groups(b, x, channels, groups)
    norm.restore(mean, scale)
    (weight,) = norm.read_parameters(x.shape[1:2], weight)
    return norm.find_gradients(gradient, weight, mask)


def freeze(norm: Norm, mean: Parameter, variance: Parameter, eps: Any) -> None:
    if mean is None or variance is None:
        raise Unsupported("it has no running statistics")
    norm.mean, norm.scale = mean, norm.invert(variance, 1, eps)


@converter(aten._native_batch_norm_legit_no_training)
def frozen_batch_norm(b: Builder, x: Tensor, *rest: Any) -> list[Any]:
    *given, _, eps = rest
    norm = over_channels(b, x)
    weight, bias, mean, variance = norm.read_parameters(x.shape[1:2], *given)
    freeze(norm, mean, variance, eps)
    # A CPU saves empty statistics.
    saved = [norm.mean, norm.scale] if b.result[1].numel() != 0 else [None, None]
    return give(b, [norm.apply(weight, bias), *saved])


@converter(aten._native_batch_norm_legit.no_stats)
def batch_norm(b: Builder, x: Tensor, weight: Parameter, bias: Parameter, *rest: Any) -> list[Any]:
    """An instance norm arrives as this."""
    is_training, _, eps = rest
    if not is_training:
        raise Unsupported("it has no running statistics")
    norm = over_channels(b, x)
    norm.measure(eps)
    y = norm.apply(*norm.read_parameters(x.shape[1:2], weight, bias))
    return give(b, [y, norm.mean, norm.scale])


@converter(aten.native_batch_norm_backward)
def batch_norm_backward(b: Builder, gradient: Tensor, x: Tensor, *rest: Any) -> list[Any]:
    *given, saved_mean, saved_scale, is_training, eps, mask = rest
    norm = over_channels(b, x)
    weight, mean, variance = norm.read_parameters(x.shape[1:2], *given)
    if is_training:
        norm.restore(saved_mean, saved_scale)
    else:
        freeze(norm, mean, variance, eps)
    return norm.find_gradients(gradient, weight, mask, is_frozen=not is_training)
