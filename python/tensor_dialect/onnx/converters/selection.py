"""Ops that sort, and those whose sizes depend on the data."""

from numpy.lib.array_utils import normalize_axis_index

from ..._ir import Scalar, Tensor
from ..._ir.arrays import moves, sorting
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import F64, I64
from .._registry import converter
from .._values import Value


@converter("NonZero", moves=True)
def nonzero(b: ArrayBuilder, x: Tensor) -> Tensor:
    return b.permute(b.nonzero(x), [1, 0])


@converter("Compress", moves=True)
def compress(b: ArrayBuilder, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    b.require_equal(condition.rank, 1, "a condition of rank 1")
    x = moves.flatten(b, x) if axis is None else x
    dim = normalize_axis_index(axis or 0, x.rank)
    length = b.sizes.minimum(condition.shape[0], x.shape[dim])
    mask = b.narrow_unchecked(condition, 0, 0, length)
    return moves.compress(b, b.narrow_unchecked(x, dim, 0, length), dim, mask)


@converter("TopK")
def top_k(
    b: ArrayBuilder, x: Tensor, k: Value, *, axis: int, largest: int, sorted: int
) -> tuple[Tensor, Tensor]:
    dim = normalize_axis_index(axis, x.rank)
    for low, high in ((0, k.size), (k.size, x.shape[dim])):
        b.require_at_most(low, high, f"a k within axis {dim}")
    return sorting.sort(b, x, dim, descending=bool(largest), take=k.size)


@converter("Unique")
def unique(
    b: ArrayBuilder, x: Tensor, *, sorted: int, axis: int | None = None
) -> tuple[Tensor, ...]:
    dim = normalize_axis_index(axis or 0, max(x.rank, 1))
    is_flat = axis is None or x.rank == 1
    found = sorting.find_distinct(b, x) if is_flat else sorting.find_distinct_slices(b, x, dim)
    if sorted:
        return found.values, found.firsts, found.inverse, found.counts
    firsts, order = b.sort(found.firsts, 0)
    inverse = b.gather(b.sort(order, 0)[1], {0: found.inverse})
    return b.gather(found.values, {dim: order}), firsts, inverse, b.gather(found.counts, {0: order})


def find_corners(b: ArrayBuilder, boxes: Tensor, is_centered: bool) -> Tensor:
    """The lower corner of each row, and then the upper one."""
    first, second = (b.narrow_unchecked(boxes, 1, start, 2) for start in (0, 2))
    if is_centered:
        ends = (
            b.map(lambda middle, size, n=n: middle + size * n, first, second) for n in (-0.5, 0.5)
        )
    else:
        ends = (b.map(limit, first, second) for limit in (Scalar.minimum, Scalar.maximum))
    return b.concat(list(ends), 1)


@converter("NonMaxSuppression")
def non_max_suppression(
    b: ArrayBuilder,
    boxes: Tensor,
    scores: Tensor,
    most: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    b.require_equal(scores.rank, 3, "scores of rank 3")
    batches, classes, count = scores.shape
    boxes = b.require_shape(boxes, (batches, count, 4), "boxes")
    if most is None or 0 in scores.shape:
        return b.empty([0, 3], I64)
    overlap = iou_threshold.host_scalar.to(F64) if iou_threshold else b.number(0, F64)
    b.require((overlap >= 0) & (overlap <= 1), "an iou_threshold from 0 to 1")
    keys = moves.flatten(b, scores)
    if score_threshold is None:
        places = b.sort(keys, 0, descending=True)[1]
    else:
        is_candidate = b.map(Scalar.__gt__, keys, score_threshold.scalar)
        candidates = moves.select(b, b.nonzero(is_candidate), 1, 0)
        order = b.sort(b.masked_select_rows(keys, is_candidate), 0, descending=True)[1]
        places = b.gather(candidates, {0: order})
    # A group is one class of one batch. The second sort keeps the order of the scores within it.
    groups, order = b.sort(b.map(lambda place: place / b.number(count, I64), places), 0)
    box = b.map(lambda place: place.fmod(b.number(count, I64)), b.gather(places, {0: order}))
    batch = b.map(lambda group: group / b.number(classes, I64), groups)
    corners = find_corners(b, b.gather(boxes, {0: batch, 1: box}), bool(center_point_box))
    is_kept = b.suppress(corners, groups, overlap)
    # Of those, each group keeps its first ones.
    totals = b.cumsum(b.cast(is_kept, I64), 0)
    earlier = b.gather(b.pad(totals, [1], [0], 0), {0: b.searchsorted(groups, groups)})
    is_chosen = b.map(
        lambda kept, total, before, limit: kept & (total - before <= limit),
        *(is_kept, totals, earlier, most.scalar),
    )
    label = b.map(lambda group: group.fmod(b.number(classes, I64)), groups)
    rows = b.concat([moves.along(b, x, 0, 2) for x in (batch, label, box)], 1)
    return b.masked_select_rows(rows, is_chosen)
