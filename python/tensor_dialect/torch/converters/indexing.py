"""Ops that take masks or indices."""

from collections.abc import Sequence
from typing import Any

import torch

from ..._ir import Size, Tensor, Unsupported, broadcast, replace_dim
from .._core.registry import converter
from .._core.sizes import product
from .._lowering.builder import Builder
from .._lowering.dtypes import widen
from .copies import drop_leading_ones, require_shape
from .pointwise import is_on_gpu, where
from .views import select

aten = torch.ops.aten
Indices = Sequence[Tensor | None]


def is_mask(index: Any) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def has_mask(x: Any, indices: Indices) -> bool:
    return any(map(is_mask, indices))


def find_leading_mask(indices: Indices) -> Tensor | None:
    """The index in `x[mask]`."""
    given = [index for index in indices if index is not None]
    is_alone = len(given) == 1 and is_mask(indices[0]) and given[0].rank > 0
    return given[0] if is_alone else None


def expand_indices(b: Builder, x: Tensor, indices: Indices) -> dict[int, Tensor]:
    """Each dimension's index tensor; a mask becomes one for each of its own."""
    placed, dim = {}, 0
    for index in indices:
        if index is not None and is_mask(index):
            if index.rank == 0:
                raise Unsupported("its mask has rank 0")
            for size, own in zip(index.shape, x.shape[dim:], strict=False):
                b.require_equal(size, own, "a mask of the tensor's sizes")
            found = b.nonzero(index)
            placed.update({dim + d: select(b, found, 1, d) for d in range(index.rank)})
            dim += index.rank - 1
        elif index is not None:
            placed[dim] = index
        dim += 1
    if not placed:
        raise Unsupported("it has no index")
    return placed


def check_index(index: Tensor, takes_int32: bool = True) -> Tensor:
    if index.dtype != torch.int64 and not (takes_int32 and index.dtype == torch.int32):
        raise Unsupported(f"its index is of {index.dtype}")
    return index


