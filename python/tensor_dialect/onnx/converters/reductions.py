"""Reductions, running totals, softmaxes and normalizations."""

from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._ir import Scalar, Tensor, Unsupported, replace_dim
from ..._ir.arrays import formulas as f
from ..._ir.arrays import moves, reductions
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.reductions import average, reduce
from ..._ir.elements import F64
from .._registry import converter, expand
from .._values import Value
from .casts import read_type

Dims = Sequence[int]


def as_float(b: ArrayBuilder, x: Tensor) -> Tensor:
    return b.cast(x, widen(x.dtype) if x.element.is_float else F64)


def sum_of(b: ArrayBuilder, term: f.Formula, x: Tensor, dims: Dims) -> Tensor:
    return reduce(b, b.map(lambda element: term(element.to(widen(x.dtype))), x), dims, "sum")


def find_length(b: ArrayBuilder, x: Tensor, dims: Dims) -> Tensor:
    return b.map(f.call("sqrt"), sum_of(b, lambda y: y * y, as_float(b, x), dims))


def exponentiate(element: Scalar, most: Scalar) -> Scalar:
    return (element.to(most.dtype) - most).apply("math.exp")


def sum_exponentials(b: ArrayBuilder, x: Tensor, dims: Dims) -> tuple[Tensor, Tensor]:
    """The maximum, and the sum with respect to it."""
    most = reduce(b, x, dims, "max")
    return most, reduce(b, b.map(exponentiate, x, most), dims, "sum")


def log_sum_exp(b: ArrayBuilder, x: Tensor, dims: Dims) -> Tensor:
    def finish(most: Scalar, total: Scalar) -> Scalar:
        return f.is_infinite(most).choose(most, total.apply("math.log") + most)

    return b.map(finish, *sum_exponentials(b, as_float(b, x), dims))


