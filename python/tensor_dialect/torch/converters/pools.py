"""Pooling, as a reduction of sliding windows."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..._ir import SLICE_END, Scalar, Tensor, Unsupported
from .._core.registry import converter
from .._core.sizes import find_dense_order
from .._lowering.builder import Builder
from .._lowering.dtypes import check_arithmetic, widen
from .reductions import find_ends

aten = torch.ops.aten
Numbers = int | Sequence[int]


@dataclass(frozen=True)
class Window:
    dim: int
    size: int
    step: int
    padding: int
    dilation: int

    @staticmethod
    def read(x: Tensor, rank: int, *options: Numbers) -> "list[Window]":
        """The options are the sizes, steps, paddings and dilations, as PyTorch takes them."""
        lists = [[given] if isinstance(given, int) else list(given) for given in options]
        lists[1] = lists[1] or lists[0]
        if not all(isinstance(number, int) for numbers in lists for number in numbers):
            raise Unsupported("its windows are not known")
        each = (numbers * rank if len(numbers) == 1 else numbers for numbers in lists)
        return [Window(*row) for row in zip(range(x.rank - rank, x.rank), *each, strict=True)]


def slide(b: Builder, x: Tensor, windows: list[Window], ceil_mode: bool, filler: Any) -> Tensor:
    """Adds a last dimension for the places in each window."""
    lows, highs = [0] * x.rank, [0] * x.rank
    for w in windows:
        lows[w.dim], highs[w.dim] = w.padding, w.padding + ceil_mode * (w.step - 1)
    if any(highs):
        # If it is stored, it should lie as the result does.
        order = list(find_dense_order(b.result) or range(x.rank))
        margins = ([side[dim] for dim in order] for side in (lows, highs))
        padded = b.pad(b.permute(x, order), next(margins), next(margins), filler)
        x = b.permute(padded, [order.index(dim) for dim in range(x.rank)])
    for w in windows:
        x = b.unfold(x, w.dim, (w.size - 1) * w.dilation + 1, w.step)
        x = b.narrow(x, w.dim, 0, b.shape[w.dim])
        x = b.slice(x, x.rank - 1, 0, SLICE_END, w.dilation) if w.dilation > 1 else x
    return x


def max_pool(
    b: Builder,
    rank: int,
    x: Tensor,
    kernel_size: Numbers,
    stride: Numbers = (),
    padding: Numbers = 0,
    dilation: Numbers = 1,
    ceil_mode: bool = False,
) -> Tensor:
    check_arithmetic(x.dtype)
    if x.dtype == torch.bool or (b.result.is_cuda and not x.dtype.is_floating_point):
        raise Unsupported(f"it pools {x.dtype}")
    windows, lowest = (
        Window.read(x, rank, kernel_size, stride, padding, dilation),
        find_ends(x.dtype)[0],
    )
    places = b.cast(slide(b, x, windows, ceil_mode, lowest), widen(x.dtype))
    return b.cast(b.reduce(places, range(x.rank, places.rank), lowest, Scalar.maximum), x.dtype)


@converter(aten.max_pool2d)
def max_pool2d(b: Builder, *args: Any, **kwargs: Any) -> Tensor:
    return max_pool(b, 2, *args, **kwargs)


@converter(aten.max_pool3d)
def max_pool3d(b: Builder, *args: Any, **kwargs: Any) -> Tensor:
    return max_pool(b, 3, *args, **kwargs)


@converter(aten.avg_pool2d)
def avg_pool2d(
    b: Builder,
    x: Tensor,
    kernel_size: Numbers,
    stride: Numbers = (),
    padding: Numbers = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if not x.dtype.is_floating_point or divisor_override == 0:
        raise Unsupported("it divides integers, or by 0")
    check_arithmetic(x.dtype)
    windows = Window.read(x, 2, kernel_size, stride, padding, 1)
    places = b.cast(slide(b, x, windows, ceil_mode, 0), widen(x.dtype))
    sums = b.reduce(places, range(x.rank, places.rank), 0, operator.add)

    def count(w: Window) -> Scalar:
        margin = w.padding if count_include_pad else 0
        if not ceil_mode and margin == w.padding:
            return b.number(w.size, torch.int64)
        first = b.index(w.dim) * w.step - w.padding
        end = b.number(x.shape[w.dim] + margin, torch.int64)
        return (first + w.size).minimum(end) - first.maximum(-margin)

    def divide(total: Scalar) -> Scalar:
        divisor = divisor_override or count(windows[0]) * count(windows[1])
        return (total / b.coerce(divisor, total.dtype)).to(x.dtype)

    return b.map(divide, sums)
