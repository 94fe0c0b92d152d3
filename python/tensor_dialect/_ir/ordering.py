"""A scatter whose result does not depend on the order in which its elements are written."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .scalars import Scalar
from .sizes import Size
from .tensors import Tensor, broadcast

if TYPE_CHECKING:
    from .builder import Builder


def find_common_dim(dims: list[int]) -> int:
    """Where a gather along `dims` puts the shape of its indices."""
    return dims[0] if dims[-1] - dims[0] < len(dims) else 0


def linearize(b: Builder, indices: list[Tensor], sizes: list[Size]) -> Tensor:
    def compute(*elements: Scalar) -> Scalar:
        place = b.number(0, b.index_dtype)
        for element, size in zip(elements, sizes, strict=True):
            index, length = element.to(place.dtype), b.number(size, place.dtype)
            place = place * length + (index < 0).choose(index + length, index)
        return place

    return b.map(compute, *indices)


def settle_collisions(
    b: Builder, x: Tensor, indices: Mapping[int, Tensor], values: Tensor, combiner: str | None
) -> tuple[dict[int, Tensor], Tensor]:
    """Other indices and values for a scatter into `x`, found by a stable sort of the places.

    Values that are stored at one place all become the last of them. Of those that are combined
    there, the last becomes their total, and the others the identity.
    """
    dims = sorted(indices)
    common = broadcast(*(index.shape for index in indices.values()))
    count, place = math.prod(common), find_common_dim(dims)
    others = [size for dim, size in enumerate(x.shape) if dim not in dims]
    values = b.expand(values, [*others[:place], *common, *others[place:]])
    values = b.move_dim(b.reshape(values, [*others[:place], count, *others[place:]]), place, 0)
    flat = [b.reshape(b.expand(indices[dim], common), [count]) for dim in dims]
    keys, order = b.sort(linearize(b, flat, [x.shape[dim] for dim in dims]), 0)
    if combiner is None:
        last = b.map(lambda end: end - 1, b.searchsorted(keys, keys, right=True))
        values = b.gather(values, {0: b.gather(order, {0: last})})
    else:
        offsets = b.pad(b.searchsorted(keys, keys), [0], [1], count)
        values = b.segment_reduce(b.gather(values, {0: order}), offsets, combiner)
    moved = {dim: b.gather(index, {0: order}) for dim, index in zip(dims, flat, strict=True)}
    return moved, b.move_dim(values, 0, place)
