"""Pools and the other ops on sliding windows."""

import math
from dataclasses import dataclass
from typing import Any

from ..._ir import Number, Scalar, Size, Tensor, replace_dim
from ..._ir.arrays import formulas as f
from ..._ir.arrays import moves, reductions, sorting
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.reductions import reduce
from ..._ir.elements import I64
from .._registry import converter
from .._values import Value
from .elementwise import choose_by

Numbers = list[int] | None


@dataclass(frozen=True)
class Window:
    dim: int
    size: int
    step: int
    dilation: int
    low: Size
    high: Size
    # The size of the dimension, and the number of windows along it.
    length: Size
    count: Size

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1


def read_windows(
    b: ArrayBuilder,
    plane: tuple[Size, ...],
    kernel_shape: list[int],
    strides: Numbers,
    pads: Numbers,
    dilations: Numbers,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> list[Window]:
    rank, sizes = len(plane), b.sizes
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    if not len(kernel_shape) == len(strides) == len(dilations) == len(pads) / 2 == rank:
        raise ValueError(f"its windows do not have {rank} dimensions")
    if min([*kernel_shape, *strides, *dilations], default=1) < 1 or min(pads, default=0) < 0:
        raise ValueError("its windows have a size, a stride, a dilation or a pad that is too small")
    is_same = choose_by(
        "auto_pad", auto_pad or "NOTSET", NOTSET=0, VALID=0, SAME_UPPER=1, SAME_LOWER=1
    )
    windows = []
    for n, (length, size, step, dilation) in enumerate(
        zip(plane, kernel_shape, strides, dilations, strict=True)
    ):
        reach, (low, high) = (
            (size - 1) * dilation + 1,
            (0, 0) if auto_pad == "VALID" else pads[n::rank],
        )
        if is_same:
            count = sizes.ceil_divide(length, step)
            total = sizes.maximum((count - 1) * step + reach - length, 0)
            low = sizes.floor_divide(total + (auto_pad == "SAME_LOWER"), 2)
            high = total - low
        elif ceil_mode and auto_pad != "VALID":
            # A window must begin before the upper pad.
            count = sizes.ceil_divide(length + low + high - reach, step) + 1
            count = sizes.minimum(count, sizes.ceil_divide(length + low, step))
        else:
            count = sizes.floor_divide(length + low + high - reach, step) + 1
        b.require_at_most(1, count, "a window that fits the padded input")
        windows.append(Window(n + 2, size, step, dilation, low, high, length, count))
    return windows


def slide(b: ArrayBuilder, x: Tensor, windows: list[Window], filler: Number) -> Tensor:
    """Adds a last dimension for the places in each window."""
    lows, highs = [0] * x.rank, [0] * x.rank
    for w in windows:
        lows[w.dim], highs[w.dim] = (
            w.low,
            b.sizes.maximum((w.count - 1) * w.step + w.reach - w.low - w.length, 0)
            if w.high != 0 or w.step > 1
            else 0,
        )
    x = b.pad(x, lows, highs, filler) if any(n != 0 for n in lows + highs) else x
    for w in windows:
        x = b.narrow_unchecked(b.unfold(x, w.dim, w.reach, w.step), w.dim, 0, w.count)
        x = moves.take_range(b, x, x.rank - 1, moves.Range(0, w.size, w.dilation))
    return x


def pool(b: ArrayBuilder, places: Tensor, rank: int, combiner: str) -> Tensor:
    dims = range(rank, places.rank)
    return moves.drop(b, reduce(b, places, dims, combiner), dims)


@converter("MaxPool")
def max_pool(
    b: ArrayBuilder,
    x: Tensor,
    *,
    kernel_shape: list[int],
    auto_pad: str,
    ceil_mode: int,
    storage_order: int,
    outputs: int,
    strides: Numbers = None,
    pads: Numbers = None,
    dilations: Numbers = None,
) -> Any:
    windows = read_windows(
        b, x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad, ceil_mode
    )
    places = slide(b, x, windows, reductions.find_identity("max", x.dtype))
    largest = pool(b, places, x.rank, "max")
    if outputs == 1:
        return b.cast(largest, x.dtype)

    def offer(element: Scalar, most: Scalar) -> Scalar:
        """The place in the window, if the element is the maximum and no padding."""
        is_found, place = most.compare("eq", element) | f.is_nan(element), b.number(0, I64)
        for n, w in enumerate(windows):
            own = b.index(w.dim) * w.step + b.index(x.rank + n) * w.dilation - b.number(w.low, I64)
            is_found &= (own >= 0) & (own < b.number(w.length, I64))
            place = place * w.size + b.index(x.rank + n)
        return is_found.choose(place, math.prod(kernel_shape))

    def locate(place: Scalar) -> Scalar:
        flat = b.index(0) * b.number(x.shape[1], I64) + b.index(1)
        for n, w in list(enumerate(windows))[:: -1 if storage_order else 1]:
            within = (place / math.prod(kernel_shape[n + 1 :])).fmod(w.size)
            own = b.index(w.dim) * w.step + within * w.dilation - b.number(w.low, I64)
            flat = flat * b.number(w.length, I64) + own
        return flat

    offers = b.map(offer, places, b.reshape(largest, largest.shape + (1,) * len(windows)))
    return b.cast(largest, x.dtype), b.map(locate, pool(b, offers, x.rank, "min"))


@converter("AveragePool")
def average_pool(
    b: ArrayBuilder,
    x: Tensor,
    *,
    kernel_shape: list[int],
    auto_pad: str,
    ceil_mode: int,
    count_include_pad: int,
    strides: Numbers = None,
    pads: Numbers = None,
    dilations: Numbers = None,
) -> Tensor:
    windows = read_windows(
        b, x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad, ceil_mode
    )

    # As in ONNX's reference: without pads, what a last window lacks counts as padding.
    is_full = count_include_pad and not (ceil_mode and pads)

    def count(w: Window) -> Scalar:
        if is_full or (not ceil_mode and w.low == w.high == 0):
            return b.number(w.size, I64)
        begin, end = (
            (0, w.low + w.length + w.high) if count_include_pad else (w.low, w.low + w.length)
        )
        distances = (
            (b.number(at, I64) - b.index(w.dim) * w.step).maximum(0) for at in (begin, end)
        )
        first, last = (((gap + (w.dilation - 1)) / w.dilation).minimum(w.size) for gap in distances)
        return last - first

    def divide(total: Scalar) -> Scalar:
        return (total / math.prod(map(count, windows), start=b.number(1, I64))).to(x.dtype)

    return b.map(divide, pool(b, slide(b, x, windows, 0), x.rank, "sum"))


def raise_sizes(b: ArrayBuilder, x: Tensor, p: int) -> Tensor:
    return b.map(lambda y: f.power_by_constant(f.absolute(y.to(widen(y.dtype))), p), x)


@converter("LpPool")
def lp_pool(
    b: ArrayBuilder,
    x: Tensor,
    *,
    kernel_shape: list[int],
    auto_pad: str,
    p: int,
    ceil_mode: int = 0,
    strides: Numbers = None,
    pads: Numbers = None,
    dilations: Numbers = None,
) -> Tensor:
    windows = read_windows(
        b, x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad, ceil_mode
    )
    totals = pool(b, slide(b, raise_sizes(b, x, p), windows, 0), x.rank, "sum")
    return b.cast(b.map(f.power_by_constant, totals, 1 / p), x.dtype)


@converter("GlobalLpPool")
def global_lp_pool(b: ArrayBuilder, x: Tensor, *, p: int) -> Tensor:
    totals = reduce(b, raise_sizes(b, x, p), range(2, x.rank), "sum")
    return b.cast(b.map(f.power_by_constant, totals, 1 / p), x.dtype)


@converter("GlobalMaxPool")
def global_max_pool(b: ArrayBuilder, x: Tensor) -> Tensor:
    return b.cast(reduce(b, x, range(2, x.rank), "max"), x.dtype)


@converter("GlobalAveragePool")
def global_average_pool(b: ArrayBuilder, x: Tensor) -> Tensor:
    return b.cast(reductions.average(b, x, range(2, x.rank)), x.dtype)


@converter("LRN")
def local_response_norm(
    b: ArrayBuilder, x: Tensor, *, size: int, alpha: float, beta: float, bias: float
) -> Tensor:
    b.require_at_most(1, size, "a positive size")
    across = Window(1, size, 1, 1, (size - 1) // 2, size // 2, x.shape[1], x.shape[1])
    squares = pool(b, slide(b, raise_sizes(b, x, 2), [across], 0), x.rank, "sum")

    def scale(y: Scalar, total: Scalar) -> Scalar:
        return (f.power_by_constant(total * (alpha / size) + bias, -beta) * y).to(x.dtype)

    return b.map(scale, x, squares)


@converter("MaxUnpool")
def max_unpool(
    b: ArrayBuilder,
    x: Tensor,
    indices: Tensor,
    output_shape: Value | None = None,
    *,
    kernel_shape: list[int],
    strides: Numbers = None,
    pads: Numbers = None,
) -> Tensor:
    rank = x.rank - 2
    steps, margins = strides or [1] * rank, pads or [0] * 2 * rank
    triples = enumerate(zip(x.shape[2:], steps, kernel_shape, strict=True))
    plane = [
        (count - 1) * step + size - sum(margins[n::rank]) for n, (count, step, size) in triples
    ]
    shape = output_shape.sizes if output_shape else [*x.shape[:2], *plane]
    places = moves.flatten(b, b.require_shape(indices, x.shape, "indices"))
    zeros = b.full([math.prod(shape)], 0, x.dtype)
    return b.reshape(b.scatter(zeros, {0: places}, moves.flatten(b, x), wraps=False), shape)


@converter("Col2Im")
def col2im(
    b: ArrayBuilder,
    x: Tensor,
    image_shape: Value,
    block_shape: Value,
    *,
    strides: Numbers = None,
    pads: Numbers = None,
    dilations: Numbers = None,
) -> Tensor:
    windows = read_windows(
        b, tuple(image_shape.sizes), block_shape.numbers, strides, pads, dilations
    )
    sizes, counts, rank = [w.size for w in windows], [w.count for w in windows], len(windows)
    leading = x.shape[0], b.sizes.floor_divide(x.shape[1], math.prod(sizes))
    x = b.require_shape(
        x, (leading[0], leading[1] * math.prod(sizes), math.prod(counts)), "columns"
    )
    indices = {}
    for n, w in enumerate(windows):
        shape = replace_dim(replace_dim((1,) * 2 * rank, n, w.size), rank + n, w.count)
        indices[w.dim] = b.map(
            lambda n=n, w=w: b.index(n) * w.dilation + b.index(rank + n) * w.step, shape=shape
        )
    padded = b.full([*leading, *(w.low + w.length + w.high for w in windows)], 0, x.dtype)
    image = sorting.combine_at(b, padded, indices, b.reshape(x, [*leading, *sizes, *counts]), "sum")
    for w in windows:
        image = b.narrow_unchecked(image, w.dim, w.low, w.length)
    return image
