"""Ops that put elements in other places."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._sympy.functions import FloorDiv, Max, Min, PythonMod

from ..._ir import Shape, Size, Tensor, Unsupported, replace_dim, to_int_if_constant
from .._capture.overlap import overlaps_itself
from .._core.registry import converter
from .._core.sizes import find_dense_order, product
from .._lowering.builder import Builder
from .views import select, slice_, wrap_position

aten = torch.ops.aten


@converter(aten.clone, aten.lift_fresh_copy, moves=True)
def clone(b: Builder, x: Tensor, memory_format: Any = None) -> Tensor:
    """A region copies each of its results, and needs no other copy."""
    return x


@converter(aten.copy.default, moves=True)
def copy(b: Builder, x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if not isinstance(source, Tensor):
        return b.full(x.shape, b.coerce(source, x.dtype), x.dtype)
    return b.expand(b.convert(drop_leading_ones(b, source, x.rank), x.dtype), x.shape)


def drop_leading_ones(b: Builder, x: Tensor, rank: int) -> Tensor:
    return b.reshape(x, x.shape[max(x.rank - rank, 0) :])


@converter(aten.repeat, aten.tile, moves=True)
def tile(b: Builder, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    return b.tile(x, repeats)


@converter(aten.cat, moves=True)
def cat(b: Builder, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty tensor of rank 1 may stand beside tensors of any rank.
    parts = [b.cast(x, b.dtype) for x in parts if x.rank == len(b.shape)]
    return b.concat(parts, parts[0].wrap(dim))


@converter(aten.stack, moves=True)
def stack(b: Builder, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat(b, [b.reshape(x, replace_dim(b.shape, dim % len(b.shape), 1)) for x in parts], dim)


@converter(aten.flip, moves=True)
def flip(b: Builder, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims if x.rank else ():
        x = b.flip(x, x.wrap(dim))
    return x


@converter(aten.roll, moves=True)
def roll(b: Builder, x: Tensor, shifts: Sequence[Size], dims: Sequence[int] = ()) -> Tensor:
    if 0 in x.shape:
        return x
    if not dims:
        return b.reshape(roll(b, b.reshape(x, [product(x.shape)]), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, map(x.wrap, dims), strict=True):
        size = x.shape[dim]
        if b.sizes.lower_bound(size) < 1:
            raise Unsupported("it rolls a dimension that may be empty")
        is_short = min(b.sizes.lower_bound(size - shift), b.sizes.lower_bound(size + shift)) >= 0
        is_simple = is_short and isinstance(shift, int)
        head = (
            (size - shift if shift > 0 else -shift)
            if is_simple
            else to_int_if_constant(PythonMod(-shift, size))
        )
        parts = [b.narrow_unchecked(x, dim, head, size - head), b.narrow_unchecked(x, dim, 0, head)]
        x = b.conform(b.concat(parts, dim), x.shape)
    return x


def pair_padding(x: Tensor, padding: Sequence[Size]) -> list[tuple[int, Size, Size]]:
    pairs = zip(padding[::2], padding[1::2], strict=True)
    return [(x.rank - 1 - number, low, high) for number, (low, high) in enumerate(pairs)]


@converter(aten.constant_pad_nd, moves=True)
def pad(b: Builder, x: Tensor, padding: Sequence[Size], value: Any = 0) -> Tensor:
    lows, highs = [0] * x.rank, [0] * x.rank
    for dim, low, high in pair_padding(x, padding):
        cuts = [-side if b.sizes.lower_bound(-side) >= 0 else 0 for side in (low, high)]
        lows[dim], highs[dim] = low + cuts[0], high + cuts[1]
        length = x.shape[dim] - sum(cuts)
        if min(b.sizes.lower_bound(lows[dim]), b.sizes.lower_bound(highs[dim])) < 0:
            raise Unsupported("its padding may be negative")
        x = b.narrow(x, dim, cuts[0], length)
    return b.pad(x, lows, highs, value) if any(side != 0 for side in lows + highs) else x


def check_edge_padding(b: Builder, padding: Sequence[Size]) -> None:
    if b.dtype == torch.bool:
        raise Unsupported("it takes bools")
    if any(b.sizes.lower_bound(side) < 0 for side in padding):
        raise Unsupported("its padding may be negative")


@converter(aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d, moves=True)
def reflection_pad(b: Builder, x: Tensor, padding: Sequence[Size]) -> Tensor:
    check_edge_padding(b, padding)
    for dim, low, high in pair_padding(x, padding):
        before, after = b.narrow(x, dim, 1, low), b.narrow(x, dim, x.shape[dim] - 1 - high, high)
        x = b.concat([b.flip(before, dim), x, b.flip(after, dim)], dim)
    return x


@converter(aten.replication_pad1d, aten.replication_pad2d, aten.replication_pad3d, moves=True)
def replication_pad(b: Builder, x: Tensor, padding: Sequence[Size]) -> Tensor:
    check_edge_padding(b, padding)
    for dim, low, high in pair_padding(x, padding):
        before = b.expand(b.narrow(x, dim, 0, 1), replace_dim(x.shape, dim, low))
        after = b.expand(b.narrow(x, dim, x.shape[dim] - 1, 1), replace_dim(x.shape, dim, high))
        x = b.concat([before, x, after], dim)
    return x


def require_shape(b: Builder, source: Tensor, shape: Shape) -> None:
    need = "a source of the sizes that it replaces"
    b.require(source.rank == len(shape), need)
    for own, size in zip(source.shape, shape, strict=True):
        b.require_equal(own, size, need)


def refuse_overlap(b: Builder) -> None:
    """Eager's copy keeps the strides of overlapping windows, so a write shows in several."""
    if find_dense_order(b.result) is None and overlaps_itself(b.result):
        raise Unsupported("the elements of its result overlap")


