"""Sorts, ranks, searches, distinct elements and histograms."""

from typing import Any

import torch

from ...._ir import Scalar, Size, Tensor, Unsupported
from ..._core.registry import converter
from ..._core.sizes import product, read_shape
from ..._lowering.builder import Builder
from ..._lowering.dtypes import check_arithmetic, widen
from ..indexing import at_least_1d, check_index, index_elements
from ..pointwise import is_on_gpu
from ..reductions import find_ends

aten = torch.ops.aten
# Each element of a slice takes a sort.
WIDEST_SORTED_SLICE = 16


def as_signed(b: Builder, x: Tensor) -> Tensor:
    """The dialect compares integers as signed ones."""
    check_arithmetic(x.dtype)
    if x.dtype in (torch.uint16, torch.uint32, torch.uint64):
        raise Unsupported(f"it compares {x.dtype}")
    return b.cast(x, torch.int16) if x.dtype == torch.uint8 else x


def find_ranks(b: Builder, x: Tensor, dim: int, **ranks: Any) -> list[Tensor]:
    """Along the last dimension, so that a transposition fuses into the consumers."""
    rows = as_signed(b, at_least_1d(b, x))
    last, dim = rows.rank - 1, x.wrap(dim)
    values, order = b.sort(b.move_dim(rows, dim, last), last, **ranks)
    results = [b.move_dim(y, last, dim) for y in (b.cast(values, x.dtype), order)]
    return b.make_results(lambda number: b.reshape(results[number], b.shape))


@converter(aten.sort.default, aten.sort.stable, moves=True)
def sort(
    b: Builder, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Tensor]:
    return find_ranks(b, x, dim, descending=descending)


def check_rank(b: Builder, x: Tensor, dim: int, k: Size, least: int) -> None:
    if x.dtype == torch.bool:
        raise Unsupported("it ranks bools")
    for low, high in ((least, k), (k, (x.shape or (1,))[x.wrap(dim)])):
        b.require_at_most(low, high, f"a k within dimension {dim}")