def at_least_1d(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(x, x.shape or [1])


@converter(aten.nonzero, moves=True, data_dependent=True)
def nonzero(b: Builder, x: Tensor) -> Tensor:
    return b.nonzero(x)


@converter(aten.nonzero_static, moves=True)
def nonzero_static(b: Builder, x: Tensor, size: Size, fill_value: int = -1) -> Tensor:
    return b.nonzero_static(x, size, fill_value)


@converter(aten.masked_select, moves=True, data_dependent=True)
def masked_select(b: Builder, x: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise Unsupported("its mask is not of bools")
    return b.masked_select(x, mask)


@converter(aten.masked_scatter, moves=True)
def masked_scatter(b: Builder, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if mask.dtype != torch.bool or source.dtype != x.dtype:
        raise Unsupported("its dtypes do not fit")
    return b.masked_scatter(b.expand(x, b.shape), mask, source)


@converter(aten.index.Tensor, aten._unsafe_index, moves=True, data_dependent=has_mask)
def index(b: Builder, x: Tensor, indices: Indices) -> Tensor:
    if mask := find_leading_mask(indices):
        return b.masked_select_rows(x, mask)
    return b.gather(x, expand_indices(b, x, indices))


@converter(aten.index_put, aten._unsafe_index_put, moves=True)
def index_put(
    b: Builder, x: Tensor, indices: Indices, values: Tensor, accumulate: bool = False
) -> Tensor:
    mask = find_leading_mask(indices)
    if mask and not accumulate and product(values.shape) == 1 and values.dtype == x.dtype:
        for size, own in zip(mask.shape, x.shape, strict=False):
            b.require_equal(size, own, "a mask of the tensor's sizes")
        mask = b.reshape(mask, mask.shape + (1,) * (x.rank - mask.rank))
        return where(b, mask, b.reshape(values, []), x)
    placed = expand_indices(b, x, indices)
    rank = x.rank - len(placed) + len(broadcast(*(index.shape for index in placed.values())))
    given = [index for index in indices if index is not None]
    distinct = len(given) == 1 and is_mask(given[0])
    return b.scatter(x, placed, drop_leading_ones(b, values, rank), accumulate, distinct)


def index_rows(b: Builder, x: Tensor, dim: int, index: Tensor) -> dict[int, Tensor]:
    if index.rank > 1:
        raise Unsupported("its index has a rank above 1")
    return {x.wrap(dim): check_index(at_least_1d(b, index))}


@converter(aten.index_select, moves=True)
def index_select(b: Builder, x: Tensor, dim: int, index: Tensor) -> Tensor:
    placed = index_rows(b, x, dim, index)
    return b.reshape(b.gather(at_least_1d(b, x), placed, wraps=False), b.shape)


@converter(aten.embedding, moves=True)
def embedding(b: Builder, table: Tensor, index: Tensor, *training: Any) -> Tensor:
    return b.gather(table, {0: check_index(index)}, wraps=False)


@converter(aten.take, moves=True)
def take(b: Builder, x: Tensor, index: Tensor) -> Tensor:
    return b.gather(b.reshape(x, [product(x.shape)]), {0: check_index(index, takes_int32=False)})


def check_rows(b: Builder, x: Tensor, dim: int, index: Tensor, rows: Tensor) -> Tensor:
    rows = at_least_1d(b, rows)
    require_shape(b, rows, replace_dim(x.shape or (1,), x.wrap(dim), product(index.shape)))
    return rows


def put(
    b: Builder,
    x: Tensor,
    placed: dict[int, Tensor],
    values: Tensor,
    adds: bool,
    distinct: bool = False,
    widens: bool = False,
) -> Tensor:
    """With `widens`, 16-bit floats are added in f32, and each sum is rounded once."""
    if values.dtype != x.dtype:
        raise Unsupported("its values are of another dtype")
    dtype = widen(x.dtype) if widens and not distinct else x.dtype
    dest, values = b.cast(at_least_1d(b, x), dtype), b.cast(values, dtype)
    result = b.scatter(dest, placed, values, adds, distinct, wraps=False)
    return b.reshape(b.cast(result, x.dtype), x.shape)


@converter(aten.index_copy, moves=True)
def index_copy(b: Builder, x: Tensor, dim: int, index: Tensor, rows: Tensor) -> Tensor:
    placed = index_rows(b, x, dim, check_index(index, takes_int32=False))
    return put(b, x, placed, check_rows(b, x, dim, index, rows), adds=False)


@converter(aten.index_add, moves=True)
def index_add(
    b: Builder, x: Tensor, dim: int, index: Tensor, rows: Tensor, alpha: Any = 1
) -> Tensor:
    if alpha != 1:
        rows = b.map(lambda x, a: x * b.coerce(a, x.dtype), rows, b.check(alpha, x.dtype))
    # Here a CPU takes the kernel of `scatter_add`. Elsewhere it rounds each sum.
    is_outer = x.rank > 1 and x.wrap(dim) in (0, x.rank - 1)
    is_plain = alpha == 1 and not isinstance(alpha, bool) and index.dtype == torch.int64
    placed, rows = index_rows(b, x, dim, index), check_rows(b, x, dim, index, rows)
    return put(b, x, placed, rows, adds=True, widens=is_outer and is_plain and not is_on_gpu(b))


@converter(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor, moves=True)
def index_fill(b: Builder, x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    filler = b.check(value, x.dtype) if isinstance(value, Tensor) else b.full([], value, x.dtype)
    placed = index_rows(b, x, dim, check_index(index, takes_int32=False))
    return b.reshape(b.scatter(at_least_1d(b, x), placed, filler), x.shape)


def index_elements(b: Builder, x: Tensor, dim: int, index: Tensor) -> dict[int, Tensor]:
    """`index` along `dim`, and each element's own coordinates along the others."""
    index = at_least_1d(b, index)
    if index.rank != max(x.rank, 1):
        raise Unsupported("its index has another rank")
    for d, (size, own) in enumerate(zip(index.shape, x.shape, strict=False)):
        if d != x.wrap(dim):
            b.require_at_most(size, own, "an index that is no larger than the tensor")
    ones = (1,) * index.rank
    placed = {d: b.reshape(b.iota(n), replace_dim(ones, d, n)) for d, n in enumerate(index.shape)}
    return placed | {x.wrap(dim): check_index(index)}


@converter(aten.gather, moves=True)
def gather(b: Builder, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    placed = index_elements(b, x, dim, index)
    return b.reshape(b.gather(at_least_1d(b, x), placed, wraps=False), b.shape)


def take_source(b: Builder, x: Tensor, index: Tensor, source: Any) -> Tensor:
    """The part of a scatter's source that has an index."""
    values = at_least_1d(b, source) if isinstance(source, Tensor) else b.full([], source, x.dtype)
    for d, size in enumerate(index.shape if values.rank else ()):
        values = b.narrow(values, d, 0, size)
    return values


def put_elements(b: Builder, x: Tensor, dim: int, index: Tensor, source: Any, adds: bool) -> Tensor:
    if 0 in index.shape:
        return x
    placed, values = index_elements(b, x, dim, index), take_source(b, x, index, source)
    distinct = at_least_1d(b, index).shape[x.wrap(dim)] == 1
    return put(b, x, placed, values, adds, distinct, widens=adds and not is_on_gpu(b))


@converter(aten.scatter.src, aten.scatter.value, moves=True)
def scatter(b: Builder, x: Tensor, dim: int, index: Tensor, source: Any) -> Tensor:
    return put_elements(b, x, dim, index, source, adds=False)


@converter(aten.scatter_add, moves=True)
def scatter_add(b: Builder, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return put_elements(b, x, dim, index, source, adds=True)
