"""Ops that reshape, join, cut, pad or make tensors."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._ir import Scalar, Shape, Size, Tensor, Unsupported
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.sizes import divide_exactly
from ..._ir.elements import F32, F64, I64
from .._graph import read_tensor
from .._registry import converter, expand
from .._values import Value
from .casts import read_type
from .elementwise import choose_by


@converter("Identity", moves=True)
def identity(b: ArrayBuilder, x: Value) -> Value:
    return x


def require_natural(b: ArrayBuilder, sizes: Sequence[Size], what: str) -> Shape:
    for size in sizes:
        b.require_at_most(0, size, f"{what} that are not negative")
    return tuple(sizes)


@converter("Reshape", moves=True)
def reshape(b: ArrayBuilder, x: Tensor, shape: Value, *, allowzero: int = 0) -> Tensor:
    sizes = list(shape.sizes)
    # A size that turns out to be 0 is the input's, which changes what a -1 stands for.
    may_copy = (
        b.sizes.is_equal(size, 0) is None
        and (dim >= x.rank or divide_exactly(x.shape[dim], size) is None)
        for dim, size in enumerate(sizes)
    )
    is_open = not allowzero and -1 in sizes and any(may_copy)
    if is_open or any(b.sizes.is_at_most(0, size) is None for size in sizes):
        return b.reshape_by_data(x, sizes, zero_keeps_dim=not allowzero)
    for dim, size in enumerate(sizes):
        b.require_at_most(-1, size, "sizes of -1 or more")
        if not allowzero and x.shape[dim : dim + 1] != (size,) and b.sizes.is_equal(size, 0):
            if dim >= x.rank:
                raise ValueError(f"its size {dim} is 0, but the input has no such dimension")
            sizes[dim] = x.shape[dim]
    return b.reshape(x, moves.resolve_shape(b, x, sizes))


@converter("Flatten", moves=True)
def flatten(b: ArrayBuilder, x: Tensor, *, axis: int) -> Tensor:
    dim = axis if axis == x.rank else normalize_axis_index(axis, x.rank)
    return b.reshape(x, [math.prod(x.shape[:dim]), math.prod(x.shape[dim:])])


@converter("Squeeze", moves=True)
def squeeze(b: ArrayBuilder, x: Tensor, axes: Value | None = None) -> Tensor:
    if axes is None:
        ones = [b.sizes.is_equal(size, 1) for size in x.shape]
        if None in ones:
            raise Unsupported("the rank of its result depends on sizes that are not known")
        return moves.drop(b, x, [dim for dim, is_one in enumerate(ones) if is_one])
    dims = normalize_axis_tuple(axes.numbers, x.rank, allow_duplicate=True)
    for dim in dims:
        b.require_equal(x.shape[dim], 1, f"a size of 1 along axis {dim}")
    return moves.drop(b, x, dims)


@converter("Unsqueeze", moves=True)
def unsqueeze(b: ArrayBuilder, x: Tensor, axes: Value) -> Tensor:
    rank, old = x.rank + len(axes.numbers), iter(x.shape)
    added = normalize_axis_tuple(axes.numbers, rank)
    return b.reshape(x, [1 if dim in added else next(old) for dim in range(rank)])


@converter("Transpose", moves=True)
def transpose(b: ArrayBuilder, x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    order = list(range(x.rank))[::-1] if perm is None else perm
    if sorted(order) != list(range(x.rank)):
        raise ValueError(f"{order} is no permutation of {x.rank} axes")
    return b.permute(x, order)


@converter("Expand", moves=True)
def expand_to(b: ArrayBuilder, x: Tensor, shape: Value) -> Tensor:
    return b.broadcast_to(x, b.broadcast_shapes(x.shape, require_natural(b, shape.sizes, "sizes")))


@converter("Tile", moves=True)
def tile(b: ArrayBuilder, x: Tensor, repeats: Value) -> Tensor:
    b.require_equal(len(repeats.sizes), x.rank, "a repeat for each dimension")
    return b.tile(x, require_natural(b, repeats.sizes, "repeats"))


@converter("Concat", moves=True)
def concat(b: ArrayBuilder, *parts: Tensor, axis: int) -> Tensor:
    return moves.concatenate(b, parts, normalize_axis_index(axis, parts[0].rank))


def cut(b: ArrayBuilder, x: Tensor, dim: int, lengths: Sequence[Size]) -> list[Tensor]:
    require_natural(b, lengths, "parts")
    b.require_equal(sum(lengths), x.shape[dim], "parts that add up to the axis")
    starts = accumulate(lengths, initial=0)
    return [b.narrow_unchecked(x, dim, *at) for at in zip(starts, lengths, strict=False)]


@converter("Split", moves=True)
def split(
    b: ArrayBuilder,
    x: Tensor,
    lengths: Value | None = None,
    *,
    axis: int,
    outputs: int,
    num_outputs: int | None = None,
) -> tuple[Tensor, ...]:
    dim = normalize_axis_index(axis, x.rank)
    if lengths is not None:
        b.require_equal(len(lengths.sizes), outputs, "a length for each output")
        return tuple(cut(b, x, dim, lengths.sizes))
    each = b.sizes.ceil_divide(x.shape[dim], outputs)
    last = each if num_outputs is None else x.shape[dim] - each * (outputs - 1)
    return tuple(cut(b, x, dim, [each] * (outputs - 1) + [last]))


def read_ranges(
    b: ArrayBuilder,
    shape: Shape,
    starts: Value,
    ends: Value,
    axes: Value | None,
    steps: Value | None,
) -> dict[int, moves.Range]:
    count = len(starts.sizes)
    dims = normalize_axis_tuple(axes.numbers if axes else range(count), len(shape))
    strides = steps.numbers if steps else [1] * count
    for given in (dims, ends.sizes, strides):
        b.require_equal(len(given), count, "as many ends, axes and steps as starts")
    ranges = {}
    for dim, start, end, step in zip(dims, starts.sizes, ends.sizes, strides, strict=True):
        # Unlike in Python, a backward slice from before the beginning has the first element.
        start = (
            b.sizes.maximum(start, -shape[dim])
            if step < 0 and not b.sizes.is_at_most(-1, start)
            else start
        )
        ranges[dim] = moves.resolve_slice(
            b, shape[dim], start, end, max(min(step, 2**40), -(2**40))
        )
    return ranges


@converter("Slice", moves=True)
def slice_(
    b: ArrayBuilder,
    x: Tensor,
    starts: Value,
    ends: Value,
    axes: Value | None = None,
    steps: Value | None = None,
) -> Tensor:
    for dim, places in read_ranges(b, x.shape, starts, ends, axes, steps).items():
        x = moves.take_range(b, x, dim, places)
    return x


@converter("Pad", moves=True)
def pad(
    b: ArrayBuilder,
    x: Tensor,
    pads: Value,
    filler: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str,
) -> Tensor:
    is_constant = choose_by("mode", mode, constant=True, edge=False, reflect=False, wrap=False)
    dims = normalize_axis_tuple(axes.numbers if axes else range(x.rank), x.rank)
    b.require_equal(len(pads.sizes), 2 * len(dims), "two pads for each axis")
    lows, highs = [0] * x.rank, [0] * x.rank
    for dim, low, high in zip(dims, pads.sizes, pads.sizes[len(dims) :], strict=False):
        size, at_least, at_most = x.shape[dim], b.sizes.maximum, b.sizes.minimum
        b.require_at_most(0, size + low + high, "pads that leave a size of 0 or more")
        # A cut may reach into the other side's margin.
        first = at_most(at_least(-low, 0), size)
        kept = size - first - at_most(at_least(-high, 0), size - first)
        lows[dim] = at_most(at_least(low, 0), size + low + high - kept)
        highs[dim] = size + low + high - kept - lows[dim]
        x = b.narrow_unchecked(x, dim, first, kept)
    value = 0 if filler is None or filler.shape == (0,) else filler.constant
    if is_constant and value is not None and x.element.has_arithmetic:
        return b.pad(x, lows, highs, value) if any(n != 0 for n in lows + highs) else x
    for dim in dims:
        if is_constant:
            zero = b.constant(bytes(x.element.itemsize), x.dtype, ())
            margins = [filler.scalar if filler and value is None else zero] * 2
            x = moves.add_margins(b, x, dim, (lows[dim], highs[dim]), margins)
        else:
            x = moves.pad_by_copies(b, x, dim, lows[dim], highs[dim], mode)
    return x


def check_image(b: ArrayBuilder, x: Tensor, blocksize: int) -> None:
    b.require_equal(x.rank, 4, "an input of rank 4")
    b.require_at_most(1, blocksize, "a positive blocksize")


def divide(b: ArrayBuilder, size: Size, divisor: int) -> Size:
    b.require_equal(b.sizes.modulo(size, divisor), 0, f"a size that is a multiple of {divisor}")
    return b.sizes.floor_divide(size, divisor)


@converter("DepthToSpace", moves=True)
def depth_to_space(b: ArrayBuilder, x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    check_image(b, x, blocksize)
    (n, channels, h, w), k = x.shape, blocksize
    c = divide(b, channels, k * k)
    inner, order = choose_by(
        "mode", mode, DCR=((k, k, c), (0, 3, 4, 1, 5, 2)), CRD=((c, k, k), (0, 1, 4, 2, 5, 3))
    )
    return b.reshape(b.permute(b.reshape(x, [n, *inner, h, w]), order), [n, c, h * k, w * k])


@converter("SpaceToDepth", moves=True)
def space_to_depth(b: ArrayBuilder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    check_image(b, x, blocksize)
    (n, c, *plane), k = x.shape, blocksize
    h, w = (divide(b, size, k) for size in plane)
    order = choose_by("mode", mode, DCR=(0, 3, 5, 1, 2, 4), CRD=(0, 1, 3, 5, 2, 4))
    return b.reshape(b.permute(b.reshape(x, [n, c, h, k, w, k]), order), [n, c * k * k, h, w])


@converter("Trilu")
def trilu(b: ArrayBuilder, x: Tensor, k: Value | None = None, *, upper: int) -> Tensor:
    b.require_at_most(2, x.rank, "a rank of 2 or more")
    return moves.keep_triangle(b, x, k.size if k else 0, bool(upper))


@converter("ConstantOfShape", moves=True)
def constant_of_shape(b: ArrayBuilder, shape: Value, *, value: Any = None) -> Tensor:
    sizes = require_natural(b, shape.sizes, "sizes")
    if value is None:
        return b.full(sizes, 0, F32)
    return b.expand(shape.writer.add_constant(read_tensor(value, "value").reshape(())), sizes)


@converter("EyeLike")
def eye_like(b: ArrayBuilder, x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    b.require_equal(x.rank, 2, "an input of rank 2")
    flags = b.map(lambda: (b.index(1) - b.index(0)).compare("eq", k), shape=x.shape)
    return b.cast(flags, read_type(dtype) if dtype else x.dtype)


@converter("Range")
def range_(
    b: ArrayBuilder, start: Value, limit: Value, delta: Value, *, stash_type: int = 1
) -> Tensor:
    if not start.dtype.is_float:
        return b.cast(
            moves.list_places(b, moves.span(b, start.size, limit.size, delta.size)), start.dtype
        )
    first, end, step = (x.host_scalar.to(F64) for x in (start, limit, delta))
    b.require(step.compare("ne", 0), "a delta other than 0")
    length = b.read_size(((end - first) / step).apply("math.ceil").to(I64).maximum(0), 0)
    wide = widen(start.dtype)

    def element() -> Scalar:
        return (b.index(0).to(wide) * step + first).to(start.dtype)

    return b.map(element, shape=[length])


expand("CenterCropPad", "RotaryEmbedding", "HannWindow", "HammingWindow", "BlackmanWindow")