@converter(aten.slice_scatter, moves=True)
def slice_scatter(
    b: Builder,
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: Size = None,
    stop: Size = None,
    step: Size = 1,
) -> Tensor:
    refuse_overlap(b)
    dim, part = x.wrap(dim), b.cast(part, x.dtype)
    size, length = x.shape[dim], part.shape[dim]
    require_shape(b, part, slice_(b, x, dim, start, stop, step).shape)
    if length == 0:
        return x
    start = wrap_position(b, start or 0, size)
    if b.sizes.lower_bound(start) < 0:
        start = Max(start, 0)
    if step == 1:
        return b.insert(x, part, dim, Min(start, size - length))
    place = b.map(lambda: b.index(0) * b.number(step, torch.int64), shape=[length])
    place = b.map(lambda i: i + b.number(start, i.dtype), place)
    return b.scatter(x, {dim: place}, part, distinct=True)


@converter(aten.select_scatter, moves=True)
def select_scatter(b: Builder, x: Tensor, row: Tensor, dim: int, position: Size) -> Tensor:
    refuse_overlap(b)
    dim = x.wrap(dim)
    require_shape(b, row, select(b, x, dim, position).shape)
    row = b.reshape(b.cast(row, x.dtype), replace_dim(x.shape, dim, 1))
    return b.insert(x, row, dim, wrap_position(b, position, x.shape[dim]))


@converter(aten.slice_backward, moves=True)
def slice_backward(b: Builder, gradient: Tensor, sizes: Any, *place: Any) -> Tensor:
    return slice_scatter(b, b.full(b.shape, 0, b.dtype), gradient, *place)


@converter(aten.select_backward, moves=True)
def select_backward(b: Builder, gradient: Tensor, sizes: Any, dim: int, position: Size) -> Tensor:
    return select_scatter(b, b.full(b.shape, 0, b.dtype), gradient, dim, position)


def shuffle(b: Builder, x: Tensor, inner: Sequence[Size], order: Sequence[int]) -> Tensor:
    """Splits the last three dimensions into `inner`, and permutes those."""
    batch = x.rank - 3
    order = [*range(batch), *(batch + dim for dim in order)]
    return b.reshape(b.permute(b.reshape(x, [*x.shape[:batch], *inner]), order), b.shape)


@converter(aten.pixel_shuffle, moves=True)
def pixel_shuffle(b: Builder, x: Tensor, factor: int) -> Tensor:
    return shuffle(b, x, [b.shape[-3], factor, factor, *x.shape[-2:]], [0, 3, 1, 4, 2])


@converter(aten.pixel_unshuffle, moves=True)
def pixel_unshuffle(b: Builder, x: Tensor, factor: int) -> Tensor:
    return shuffle(b, x, [x.shape[-3], b.shape[-2], factor, b.shape[-1], factor], [0, 2, 4, 1, 3])


@converter(aten.channel_shuffle, moves=True)
def channel_shuffle(b: Builder, x: Tensor, groups: Size) -> Tensor:
    grouped = b.reshape(
        x, replace_dim(x.shape, 1, groups, to_int_if_constant(FloorDiv(x.shape[1], groups)))
    )
    return b.reshape(b.permute(grouped, [0, 2, 1, *range(3, x.rank + 1)]), x.shape)
