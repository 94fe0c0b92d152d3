"""Slices, joins, pads and other ops that only move elements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..builder import SLICE_END
from ..elements import I64
from ..errors import Mismatch, Unsupported
from ..scalars import Scalar
from ..sizes import Shape, Size
from ..tensors import Tensor, replace_dim
from .builder import ArrayBuilder
from .formulas import modulo

# No tensor is this long, so a slice's bound beyond it means the end.
FAR = 2**62


def flatten(b: ArrayBuilder, x: Tensor) -> Tensor:
    return b.reshape(x, [math.prod(x.shape)])


def along(b: ArrayBuilder, x: Tensor, dim: int, rank: int) -> Tensor:
    """A list, made to broadcast along one of `rank` dimensions."""
    return b.reshape(x, replace_dim((1,) * rank, dim, x.shape[0]))


def drop(b: ArrayBuilder, x: Tensor, dims: Sequence[int]) -> Tensor:
    """Without dimensions whose size is known to be 1."""
    x = b.conform(x, tuple(1 if dim in dims else size for dim, size in enumerate(x.shape)))
    return b.reshape(x, [size for dim, size in enumerate(x.shape) if dim not in dims])


def select(b: ArrayBuilder, x: Tensor, dim: int, position: Size) -> Tensor:
    return drop(b, b.narrow_unchecked(x, dim, position, 1), [dim])


def resolve_shape(b: ArrayBuilder, x: Tensor, shape: Sequence[Size]) -> Shape:
    """The sizes of a reshape, of which one may be -1."""
    count = math.prod(x.shape)
    free = [dim for dim, size in enumerate(shape) if b.sizes.is_at_most(size, -1)]
    known = math.prod(size for dim, size in enumerate(shape) if dim not in free)
    wrong = f"cannot reshape an array of shape {b.describe(x.shape)} into {b.describe(shape)}"
    if len(free) > 1 or (free and b.sizes.is_equal(known, 0)):
        raise Mismatch(wrong)
    if free:
        shape = replace_dim(tuple(shape), free[0], b.sizes.floor_divide(count, known))
    if b.sizes.is_equal(math.prod(shape), count) is False:
        raise Mismatch(wrong)
    return tuple(shape)


@dataclass(frozen=True)
class Range:
    """Places within a dimension."""

    first: Size
    length: Size
    step: Size = 1


def resolve_slice(
    b: ArrayBuilder, size: Size, start: Size | None, stop: Size | None, step: Size = 1
) -> Range:
    """Python's `slice.indices`."""
    sizes = b.sizes
    if sizes.is_equal(step, 0):
        raise Mismatch("slice step cannot be zero")
    is_forward = sizes.is_at_most(0, step)
    if is_forward is None:
        raise Unsupported("the step of its slice is not known")
    least, most = (0, size) if is_forward else (-1, size - 1)

    def clamp(bound: Size | None, default: Size) -> Size:
        if bound is None:
            return default
        if isinstance(bound, int) and abs(bound) >= FAR:
            return most if bound > 0 else least
        is_negative = sizes.is_at_most(bound, -1)
        if is_negative is None:
            return sizes.minimum(sizes.maximum(wrap(b, bound, size), least), most)
        return sizes.maximum(bound + size, least) if is_negative else sizes.minimum(bound, most)

    first = clamp(start, least if is_forward else most)
    return span(b, first, clamp(stop, most if is_forward else least), step)


def span(b: ArrayBuilder, start: Size, stop: Size, step: Size) -> Range:
    """Python's `range`."""
    sizes, is_forward = b.sizes, b.sizes.is_at_most(0, step)
    if is_forward is None:
        return Range(start, sizes.maximum(-sizes.floor_divide(start - stop, step), 0), step)
    sign = 1 if is_forward else -1
    distance = sizes.maximum(sign * (stop - start), 0)
    return Range(start, sizes.ceil_divide(distance, sign * step), step)


def wrap(b: ArrayBuilder, position: Size, size: Size) -> Size:
    """A negative position counts from the end."""
    is_negative = b.sizes.is_at_most(position, -1)
    if is_negative is None:
        return position - size * b.sizes.maximum(b.sizes.minimum(position, 0), -1)
    return position + size if is_negative else position


def take_range(b: ArrayBuilder, x: Tensor, dim: int, places: Range) -> Tensor:
    first, length, step = places.first, places.length, places.step
    if step == 1:
        return b.narrow_unchecked(x, dim, first, length)
    if step == -1:
        return b.flip(b.narrow_unchecked(x, dim, first - length + 1, length), dim)
    if b.sizes.is_at_most(step, 0):
        x, first, step = b.flip(x, dim), x.shape[dim] - 1 - first, -step
    reach = first + length * step
    stop = SLICE_END if b.sizes.is_at_most(x.shape[dim], reach) else reach
    return b.conform(b.slice(x, dim, first, stop, step), replace_dim(x.shape, dim, length))


def put_ranges(b: ArrayBuilder, x: Tensor, ranges: Sequence[Range], part: Tensor) -> Tensor:
    """`x` with `part` at the places of a range for each dimension."""
    if 0 in part.shape:
        return x
    for dim, places in enumerate(ranges):
        if places.step == -1:
            forward = Range(places.first - places.length + 1, places.length)
            return put_ranges(b, x, replace_dim(tuple(ranges), dim, forward), b.flip(part, dim))
    cut = [dim for dim, places in enumerate(ranges) if places != Range(0, x.shape[dim])]
    if not cut:
        return part
    if all(places.step == 1 for places in ranges):
        return b.insert_at(x, part, [places.first for places in ranges])
    dims = range(cut[0], cut[-1] + 1)
    indices = {dim: along(b, list_places(b, ranges[dim]), dim - cut[0], len(dims)) for dim in dims}
    return b.scatter(x, indices, part, distinct=True, wraps=False)