@converter(aten.topk, moves=True)
def topk(
    b: Builder, x: Tensor, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    check_rank(b, x, dim, k, least=0)
    return find_ranks(b, x, dim, descending=largest, take=k if x.rank else 1)


@converter(aten.kthvalue, moves=True)
def kthvalue(b: Builder, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    check_rank(b, x, dim, k, least=1)
    return find_ranks(b, x, dim, skip=k - 1, take=1)


def find_search_dtype(rows: Tensor, values: Any) -> torch.dtype:
    def stand_in(x: Any) -> Any:
        if isinstance(x, Scalar):
            return 0.0 if x.element.is_float else 0
        if isinstance(x, Tensor):
            return torch.empty([0] * x.rank, dtype=x.dtype, device="meta")
        return x if isinstance(x, (bool, float)) else 0

    return torch.result_type(stand_in(rows), stand_in(values))


@converter(aten.searchsorted, moves=True)
def searchsorted(
    b: Builder,
    rows: Tensor,
    values: Any,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    dtype = find_search_dtype(rows, values)
    if dtype == torch.bool or (right and side == "left") or side not in (None, "left", "right"):
        raise Unsupported("PyTorch refuses its arguments")
    if not isinstance(values, Tensor):
        values = b.full([], b.coerce(values, dtype), dtype)
    if rows.rank not in (1, max(values.rank, 1)):
        raise Unsupported("its rows and its values differ in rank")
    for size, own in zip(rows.shape[:-1], values.shape, strict=False):
        b.require_equal(size, own, "a sorted row for each row of values")
    if sorter is not None:
        for size, own in zip(rows.shape, sorter.shape, strict=True):
            b.require_equal(size, own, "a sorter of the rows' sizes")
        sorter = check_index(sorter, takes_int32=False)
        rows = b.gather(rows, index_elements(b, rows, -1, sorter), wraps=False)
    rows, values = (as_signed(b, b.cast(x, dtype)) for x in (rows, values))
    return b.cast(b.searchsorted(rows, values, right or side == "right"), b.dtype)


@converter(aten.bucketize, moves=True)
def bucketize(
    b: Builder, values: Any, edges: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    if edges.rank != 1:
        raise Unsupported("its boundaries are not of rank 1")
    return searchsorted(b, edges, values, right=right)


def drop_unwanted(b: Builder, parts: list[Tensor], *wanted: bool) -> list[Tensor]:
    """What is not asked for is empty, or never read."""
    return [
        part if is_wanted or read_shape(fake.shape) != (0,) else b.full([0], 0, fake.dtype)
        for part, is_wanted, fake in zip(parts, (True, *wanted), b.result, strict=False)
    ]


def find_distinct(b: Builder, x: Tensor, consecutive: bool, *wanted: bool) -> list[Tensor]:
    values, *others = b.unique(as_signed(b, x), consecutive)
    return drop_unwanted(b, [b.cast(values, x.dtype), *others], *wanted)


def order_rows(b: Builder, rows: Tensor) -> Tensor:
    """Lexicographically, by a stable sort for each column from the last."""
    count, width = rows.shape
    if not isinstance(width, int) or width > WIDEST_SORTED_SLICE:
        raise Unsupported(f"its slices may have more than {WIDEST_SORTED_SLICE} elements")
    order = b.iota(count)
    for column in reversed(range(width)):
        keys = b.reshape(b.narrow_unchecked(rows, 1, column, 1), [count])
        order = b.gather(order, {0: b.sort(b.gather(keys, {0: order}), 0)[1]})
    return order


def find_distinct_slices(
    b: Builder, x: Tensor, dim: int, consecutive: bool, *wanted: bool
) -> list[Tensor]:
    if x.rank == 0 or 0 in x.shape:
        raise Unsupported("it has no slices, or they are empty")
    dim = x.wrap(dim)
    slices = b.move_dim(as_signed(b, x), dim, 0)
    count = slices.shape[0]
    rows = b.reshape(slices, [count, product(slices.shape[1:])])
    b.require_at_most(1, rows.shape[1], "slices that are not empty")
    order = b.iota(count) if consecutive else order_rows(b, rows)
    earlier = b.gather(order, {0: b.map(lambda: (b.index(0) - 1).maximum(0), shape=[count])})
    differs = b.map(
        lambda own, other: own.compare("ne", other) | (b.index(0) < 1),
        *(b.gather(rows, {0: places}) for places in (order, earlier)),
    )
    is_first = b.reduce(differs, [1], False, Scalar.__or__)
    firsts = b.masked_select(b.iota(count), is_first)
    runs = b.map(lambda n: n - 1, b.cumsum(b.cast(is_first, torch.int64), 0))
    ends = b.narrow_unchecked(b.pad(firsts, [0], [1], count), 0, 1, firsts.shape[0])
    parts = [
        b.gather(x, {dim: b.gather(order, {0: firsts})}),
        runs if consecutive else b.scatter(runs, {0: order}, runs, distinct=True),
        b.map(Scalar.__sub__, ends, firsts),
    ]
    return drop_unwanted(b, parts, *wanted)


@converter(aten.unique_dim, moves=True, data_dependent=True)
def unique_dim(
    b: Builder,
    x: Tensor,
    dim: int,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> list[Tensor]:
    return find_distinct_slices(b, x, dim, False, return_inverse, return_counts)


@converter(aten._unique2, aten._unique, moves=True, data_dependent=True)
def unique(
    b: Builder,
    x: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> list[Tensor]:
    return find_distinct(b, x, False, return_inverse, return_counts)


@converter(aten.unique_consecutive, moves=True, data_dependent=True)
def unique_consecutive(
    b: Builder,
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> list[Tensor]:
    if dim is not None and x.rank != 1:
        return find_distinct_slices(b, x, dim, True, return_inverse, return_counts)
    return find_distinct(b, x, True, return_inverse, return_counts)


@converter(aten.bincount, moves=True, data_dependent=True)
def bincount(b: Builder, x: Tensor, weights: Tensor | None = None, minlength: Size = 0) -> Tensor:
    if x.rank != 1 or x.dtype.is_floating_point or x.dtype == torch.bool:
        raise Unsupported("its bins are not a list of integers")
    b.require_at_most(0, minlength, "a minlength that is not negative")
    if weights is not None:
        if weights.rank != 1:
            raise Unsupported("its weights are not a list")
        b.require_equal(weights.shape[0], x.shape[0], "a weight for each element")
        weights = b.cast(
            weights, weights.dtype if weights.dtype == torch.float32 else torch.float64
        )
    return b.bincount(as_signed(b, x), weights, minlength)


@converter(aten.histc, moves=True)
def histc(b: Builder, x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Tensor:
    if x.dtype not in (torch.float32, torch.float64) and not (is_on_gpu(b) and x.dtype.is_signed):
        raise Unsupported(f"it counts {x.dtype}")
    if widen(x.dtype) != x.dtype or not all(isinstance(n, (int, float)) for n in (min, max)):
        raise Unsupported("its elements are narrow, or its range is not constant")
    b.require(bins > 0, "a bin")
    x = b.reshape(x, [product(x.shape)])
    dtype = x.dtype if x.dtype.is_floating_point else torch.int64
    ends = [b.full([], end, dtype) for end in (min, max)]
    if min == max:
        least, most = find_ends(dtype)
        wide = b.cast(x, dtype)
        ends = [
            b.reduce(wide, [0], most, Scalar.minimum),
            b.reduce(wide, [0], least, Scalar.maximum),
        ]
        # Only an empty tensor has a range that descends.
        ends = [b.map(lambda low, high, x: (~(low > high)).choose(x, 0), *ends, y) for y in ends]

    def widen_range(low: Scalar, high: Scalar, step: int) -> Scalar:
        b.require(low <= high, "a range that ascends")
        b.require((low - low).compare("eq", high - high), "a finite range")
        end = low if step < 0 else high
        margin = end.like(1)
        if dtype.is_floating_point:
            # Where 1 would be lost, this rounds to the next float.
            margin = margin.maximum(end.apply("math.absf") * (0.6 * torch.finfo(dtype).eps))
        return low.compare("eq", high).choose(end + margin * step, end)

    def find_bin(element: Scalar, low: Scalar, high: Scalar) -> Scalar:
        element = element.to(dtype)
        is_within = (element >= low) & (element <= high)
        place = (is_within.choose(element, low) - low) * bins / (high - low)
        return is_within.choose(place.to(torch.int64).minimum(bins - 1).maximum(0), bins)

    ends = [b.map(widen_range, *ends, step) for step in (-1, 1)]
    # One more bin takes what is out of range.
    counts = b.scatter(
        b.full([bins + 1], 0, torch.int64),
        {0: b.map(find_bin, x, *ends)},
        b.full([], 1, torch.int64),
        accumulate=True,
        wraps=False,
    )
    return b.cast(b.narrow_unchecked(counts, 0, 0, bins), b.dtype)
