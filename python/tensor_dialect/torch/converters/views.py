"""Views. In a region only their values matter. PyTorch makes the views that leave a region."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from ..._ir import SLICE_END, Size, Tensor, Unsupported, replace_dim
from .._core.registry import converter
from .._core.sizes import find_symbolic_squeezed_sizes, read_size
from .._failures import ASSUMES
from .._lowering.builder import Builder

aten = torch.ops.aten


@converter(aten.alias, aten.detach, aten.lift_fresh)
def alias(b: Builder, x: Tensor) -> Tensor:
    return x


@converter(aten.view, aten._unsafe_view, aten._reshape_alias)
def view(b: Builder, x: Tensor, sizes: Sequence[Size], *strides: Any) -> Tensor:
    for size in sizes if -1 in sizes else ():
        if size != -1:
            b.require_at_most(1, size, "no size of 0 beside one that is inferred")
    return b.reshape(x, b.shape)


@converter(aten.unsqueeze)
def unsqueeze(b: Builder, x: Tensor, dim: int) -> Tensor:
    return b.reshape(x, b.shape)


@converter(aten.squeeze, aten.squeeze.dim, aten.squeeze.dims)
def squeeze(b: Builder, x: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    for size in find_symbolic_squeezed_sizes(x.shape, dim):
        if b.sizes.depends_on_data(size) and b.sizes.lower_bound(size) < 2:
            differs = b.relate("ne", b.sizes.emit(size), b.sizes.emit(1))
            b.require(differs, "that a squeezed count is not 1", ASSUMES)
    return b.reshape(x, b.shape)


@converter(aten.expand)
def expand(b: Builder, x: Tensor, sizes: Any, implicit: bool = False) -> Tensor:
    return b.expand(x, b.shape)


@converter(aten.permute)
def permute(b: Builder, x: Tensor, order: Sequence[int]) -> Tensor:
    return b.permute(x, order)


@converter(aten.t, aten.transpose.int)
def transpose(b: Builder, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    swapped = {x.wrap(first): x.wrap(second), x.wrap(second): x.wrap(first)}
    return b.permute(x, [swapped.get(dim, dim) for dim in range(x.rank)])


@converter(aten.slice.Tensor)
def slice_(
    b: Builder, x: Tensor, dim: int = 0, start: Size = None, stop: Size = None, step: Size = 1
) -> Tensor:
    start, stop = 0 if start is None else start, SLICE_END if stop is None else stop
    return (
        x
        if (start, stop, step) == (0, SLICE_END, 1)
        else b.slice(x, x.wrap(dim), start, stop, step)
    )


@converter(aten.unfold)
def unfold(b: Builder, x: Tensor, dim: int, size: Size, step: Size) -> Tensor:
    if x.rank == 0:
        return b.narrow(b.reshape(x, [1]), 0, 0, size)
    return b.unfold(x, x.wrap(dim), size, step)


def wrap_position(b: Builder, position: Size, size: Size) -> Size:
    if b.sizes.lower_bound(position) >= 0:
        return position
    if b.sizes.lower_bound(-position) > 0:
        return position + size
    raise Unsupported("the sign of its position depends on the data")


@converter(aten.select.int)
def select(b: Builder, x: Tensor, dim: int, position: Size) -> Tensor:
    dim = x.wrap(dim)
    row = b.narrow(x, dim, wrap_position(b, position, x.shape[dim]), 1)
    return b.reshape(row, replace_dim(x.shape, dim))


@converter(aten.unbind.int)
def unbind(b: Builder, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [select(b, x, dim, position) for position in range(len(b.result))]


@converter(aten.split.Tensor, aten.split_with_sizes)
@converter(aten.unsafe_split, aten.unsafe_split_with_sizes)
def split(b: Builder, x: Tensor, sizes: Any, dim: int = 0) -> list[Tensor]:
    lengths = [read_size(part.shape[dim]) for part in b.result]
    places = zip(accumulate(lengths, initial=0), lengths, strict=False)
    return [b.narrow(x, x.wrap(dim), start, length) for start, length in places]
