"""Resize, as a gather of a few weighted taps along each axis in turn."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._ir import Scalar, Size, Tensor, Unsupported
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.formulas import absolute
from ..._ir.elements import F32, F64, I64
from .._registry import converter
from .._values import Value, as_number
from .elementwise import choose_by

MOST_TAPS = 64


@dataclass(frozen=True)
class Axis:
    dim: int
    old: Size
    new: Size
    # Without it, the ratio of the sizes.
    scale: float | None
    roi: tuple[float, float]


def find_source(b: ArrayBuilder, axis: Axis, mode: str, dtype: Any) -> Scalar:
    """Where the element at the first coordinate lies in the input."""
    place, old, new = b.index(0).to(dtype), b.number(axis.old, dtype), b.number(axis.new, dtype)
    scale = new / old if axis.scale is None else old.like(axis.scale)
    start, end = axis.roi
    centered, is_long = (place + 0.5) / scale - 0.5, new > 1
    formulas: dict[str, Callable[[], Scalar]] = {
        "half_pixel": lambda: centered,
        "half_pixel_symmetric": lambda: centered + (old - new / scale) * 0.5,
        "pytorch_half_pixel": lambda: is_long.choose(centered, 0),
        "align_corners": lambda: is_long.choose(place * (old - 1) / (new - 1), 0),
        "asymmetric": lambda: place / scale,
        "tf_crop_and_resize": lambda: is_long.choose(
            (old - 1) * start + place * (end - start) * (old - 1) / (new - 1),
            (old - 1) * (0.5 * (start + end)),
        ),
    }
    return choose_by("coordinate_transformation_mode", mode, **formulas)()  # type: ignore[no-any-return]


def weigh(distance: Scalar, cubic: float | None) -> Scalar:
    if cubic is None:
        return (distance.like(1) - distance).maximum(0)
    near = (distance * (cubic + 2) - (cubic + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * cubic
    return (distance <= 1).choose(near, (distance < 2).choose(far, 0))


def clamp(b: ArrayBuilder, place: Scalar, axis: Axis) -> Scalar:
    return place.to(I64).minimum(b.number(axis.old - 1, I64)).maximum(0)


def interpolate(
    b: ArrayBuilder,
    x: Tensor,
    axis: Axis,
    sources: Tensor,
    cubic: float | None,
    stretch: float,
    excludes: bool,
) -> Tensor:
    """`stretch` widens the filter, against aliasing."""
    radius = math.ceil((1 if cubic is None else 2) * stretch)
    if 2 * radius > MOST_TAPS:
        raise Unsupported(f"its filter has more than {MOST_TAPS} taps")

    def find_weight(source: Scalar, tap: int) -> Scalar:
        place = source.apply("math.floor") + tap
        weight = weigh(absolute(place - source) / stretch, cubic)
        is_inside = (place >= 0) & (place < b.number(axis.old, place.dtype))
        return is_inside.choose(weight, 0) if excludes else weight

    def find_share(source: Scalar, tap: int) -> Scalar:
        weight = find_weight(source, tap)
        if excludes or stretch > 1:
            weight /= functools.reduce(operator.add, (find_weight(source, n) for n in taps))
        return weight.to(x.dtype)

    taps, terms = range(1 - radius, radius + 1), []
    for tap in taps:
        places = b.map(lambda y, n=tap: clamp(b, y.apply("math.floor") + n, axis), sources)
        shares = moves.along(b, b.map(find_share, sources, tap), axis.dim, x.rank)
        terms.append(b.map(operator.mul, b.gather(x, {axis.dim: places}, wraps=False), shares))
    return b.map(lambda *given: functools.reduce(operator.add, given), *terms)


def read_axes(
    b: ArrayBuilder,
    x: Tensor,
    dims: tuple[int, ...],
    roi: Any,
    scales: Any,
    sizes: Any,
    policy: str,
) -> list[Axis]:
    olds = [x.shape[dim] for dim in dims]
    choose = choose_by(
        "keep_aspect_ratio_policy", policy, stretch=None, not_larger=min, not_smaller=max
    )
    if (scales is None) == (sizes is None):
        raise ValueError("it must have either scales or sizes")
    if scales is not None:
        factors = scales.numbers
        if min(factors, default=1) <= 0:
            raise ValueError("a scale is not positive")
        news = [scale_size(b, *pair) for pair in zip(olds, factors, strict=True)]
    elif choose:
        fixed = [as_number(b, old) for old in olds]
        factors = [choose(new / old for new, old in zip(sizes.numbers, fixed, strict=True))] * len(
            dims
        )
        news = [int(factors[0] * old + 0.5) for old in fixed]
    else:
        factors, news = [None] * len(dims), sizes.sizes
    ends = roi.numbers if roi else [0] * len(dims) + [1] * len(dims)
    crops = zip(ends[: len(dims)], ends[len(dims) :], strict=True)
    return [Axis(*row) for row in zip(dims, olds, news, factors, crops, strict=True)]


def scale_size(b: ArrayBuilder, size: Size, factor: float) -> Size:
    numerator, denominator = factor.as_integer_ratio()
    if denominator <= 1024:
        return b.sizes.floor_divide(size * numerator, denominator)
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(factor))
    return b.read_size(b.number(size, F32) * factor, 0)


@converter("Resize")
def resize(
    b: ArrayBuilder,
    x: Tensor,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    transformation, dtype = coordinate_transformation_mode, x.dtype
    crops, is_nearest = (
        transformation == "tf_crop_and_resize",
        choose_by("mode", mode, nearest=1, linear=0, cubic=0),
    )
    if not is_nearest and not dtype.is_float:
        raise Unsupported("ONNX does not say how interpolated integers are rounded")
    rounding = choose_by(
        "nearest_mode",
        nearest_mode,
        round_prefer_floor=lambda y: (y - 0.5).apply("math.ceil"),
        round_prefer_ceil=lambda y: (y + 0.5).apply("math.floor"),
        floor=lambda y: y.apply("math.floor"),
        ceil=lambda y: y.apply("math.ceil"),
    )
    roi, scales, sizes = (
        y if y and y.shape != (0,) else None for y in (roi if crops else None, scales, sizes)
    )
    dims = normalize_axis_tuple(range(x.rank) if axes is None else axes, x.rank)
    x = x if is_nearest else b.cast(x, widen(dtype))
    outside = []
    for axis in read_axes(b, x, dims, roi, scales, sizes, keep_aspect_ratio_policy):
        b.require_at_most(0, axis.new, "sizes that are not negative")
        if axis.scale in (None, 1) and axis.roi == (0, 1) and b.sizes.is_equal(axis.old, axis.new):
            continue
        is_whole = axis.scale is not None and axis.scale.is_integer() and is_nearest
        if is_whole and (transformation, nearest_mode) == ("asymmetric", "floor"):
            x = moves.repeat(b, x, axis.dim, int(axis.scale or 0))
            continue
        sources = b.map(
            find_source, b, axis, transformation, F32 if is_nearest else F64, shape=[axis.new]
        )
        if is_nearest:
            places = b.map(lambda y, axis=axis: clamp(b, rounding(y), axis), sources)
            x = b.gather(x, {axis.dim: places}, wraps=False)
        else:
            shrinking = (
                1 / (axis.scale or as_number(b, axis.new) / as_number(b, axis.old) or 1)
                if antialias
                else 1
            )
            cubic = cubic_coeff_a if mode == "cubic" else None
            x = interpolate(b, x, axis, sources, cubic, max(shrinking, 1), bool(exclude_outside))
        if crops:
            flags = b.map(lambda y, n=axis.old: (y < 0) | (y > b.number(n - 1, y.dtype)), sources)
            outside.append(moves.along(b, flags, axis.dim, x.rank))
    for flags in outside:
        x = b.map(
            lambda is_out, y: is_out.choose(b.number(extrapolation_value, F32).to(y.dtype), y),
            flags,
            x,
        )
    return b.cast(x, dtype)
