"""Ragged rows, and reductions by an index or by offsets."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ...._ir import Scalar, Size, Tensor, Unsupported
from ...._ir.arrays.formulas import divide_down
from ..._core.registry import converter
from ..._core.sizes import product
from ..._lowering.builder import Builder
from ..._lowering.dtypes import widen
from ..indexing import at_least_1d, check_index, check_rows, index_elements, index_rows, take_source
from ..pointwise import is_on_gpu
from ..reductions import find_ends
from .sorting import as_signed

aten = torch.ops.aten
COMBINERS = {
    **dict.fromkeys(("sum", "add", "mean"), "sum"),
    **dict.fromkeys(("prod", "multiply"), "product"),
    **dict.fromkeys(("amax", "max"), "max"),
    **dict.fromkeys(("amin", "min"), "min"),
}
COMBINE = {
    "sum": Scalar.__add__,
    "product": Scalar.__mul__,
    "max": Scalar.maximum,
    "min": Scalar.minimum,
}


def find_combiner(reduce: str) -> str:
    if reduce not in COMBINERS:
        raise Unsupported(f"it reduces by {reduce!r}")
    return COMBINERS[reduce]


def find_identity(combiner: str, dtype: torch.dtype) -> Any:
    least, most = find_ends(dtype)
    return {"sum": 0, "product": 1, "max": least, "min": most}[combiner]


def has_no_size(repeats: Any, output_size: Any = None) -> bool:
    return output_size is None


@converter(aten.repeat_interleave.Tensor, moves=True, data_dependent=has_no_size)
def repeat_interleave(b: Builder, repeats: Tensor, output_size: Size | None = None) -> Tensor:
    if repeats.rank != 1:
        raise Unsupported("its repeats are not a list")
    return b.cast(b.repeat_interleave(check_index(repeats), output_size), b.dtype)


def reduce_into(
    b: Builder,
    x: Tensor,
    placed: dict[int, Tensor],
    values: Tensor,
    reduce: str,
    include_self: bool,
    widens: bool = False,
) -> Tensor:
    """With `widens`, 16-bit floats are combined in f32, and rounded once."""
    if values.dtype != x.dtype or x.dtype == torch.bool:
        raise Unsupported("its values are of another dtype, or bools")
    combiner = find_combiner(reduce)
    totals = at_least_1d(b, x)
    if combiner in ("max", "min"):
        totals = as_signed(b, totals)
    elif widens:
        totals = b.cast(totals, widen(x.dtype))
    if not include_self:
        identity = b.full([], find_identity(combiner, totals.dtype), totals.dtype)
        totals = b.scatter(totals, placed, identity, wraps=False)
    totals = b.scatter(totals, placed, b.cast(values, totals.dtype), combiner, wraps=False)
    totals = b.cast(totals, x.dtype)
    if reduce == "mean":
        start, one = (
            b.full(totals.shape, int(include_self), torch.int64),
            b.full([], 1, torch.int64),
        )
        counts = b.scatter(start, placed, one, accumulate=True, wraps=False)

        def divide(total: Scalar, count: Scalar) -> Scalar:
            count = count.maximum(1)
            if not total.element.is_float:
                return divide_down(total.to(count.dtype), count).to(x.dtype)
            return (total.to(widen(x.dtype)) / count).to(x.dtype)

        totals = b.map(divide, totals, counts)
    return b.reshape(totals, x.shape)


@converter(aten.scatter_reduce.two, aten.scatter.reduce, aten.scatter.value_reduce, moves=True)
def scatter_reduce(
    b: Builder,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str,
    include_self: bool = True,
) -> Tensor:
    if 0 in index.shape:
        return x
    placed, values = index_elements(b, x, dim, index), take_source(b, x, index, source)
    return reduce_into(b, x, placed, values, reduce, include_self, widens=not is_on_gpu(b))


@converter(aten.index_reduce, moves=True)
def index_reduce(
    b: Builder,
    x: Tensor,
    dim: int,
    index: Tensor,
    rows: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Tensor:
    placed, rows = index_rows(b, x, dim, index), check_rows(b, x, dim, index, rows)
    return reduce_into(b, x, placed, rows, reduce, include_self)


def find_lengths(b: Builder, offsets: Tensor) -> Tensor:
    axis, count = offsets.rank - 1, offsets.shape[-1] - 1
    starts, ends = (b.narrow_unchecked(offsets, axis, first, count) for first in (0, 1))
    return b.map(Scalar.__sub__, ends, starts)


def as_column(b: Builder, x: Tensor, rank: int) -> Tensor:
    return b.reshape(x, x.shape + (1,) * (rank - x.rank))


def find_offsets(
    b: Builder, x: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int
) -> Tensor:
    given = lengths if offsets is None else offsets
    if given is None or given.rank != axis + 1:
        raise Unsupported("its axis is not the last dimension of its lengths or offsets")
    if not x.dtype.is_floating_point:
        raise Unsupported(f"it reduces {x.dtype}")
    for size, own in zip(x.shape[:axis], given.shape, strict=False):
        b.require_equal(size, own, "segments for each list of rows")
    given = b.cast(check_index(given), torch.int64)
    if offsets is not None:
        return given
    return b.pad(b.cumsum(given, axis), [0] * axis + [1], [0] * given.rank, 0)


def join_lists(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.reshape(x, [product(x.shape[: axis + 1]), *x.shape[axis + 1 :]])


def join_offsets(b: Builder, ends: Tensor, rows: Size) -> Tensor:
    """For lists of `rows` rows that are joined. What lies after a list's last segment, up to the
    next list's first, becomes one more."""
    lists = product(ends.shape[:-1])

    def shift(end: Scalar) -> Scalar:
        length = b.number(rows, end.dtype)
        b.require((end >= 0) & (end <= length), "offsets within the rows")
        return end + b.index(0) * length

    shifted = b.map(shift, b.reshape(ends, [lists, ends.shape[-1]]))
    return b.pad(join_lists(b, shifted, 1), [0], [1], lists * rows)


