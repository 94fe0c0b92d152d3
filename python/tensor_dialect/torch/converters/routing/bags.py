"""`embedding_bag` and its gradients."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from ...._ir import Scalar, Size, Tensor, Unsupported
from ..._core.registry import converter
from ..._lowering.builder import Builder
from ..._lowering.dtypes import widen
from ..indexing import check_index
from .segments import as_column, find_lengths, find_owners, is_winner, spread

aten = torch.ops.aten
SUM, MEAN, MAX = range(3)


@dataclass
class Bags:
    b: Builder
    indices: Tensor
    offsets: Tensor
    # The index that counts for nothing, or -1.
    padding: int

    def __post_init__(self) -> None:
        if self.indices.rank != 1 or self.offsets.rank != 1:
            raise Unsupported("its indices or its offsets are not a list")
        self.indices = self.b.cast(check_index(self.indices), torch.int64)
        self.offsets = self.b.cast(check_index(self.offsets), torch.int64)

    def find_owners(self) -> Tensor:
        """The bag of each index."""
        return find_owners(self.b, self.offsets, self.indices.shape[0])

    def unless_padding(self, rows: Tensor, other: Any) -> Tensor:
        """`rows` has a row for each index."""
        if self.padding < 0:
            return rows
        indices = as_column(self.b, self.indices, rows.rank)
        return self.b.map(
            lambda x, n: n.compare("ne", self.padding).choose(x, other), rows, indices
        )

    def weigh(self, rows: Tensor, weights: Tensor | None) -> Tensor:
        b = self.b
        rows = b.cast(rows, widen(rows.dtype))
        if weights is None:
            return rows
        b.require_equal(weights.shape[0], self.indices.shape[0], "a weight for each index")
        return b.map(Scalar.__mul__, rows, as_column(b, weights, 2))


def divide_by_size(total: Scalar, size: Scalar) -> Scalar:
    return total / size.maximum(1)


def skip_late_nans(bags: Bags, rows: Tensor, ends: Tensor) -> Tensor:
    """Eager's maximum starts as a bag's first row, and then takes only what is greater."""
    b, count, firsts = bags.b, bags.indices.shape[0], bags.offsets
    if bags.padding >= 0:
        places = bags.unless_padding(b.iota(count), torch.iinfo(torch.int64).max)
        firsts = b.pad(b.segment_reduce(places, ends, "min"), [0], [1], 0)
    is_first = b.map(
        lambda first: first.compare("eq", b.index(0)), b.gather(firsts, {0: bags.find_owners()})
    )
    return b.map(
        lambda x, stays: (stays | x.compare("eq", x)).choose(x, -math.inf),
        rows,
        as_column(b, is_first, 2),
    )


def find_winners(bags: Bags, rows: Tensor, most: Tensor, ends: Tensor) -> Tensor:
    """For each bag and column, the index of the first row that has the maximum."""
    b, count = bags.b, bags.indices.shape[0]
    owners = b.map(lambda n: n.minimum(b.number(most.shape[0] - 1, n.dtype)), bags.find_owners())
    places = b.map(
        lambda x, best: is_winner(x, best).choose(b.index(0), b.number(count, torch.int64)),
        rows,
        b.gather(most, {0: owners}),
    )
    first = b.segment_reduce(places, ends, "min")
    first = b.map(lambda n: n.minimum(b.number(count, n.dtype)), first)
    return b.gather(b.pad(bags.indices, [0], [1], 0), {0: first})


@converter(aten._embedding_bag, aten._embedding_bag_forward_only, moves=True)
def embedding_bag(
    b: Builder,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = SUM,
    sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding: int = -1,
) -> list[Tensor]:
    bags = Bags(b, indices, offsets, padding)
    if table.rank != 2 or not table.dtype.is_floating_point:
        raise Unsupported("its table is not a matrix of floats")
    b.require_at_most(1, offsets.shape[0], "an offset")
    ends = bags.offsets if include_last_offset else b.pad(bags.offsets, [0], [1], indices.shape[0])
    rows = bags.weigh(b.gather(table, {0: bags.indices}, wraps=False), weights)
    rows = bags.unless_padding(rows, -math.inf if mode == MAX else 0)
    if mode == MAX:
        rows = skip_late_nans(bags, rows, ends)
    totals = b.segment_reduce(rows, ends, "max" if mode == MAX else "sum")
    sizes = find_lengths(b, ends)
    if padding >= 0:
        ones = bags.unless_padding(b.full(indices.shape, 1, torch.int64), 0)
        sizes = b.segment_reduce(ones, ends, "sum")

    def finish(total: Scalar, size: Scalar, start: Scalar) -> Scalar:
        b.require(start.compare("eq", 0), "a first offset of 0")
        if mode == MAX:
            total = (size > 0).choose(total, 0)
        return (divide_by_size(total, size) if mode == MEAN else total).to(table.dtype)

    def make(number: int) -> Tensor:
        if number == 0:
            start = b.reshape(b.narrow_unchecked(ends, 0, 0, 1), [])
            return b.map(finish, totals, as_column(b, sizes, 2), start)
        if b.shape == (0,) or (number == 3 and mode != MAX):
            return b.full(b.shape, 0, b.dtype)
        if number == 2:
            return b.cast(b.pad(sizes, [0], [b.shape[0] - sizes.shape[0]], 0), b.dtype)
        found = bags.find_owners() if number == 1 else find_winners(bags, rows, totals, ends)
        return b.cast(found, b.dtype)

    return b.make_results(make)


@converter(aten._embedding_bag_backward, moves=True)
def embedding_bag_backward(
    b: Builder,
    gradient: Tensor,
    indices: Tensor,
    offsets: Tensor,
    owners: Tensor,
    sizes: Tensor,
    winners: Tensor,
    count: Size,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Tensor:
    if sparse or scale_grad_by_freq:
        raise Unsupported("its gradient is sparse, or scaled by frequency")
    bags, rows = Bags(b, indices, offsets, padding), b.cast(gradient, widen(gradient.dtype))
    zeros = b.full(b.shape, 0, rows.dtype)
    if mode != SUM:
        sizes = as_column(b, b.narrow(sizes, 0, 0, rows.shape[0]), 2)
    if mode == MAX:
        rows = b.map(lambda x, size: (size > 0).choose(x, 0), rows, sizes)
        placed = {0: winners, 1: b.iota(rows.shape[1])}
    else:
        rows = b.map(divide_by_size, rows, sizes) if mode == MEAN else rows
        rows = bags.unless_padding(bags.weigh(spread(b, rows, bags.find_owners()), weights), 0)
        placed = {0: bags.indices}
    return b.cast(b.scatter(zeros, placed, rows, accumulate=True, wraps=False), b.dtype)


@converter(aten._embedding_bag_per_sample_weights_backward, moves=True)
def weights_backward(
    b: Builder,
    gradient: Tensor,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    owners: Tensor,
    mode: int,
    padding: int = -1,
) -> Tensor:
    bags = Bags(b, indices, offsets, padding)
    rows = bags.weigh(b.gather(table, {0: bags.indices}, wraps=False), None)
    products = b.map(Scalar.__mul__, rows, spread(b, gradient, bags.find_owners()))
    sums = b.reduce(products, [1], 0, Scalar.__add__)
    return b.cast(bags.unless_padding(sums, 0), b.dtype)
