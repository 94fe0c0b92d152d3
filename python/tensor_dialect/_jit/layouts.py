"""How NumPy would lay each array out, which decides whether a reshape of it is a view."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._ir import Shape, Size, Unsupported
from .._ir.arrays.builder import ArrayBuilder


@dataclass(frozen=True)
class Layout:
    # The dimensions that are not broadcast, from the outermost.
    order: tuple[int, ...]
    # In elements. Few programs ask for them, and asking may add guards.
    strides: Callable[[], Sequence[Size]]
    # Whether the order is an accident of NumPy's method. Such a result of ours is row-major.
    is_nominal: bool = False

    def rearrange(self, sources: Sequence[int | None], steps: Sequence[Size] = ()) -> "Layout":
        """Of a view, each of whose dimensions is one of this array's, or is broadcast."""
        factors = steps or [1] * len(sources)
        return Layout(
            tuple(sources.index(dim) for dim in self.order if dim in sources),
            lambda: [
                0 if dim is None else self.strides()[dim] * factor
                for dim, factor in zip(sources, factors, strict=True)
            ],
            self.is_nominal,
        )


def make_dense(
    shape: Shape, order: Sequence[int] | None = None, is_nominal: bool = False
) -> Layout:
    dims = tuple(range(len(shape)) if order is None else order)
    strides = [math.prod(shape[x] for x in dims[dims.index(dim) + 1 :]) for dim in sorted(dims)]
    return Layout(dims, lambda: strides, is_nominal)


def find_order(array: Any) -> tuple[int, ...]:
    """Of a real array."""
    if array.flags.c_contiguous:
        return tuple(range(array.ndim))
    dims = [dim for dim in range(array.ndim) if array.strides[dim] and array.shape[dim] > 1]
    return tuple(sorted(dims, key=lambda dim: -abs(array.strides[dim])))


def keep_order(rank: int, operands: Sequence[tuple[Shape, Layout]]) -> list[int]:
    """NumPy's order K: a dimension goes inside another if it does so in all that have both."""
    orders = [
        [dim + rank - len(shape) for dim in layout.order if shape[dim] != 1]
        for shape, layout in operands
    ]
    result: list[int] = []
    for dim in reversed(range(rank)):
        place = 0
        for position, other in enumerate(result):
            votes = [x.index(dim) > x.index(other) for x in orders if dim in x and other in x]
            if not all(votes):
                break
            place = position + 1 if votes else place
        result.insert(place, dim)
    return result


def is_equal(b: ArrayBuilder, x: Size, y: Size) -> bool:
    answer = b.sizes.is_equal(x, y)
    if answer is None:
        raise Unsupported(
            "it writes to an array of which a reshape is a view for some data, and a copy for"
            " others; copy that first"
        )
    return answer


def find_runs(b: ArrayBuilder, shape: Shape, layout: Layout) -> list[tuple[Size, Size]]:
    """The size and the stride of each run of dimensions that lie as one, from the outermost."""
    runs: list[tuple[Size, Size]] = []
    for size, stride in zip(shape, layout.strides(), strict=True):
        if size == 1:
            continue
        if runs and b.sizes.is_equal(runs[-1][1], stride * size):
            runs[-1] = (runs[-1][0] * size, stride)
        elif not b.sizes.is_equal(size, 1):
            runs = [run for run in runs if not b.sizes.is_equal(run[0], 1)] + [(size, stride)]
    return runs


def is_contiguous(b: ArrayBuilder, shape: Shape, layout: Layout) -> bool:
    runs = find_runs(b, shape, layout)
    is_dense = len(runs) < 2 and all(b.sizes.is_equal(stride, 1) for _, stride in runs)
    return is_dense or any(b.sizes.is_at_most(math.prod(shape), n) for n in (0, 1))


def find_view_strides(
    b: ArrayBuilder, shape: Shape, layout: Layout, new_shape: Shape
) -> list[Size] | None:
    """Those of a reshape, or None if it copies."""
    runs = find_runs(b, shape, layout)
    if len(runs) < 2 or b.sizes.is_equal(math.prod(shape), 0):
        step = runs[0][1] if runs else 1
        return [stride * step for stride in make_dense(new_shape).strides()]
    strides: list[Size] = []
    covered: Size = 1
    for size in reversed(new_shape):
        strides.insert(0, runs[-1][1] * covered if runs else 1)
        covered = covered * size
        if runs and size != 1 and is_equal(b, covered, runs[-1][0]):
            runs, covered = runs[:-1], 1
    return None if runs else strides