def reduce_segments(b: Builder, x: Tensor, ends: Tensor, combiner: str) -> Tensor:
    """Along the last dimension of `ends`."""
    axis = ends.rank - 1
    if axis == 0:
        return b.segment_reduce(x, ends, combiner)
    totals = b.segment_reduce(
        join_lists(b, x, axis), join_offsets(b, ends, x.shape[axis]), combiner
    )
    totals = b.reshape(totals, ends.shape + x.shape[axis + 1 :])
    return b.narrow_unchecked(totals, axis, 0, ends.shape[axis] - 1)


def find_owners(b: Builder, offsets: Tensor, count: Size) -> Tensor:
    """The segment of each of `count` rows."""
    return b.map(lambda n: n - 1, b.searchsorted(offsets, b.iota(count), right=True))


def spread(b: Builder, totals: Tensor, owners: Tensor) -> Tensor:
    """Each row gets that of its segment, and 0 if it lies in none."""
    last = b.number(totals.shape[0] - 1, torch.int64)
    found = b.gather(totals, {0: b.map(lambda n: n.minimum(last), owners)})
    return b.map(
        lambda x, n: ((n >= 0) & (n <= last)).choose(x, 0), found, as_column(b, owners, found.rank)
    )


def is_winner(x: Scalar, best: Scalar) -> Scalar:
    return x.compare("eq", best) | x.compare("ne", x)