def list_places(b: ArrayBuilder, places: Range) -> Tensor:
    return b.map(
        lambda: b.index(0) * b.number(places.step, I64) + b.number(places.first, I64),
        shape=[places.length],
    )


def concatenate(b: ArrayBuilder, parts: Sequence[Tensor], dim: int) -> Tensor:
    shapes = (replace_dim(parts[0].shape, dim, *x.shape[dim : dim + 1]) for x in parts)
    what = "an array to concatenate"
    return b.concat([b.require_shape(x, s, what) for x, s in zip(parts, shapes, strict=True)], dim)


def roll(b: ArrayBuilder, x: Tensor, dim: int, shift: Size) -> Tensor:
    size = x.shape[dim]
    if b.sizes.is_equal(size, 0):
        return x
    if b.sizes.is_at_most(shift, size) and b.sizes.is_at_most(-size, shift):
        head = -shift if b.sizes.is_at_most(shift, 0) else size - shift
    else:
        head = b.sizes.modulo(-shift, b.sizes.maximum(size, 1))
    parts = [b.narrow_unchecked(x, dim, head, size - head), b.narrow_unchecked(x, dim, 0, head)]
    return b.conform(b.concat(parts, dim), x.shape)


def repeat(b: ArrayBuilder, x: Tensor, dim: int, times: Size) -> Tensor:
    """Each slice along `dim`, several times in a row."""
    size = x.shape[dim]
    spread = b.reshape(x, replace_dim(x.shape, dim, size, 1))
    spread = b.expand(spread, replace_dim(x.shape, dim, size, times))
    return b.reshape(spread, replace_dim(x.shape, dim, size * times))


def pad_by_copies(b: ArrayBuilder, x: Tensor, dim: int, low: Size, high: Size, mode: str) -> Tensor:
    """The modes of `numpy.pad` that repeat elements: edge, reflect, symmetric and wrap."""
    size = x.shape[dim]
    if low == high == 0:
        return x
    if not b.sizes.is_equal(low + high, 0):
        b.require_at_most(1, size, f"an element along dimension {dim} to pad with")
    skipped = int(mode == "reflect")
    if mode == "edge" and b.sizes.is_at_most(1, size):
        before, after = (
            b.expand(b.narrow_unchecked(x, dim, place, 1), replace_dim(x.shape, dim, width))
            for place, width in ((0, low), (size - 1, high))
        )
    elif not all(b.sizes.is_at_most(width + skipped, size) for width in (low, high)):
        places = b.map(lambda: find_padded(b, size, low, mode), shape=[low + size + high])
        return b.gather(x, {dim: places}, wraps=False)
    elif mode == "wrap":
        before, after = (b.narrow_unchecked(x, dim, *at) for at in ((size - low, low), (0, high)))
    else:
        sides = (skipped, low), (size - skipped - high, high)
        before, after = (b.flip(b.narrow_unchecked(x, dim, *at), dim) for at in sides)
    return b.concat([before, x, after], dim)


def find_padded(b: ArrayBuilder, size: Size, low: Size, mode: str) -> Scalar:
    """The source of an element, for margins of any width."""
    place, length = b.index(0) - b.number(low, I64), b.number(size, I64)
    if mode == "edge":
        return place.minimum(length - 1).maximum(0)
    if mode == "wrap":
        return modulo(place, length)
    period = (length * 2 - 2 * (mode == "reflect")).maximum(1)
    phase = modulo(place, period)
    return (phase < length).choose(phase, period - phase - (mode == "symmetric"))


def as_index(b: ArrayBuilder, x: Tensor) -> Tensor:
    """The dialect reads indices as signed numbers."""
    return x if x.element.integer_range[0] < 0 else b.cast(x, I64)


def index_along(b: ArrayBuilder, shape: Shape, dim: int, index: Tensor) -> dict[int, Tensor]:
    """Indices with which each element keeps its own place, in `shape`, in all but one dimension."""
    own = {other: along(b, b.iota(size), other, len(shape)) for other, size in enumerate(shape)}
    return own | {dim: as_index(b, index)}


def list_columns(b: ArrayBuilder, rows: Tensor) -> list[Tensor]:
    return [select(b, rows, rows.rank - 1, column) for column in range(rows.shape[-1])]


def keep_triangle(b: ArrayBuilder, x: Tensor, diagonal: Size, is_upper: bool) -> Tensor:
    def keep(element: Scalar) -> Scalar:
        own, limit = b.index(x.rank - 1) - b.index(x.rank - 2), b.number(diagonal, I64)
        return (own >= limit if is_upper else own <= limit).choose(element, 0)

    return b.map(keep, x)


def compress(b: ArrayBuilder, x: Tensor, dim: int, mask: Tensor) -> Tensor:
    """The slices along `dim` where a list is set. That may be shorter than the dimension."""
    if dim == 0 and b.sizes.is_equal(mask.shape[0], x.shape[0]):
        return b.masked_select_rows(x, b.conform(mask, x.shape[:1]))
    return b.gather(x, {dim: select(b, b.nonzero(mask), 1, 0)}, wraps=False)


def add_margins(
    b: ArrayBuilder, x: Tensor, dim: int, widths: Sequence[Size], values: Sequence[Tensor]
) -> Tensor:
    before, after = (
        b.broadcast_to(value, replace_dim(x.shape, dim, width))
        for value, width in zip(values, widths, strict=True)
    )
    return b.concat([before, x, after], dim)