def define(op: str, find: Any) -> None:
    @converter(op)
    def convert(
        b: ArrayBuilder,
        x: Tensor,
        given: Value | None = None,
        *,
        keepdims: int,
        axes: list[int] | None = None,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        chosen = (given.numbers if given else axes) or range(0 if noop_with_empty_axes else x.rank)
        dims = sorted(set(normalize_axis_tuple(chosen, x.rank, allow_duplicate=True)))
        totals = b.cast(find(b, x, dims), x.dtype)
        return totals if keepdims else moves.drop(b, totals, dims)


define("ReduceSum", lambda b, x, dims: reduce(b, x, dims, "sum"))
define("ReduceProd", lambda b, x, dims: reduce(b, x, dims, "product"))
define("ReduceMax", lambda b, x, dims: reduce(b, x, dims, "max"))
define("ReduceMin", lambda b, x, dims: reduce(b, x, dims, "min"))
define("ReduceMean", lambda b, x, dims: average(b, as_float(b, x), dims))
define("ReduceL1", lambda b, x, dims: sum_of(b, f.absolute, x, dims))
define("ReduceL2", find_length)
define("ReduceSumSquare", lambda b, x, dims: sum_of(b, lambda y: y * y, x, dims))
define(
    "ReduceLogSum", lambda b, x, dims: b.map(f.call("log"), reduce(b, as_float(b, x), dims, "sum"))
)
define("ReduceLogSumExp", log_sum_exp)


def define_place(op: str, is_largest: bool) -> None:
    @converter(op)
    def convert(
        b: ArrayBuilder, x: Tensor, *, axis: int, keepdims: int, select_last_index: int
    ) -> Tensor:
        dim = normalize_axis_index(axis, x.rank)
        places = reductions.find_place(b, x, dim, is_largest, bool(select_last_index))
        return places if keepdims else moves.drop(b, places, [dim])


define_place("ArgMax", is_largest=True)
define_place("ArgMin", is_largest=False)


def define_scan(op: str, combiner: str) -> None:
    @converter(op)
    def convert(b: ArrayBuilder, x: Tensor, axis: Value, *, exclusive: int, reverse: int) -> Tensor:
        dim = normalize_axis_index(axis.number, x.rank)
        x = b.flip(x, dim) if reverse else x
        if exclusive:
            zeros, identity = (0,) * x.rank, reductions.find_identity(combiner, x.dtype)
            padded = b.pad(x, replace_dim(zeros, dim, 1), zeros, identity)
            x = b.narrow_unchecked(padded, dim, 0, x.shape[dim])
        totals = reductions.scan(b, x, dim, combiner)
        return b.flip(totals, dim) if reverse else totals


define_scan("CumSum", "sum")
define_scan("CumProd", "product")


@converter("Softmax")
def softmax(b: ArrayBuilder, x: Tensor, *, axis: int) -> Tensor:
    most, total = sum_exponentials(b, x, [normalize_axis_index(axis, x.rank)])
    factors = b.map(lambda own: own.like(1) / own, total)
    return b.map(
        lambda y, top, factor: (exponentiate(y, top) * factor).to(x.dtype), x, most, factors
    )


@converter("LogSoftmax")
def log_softmax(b: ArrayBuilder, x: Tensor, *, axis: int) -> Tensor:
    """The 1 that the maximum adds is kept out of the sum, which it would round."""
    dims = [normalize_axis_index(axis, x.rank)]
    most = reduce(b, x, dims, "max")
    below = b.map(lambda y, top: top.compare("ne", y).choose(exponentiate(y, top), 0), x, most)
    tied = b.map(lambda y, top: top.compare("eq", y).to(top.dtype), x, most)
    totals = (reduce(b, terms, dims, "sum") for terms in (below, tied))
    logarithms = b.map(lambda rest, ties: (rest + (ties - 1)).apply("math.log1p"), *totals)
    return b.map(lambda y, top, log: (y.to(top.dtype) - top - log).to(x.dtype), x, most, logarithms)


@converter("Hardmax")
def hardmax(b: ArrayBuilder, x: Tensor, *, axis: int) -> Tensor:
    dim = normalize_axis_index(axis, x.rank)
    if b.sizes.is_equal(x.shape[dim], 0):
        return x
    places = reductions.find_place(b, x, dim, is_largest=True)
    return b.map(lambda place: place.compare("eq", b.index(dim)).to(x.dtype), places, shape=x.shape)


def find_moments(b: ArrayBuilder, x: Tensor, dims: Dims) -> tuple[Tensor, Tensor]:
    mean = average(b, x, dims)
    squares = reductions.sum_squared_distances(b, x, dims, mean)
    return mean, b.map(
        lambda total: total / b.number(reductions.count(x, dims), total.dtype), squares
    )


def invert_root(b: ArrayBuilder, variance: Tensor, epsilon: float) -> Tensor:
    return b.map(
        lambda v: v.like(1) / (v.to(widen(v.dtype)) + epsilon).apply("math.sqrt"),
        b.cast(variance, widen(variance.dtype)),
    )


def normalize(b: ArrayBuilder, x: Tensor, mean: Tensor, factor: Tensor, *affine: Tensor) -> Tensor:
    def formula(y: Scalar, center: Scalar, own: Scalar, scale: Scalar, *bias: Scalar) -> Scalar:
        scaled = (y.to(widen(y.dtype)) - center) * own * scale
        return (scaled + bias[0] if bias else scaled).to(x.dtype)

    return b.apply(formula, x, mean, factor, *affine)


@converter("LayerNormalization")
def layer_norm(
    b: ArrayBuilder, x: Tensor, *affine: Tensor, axis: int, epsilon: float, stash_type: int
) -> tuple[Tensor, ...]:
    mean, variance = find_moments(b, x, range(normalize_axis_index(axis, x.rank), x.rank))
    factor, stash = invert_root(b, variance, epsilon), read_type(stash_type)
    return normalize(b, x, mean, factor, *affine), b.cast(mean, stash), b.cast(factor, stash)


@converter("RMSNormalization")
def rms_norm(
    b: ArrayBuilder, x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int
) -> Tensor:
    squares = b.map(lambda y: y * y, as_float(b, x))
    variance = average(b, squares, range(normalize_axis_index(axis, x.rank), x.rank))
    factors = invert_root(b, variance, epsilon)
    return b.apply(lambda y, own, gain: (own * y * gain).to(scale.dtype), x, factors, scale)


def per_channel(b: ArrayBuilder, x: Tensor, *lists: Tensor) -> list[Tensor]:
    b.require_at_most(2, x.rank, "an input with channels")
    checked = (b.require_shape(y, x.shape[1:2], "a list for the channels") for y in lists)
    return [moves.along(b, y, 1, x.rank) for y in checked]


@converter("InstanceNormalization")
def instance_norm(b: ArrayBuilder, x: Tensor, *affine: Tensor, epsilon: float) -> Tensor:
    mean, variance = find_moments(b, x, range(2, x.rank))
    return normalize(b, x, mean, invert_root(b, variance, epsilon), *per_channel(b, x, *affine))


@converter("BatchNormalization")
def batch_norm(
    b: ArrayBuilder,
    x: Tensor,
    *lists: Tensor,
    epsilon: float,
    momentum: float,
    outputs: int,
    training_mode: int = 0,
) -> tuple[Tensor, ...]:
    if outputs > 1 and not training_mode:
        raise Unsupported("it has the training outputs of opset 13")
    scale, bias, *running = per_channel(b, x, *lists)
    mean, variance = find_moments(b, x, [0, *range(2, x.rank)]) if training_mode else running

    def blend(old: Scalar, new: Scalar) -> Scalar:
        return (new * (1 - momentum) + new.like(old) * momentum).to(old.dtype)

    updated = (
        moves.flatten(b, b.map(blend, *pair))
        for pair in zip(running, (mean, variance), strict=True)
    )
    return normalize(b, x, mean, invert_root(b, variance, epsilon), scale, bias), *updated


@converter("LpNormalization")
def lp_norm(b: ArrayBuilder, x: Tensor, *, axis: int, p: int) -> Tensor:
    if p not in (1, 2):
        raise ValueError(f"its p is {p}, and not 1 or 2")
    dims = [normalize_axis_index(axis, x.rank)]
    norms = sum_of(b, f.absolute, x, dims) if p == 1 else find_length(b, x, dims)
    return b.map(
        lambda y, norm: norm.compare("ne", 0).choose(norm.like(y) / norm, 0).to(x.dtype), x, norms
    )


@converter("MeanVarianceNormalization")
def standardize(b: ArrayBuilder, x: Tensor, *, axes: list[int], epsilon: float = 1e-9) -> Tensor:
    mean, variance = find_moments(b, x, normalize_axis_tuple(axes, x.rank))
    spreads = b.map(lambda v: v.apply("math.sqrt") + epsilon, variance)
    return b.map(
        lambda y, center, spread: ((center.like(y) - center) / spread).to(x.dtype), x, mean, spreads
    )


expand("GroupNormalization", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")


@converter("LogCumSumExp")
def log_cum_sum_exp(b: ArrayBuilder, x: Tensor, *, axis: int) -> Tensor:
    return reductions.scan_by_levels(b, x, normalize_axis_index(axis, x.rank), "logaddexp")