@converter(aten.segment_reduce, moves=True)
def segment_reduce(
    b: Builder,
    x: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Any = None,
) -> Tensor:
    if indices is not None:
        raise Unsupported("its segments are given by indices")
    axis = x.wrap(axis)
    ends = find_offsets(b, x, lengths, offsets, axis)
    last = b.narrow(ends, axis, ends.shape[axis] - 1, 1)
    combiner = find_combiner(reduce)

    def finish(total: Scalar, count: Scalar, end: Scalar) -> Scalar:
        if offsets is None and not unsafe:
            b.require(end.compare("eq", b.number(x.shape[axis], end.dtype)), "lengths of all rows")
        total = total.to(widen(x.dtype))
        if initial is not None:
            total = COMBINE[combiner](total, b.coerce(initial, total.dtype))
        if reduce == "mean":
            total = (count > 0).choose(total / count, math.nan if initial is None else total)
        return total.to(x.dtype)

    totals = reduce_segments(b, b.cast(x, widen(x.dtype)), ends, combiner)
    counts, last = (as_column(b, y, x.rank) for y in (find_lengths(b, ends), last))
    return b.map(finish, totals, counts, last)


def multiply_others(b: Builder, x: Tensor, ends: Tensor, owners: Tensor) -> Tensor:
    """For each element that is 0 or NaN, the product of the others in its segment."""

    def count_others(test: Callable[[Scalar], Scalar]) -> Tensor:
        flags = b.map(lambda e: test(e).to(torch.int64), x)
        return b.map(Scalar.__sub__, spread(b, b.segment_reduce(flags, ends, "sum"), owners), flags)

    plain = b.map(lambda e: is_winner(e, e.like(0)).choose(e.like(1), e), x)
    return b.map(
        lambda rest, zeros, nans: (nans < 1).choose((zeros > 0).choose(rest * 0, rest), math.nan),
        spread(b, b.segment_reduce(plain, ends, "product"), owners),
        count_others(lambda e: e.compare("eq", 0)),
        count_others(lambda e: e.compare("ne", e)),
    )


@converter(aten._segment_reduce_backward, moves=True)
def segment_reduce_backward(
    b: Builder,
    gradient: Tensor,
    output: Tensor,
    x: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: Any = None,
) -> Tensor:
    axis = x.wrap(axis)
    ends = find_offsets(b, x, lengths, offsets, axis)
    if axis == 0:
        return share_gradient(b, gradient, output, x, ends, reduce, initial)
    after = [int(dim == axis) for dim in range(x.rank)]
    gradient, output = (
        join_lists(b, b.pad(y, [0] * x.rank, after, 0), axis) for y in (gradient, output)
    )
    joined = join_lists(b, x, axis), join_offsets(b, ends, x.shape[axis])
    shares = share_gradient(b, gradient, output, *joined, reduce, initial)
    first, last = (
        as_column(b, b.narrow(ends, axis, place, 1), x.rank) for place in (0, ends.shape[axis] - 1)
    )
    return b.map(
        lambda share, low, high: ((b.index(axis) >= low) & (b.index(axis) < high)).choose(share, 0),
        *(b.reshape(shares, x.shape), first, last),
    )


def share_gradient(
    b: Builder, gradient: Tensor, output: Tensor, x: Tensor, ends: Tensor, reduce: str, initial: Any
) -> Tensor:
    combiner = find_combiner(reduce)
    owners = find_owners(b, ends, x.shape[0])
    gradient, output, x = (b.cast(y, widen(x.dtype)) for y in (gradient, output, x))
    if reduce == "mean":
        gradient = b.map(lambda g, n: g / n, gradient, as_column(b, find_lengths(b, ends), x.rank))
    shares, results = spread(b, gradient, owners), spread(b, output, owners)
    if combiner == "product":
        start = 1 if initial is None else initial
        shares = b.map(
            lambda g, e, total, rest: is_winner(e, e.like(0)).choose(
                g * (rest * start), g * total / e
            ),
            *(shares, x, results, multiply_others(b, x, ends, owners)),
        )
    elif combiner != "sum":
        wins = b.map(lambda e, best: is_winner(e, best).to(torch.int64), x, results)
        ties = spread(b, b.segment_reduce(wins, ends, "sum"), owners)
        # Eager divides only a positive gradient among the ties.
        shares = b.map(
            lambda g, won, n: (won > 0).choose((g > 0).choose(g / n, g), 0), shares, wins, ties
        )
    return b.cast(shares, b.dtype)
