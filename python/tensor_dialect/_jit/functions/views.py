"""The functions that give views, and those that copy or convert only if they must."""

import math
import operator
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._ir import Shape, Size, Tensor, Unsupported, invert_permutation, replace_dim
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder
from ..._programs import get_element
from .. import ranks
from ..array import Array, as_array, as_axes, as_axis, as_size, as_sizes, get_weak_type, is_sequence
from ..layouts import Layout, find_view_strides, keep_order, make_dense
from ..storage import View
from ..tracing import IMPLEMENTATIONS, Traced, dispatch, implements


def permute(b: ArrayBuilder, x: Array, order: Sequence[int]) -> Array:
    view = View(
        lambda t: b.permute(t, order),
        lambda _, t: b.permute(t, invert_permutation(order)),
        on_host=lambda array: array.transpose(order),
    )
    return x.make_view(view, x.layout.rearrange(order))


@implements(np.transpose)
def transpose(b: ArrayBuilder, a: Any, axes: Any = None) -> Array:
    x = as_array(a)
    order = as_axes(axes, x.ndim)[:: -1 if axes is None else 1]
    if len(order) != x.ndim:
        raise ValueError("axes don't match array")
    return x if x.is_scalar else permute(b, x, order)


@implements(np.swapaxes)
def swapaxes(b: ArrayBuilder, a: Any, axis1: Any, axis2: Any) -> Array:
    x = as_array(a)
    first, second = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    return permute(b, x, [{first: second, second: first}.get(dim, dim) for dim in range(x.ndim)])


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(b: ArrayBuilder, x: Any) -> Array:
    if as_array(x).ndim < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(b, x, -1, -2)


def permute_as(function: Any) -> None:
    """NumPy finds the order, on an empty array whose sizes are the numbers of its dimensions."""

    @implements(function)
    def rearrange(b: ArrayBuilder, a: Any, *args: Any, **kwargs: Any) -> Array:
        x = as_array(a)
        return permute(b, x, function(np.empty(range(x.ndim)), *args, **kwargs).shape)


permute_as(np.moveaxis)
permute_as(np.rollaxis)


def slice_on_host(array: Any, *numbers: int) -> Any:
    triples = zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
    for dim, (first, length, step) in enumerate(triples):
        before = (slice(None),) * dim
        array = array[(*before, slice(first, None, step))][(*before, slice(length))]
    return array


def reshape_on_host(array: Any, *shape: int) -> Any:
    return array.reshape(shape)


def take_ranges(b: ArrayBuilder, x: Array, ranges: Sequence[moves.Range]) -> Array:
    def read(tensor: Tensor) -> Tensor:
        for dim, places in enumerate(ranges):
            tensor = ranks.take_range(b, tensor, dim, places)
        return tensor

    narrows = tuple(places.length for places in ranges) != x.tensor.shape
    sizes = [size for places in ranges for size in (places.first, places.length, places.step)]
    view = View(
        read,
        lambda old, new: moves.put_ranges(b, old, ranges, new),
        on_host=slice_on_host,
        sizes=sizes,
        narrows=narrows,
    )
    return x.make_view(view, x.layout.rearrange(range(x.ndim), [places.step for places in ranges]))


def regroup(b: ArrayBuilder, x: Array, sources: Sequence[int | None]) -> Array:
    """Adds a dimension of size 1 for each None, and drops those that are left out, which are 1."""
    dropped = [dim for dim in range(x.ndim) if dim not in sources]
    shape = [1 if dim is None else x.tensor.shape[dim] for dim in sources]

    def write(old: Tensor, new: Tensor) -> Tensor:
        return b.reshape(new, old.shape)

    view = View(
        lambda tensor: b.reshape(moves.drop(b, tensor, dropped), shape),
        write,
        on_host=reshape_on_host,
        sizes=shape,
    )
    return x.make_view(view, x.layout.rearrange(sources))


@implements(np.expand_dims)
def expand_dims(b: ArrayBuilder, a: Any, axis: Any) -> Array:
    x = as_array(a)
    rank, old = x.ndim + (len(axis) if is_sequence(axis) else 1), iter(range(x.ndim))
    added = as_axes(axis, rank)
    return regroup(b, x, [None if dim in added else next(old) for dim in range(rank)])


@implements(np.squeeze)
def squeeze(b: ArrayBuilder, a: Any, axis: Any = None) -> Array:
    x = as_array(a)
    ones = {dim: b.sizes.is_equal(x.tensor.shape[dim], 1) for dim in as_axes(axis, x.ndim)}
    if axis is None and None in ones.values():
        raise Unsupported("the rank of its result depends on data; name the axis")
    for dim in ones if axis is not None else ():
        b.require_equal(x.tensor.shape[dim], 1, f"a size of 1 along axis {dim}, to squeeze it")
    kept = [dim for dim in range(x.ndim) if ones.get(dim, False) is False]
    return x if len(kept) == x.ndim else regroup(b, x, kept)


def at_least(b: ArrayBuilder, a: Any, rank: int) -> Array:
    x = as_array(a)
    return x if x.ndim >= rank else regroup(b, x, [*[None] * (rank - x.ndim), *range(x.ndim)])


def at_least_3d(b: ArrayBuilder, a: Any) -> Array:
    x = at_least(b, a, 2)
    return x if x.ndim > 2 else regroup(b, x, [0, 1, None])


def for_each(function: Any, convert: Any) -> None:
    @implements(function)
    def convert_all(b: ArrayBuilder, *arrays: Any) -> Any:
        results = tuple(convert(b, x) for x in arrays)
        return results[0] if len(results) == 1 else results


for_each(np.atleast_1d, lambda b, x: at_least(b, x, 1))
for_each(np.atleast_2d, lambda b, x: at_least(b, x, 2))
for_each(np.atleast_3d, at_least_3d)


def is_fortran(b: ArrayBuilder, x: Array, order: Any) -> bool:
    if order not in (None, *"CFAKcfak"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    if str(order).upper() == "A":
        return transpose(b, x).is_contiguous and not x.is_contiguous
    return str(order).upper() == "F"


def choose_order(b: ArrayBuilder, x: Array, order: Any) -> list[int]:
    """That of a copy's dimensions."""
    if order in ("K", "k"):
        return keep_order(x.ndim, [(x.tensor.shape, x.layout)])
    return list(range(x.ndim))[:: -1 if is_fortran(b, x, order) else 1]


def keep_fortran(b: ArrayBuilder, result: Tensor, source: Any) -> Array:
    """Column-major, if the source is so and is not row-major too."""
    x = as_array(source)
    is_reversed = (
        x.ndim == result.rank > 1
        and list(x.layout.order) != sorted(x.layout.order)
        and is_fortran(b, x, "A")
    )
    order = range(result.rank)[:: -1 if is_reversed else 1]
    return Array(result, make_dense(result.shape, order, x.layout.is_nominal))


def copy_as(b: ArrayBuilder, x: Array, tensor: Tensor, order: Any) -> Array:
    is_nominal = order in ("K", "k") and x.layout.is_nominal
    return Array(tensor, make_dense(tensor.shape, choose_order(b, x, order), is_nominal))


@implements(np.copy)
def copy(b: ArrayBuilder, a: Any, order: Any = "K", subok: bool = False) -> Array:
    x = as_array(a)
    return copy_as(b, x, x.tensor, order)


@implements(np.reshape)
def reshape(b: ArrayBuilder, a: Any, shape: Any, order: Any = "C", *, copy: Any = None) -> Array:
    x, wanted = as_array(a), as_sizes(shape)
    if is_fortran(b, x, order):
        return transpose(b, reshape(b, transpose(b, x), wanted[::-1], copy=copy))
    old, layout = x.tensor.shape, x.layout
    new = moves.resolve_shape(b, x.tensor, wanted)
    dense = make_dense(new)

    def find_strides() -> list[Size] | None:
        return find_view_strides(b, old, layout, new)

    if copy is False and find_strides() is None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    if copy or x.is_scalar:
        result = Array.new(b.reshape(x.tensor, new))
        result.is_scalar = x.is_scalar and not new
        return result
    view = View(
        lambda tensor: b.reshape(tensor, new),
        lambda _, tensor: b.reshape(tensor, old),
        shares=lambda: find_strides() is not None,
        on_host=reshape_on_host,
        sizes=new,
    )
    dims = layout.order if new == old else dense.order
    return x.make_view(view, Layout(dims, lambda: find_strides() or dense.strides()))


def make_contiguous(b: ArrayBuilder, x: Array) -> Array:
    view = View(
        lambda tensor: tensor, lambda _, new: new, lambda: x.is_contiguous, alias=b.contiguous
    )
    return x.make_view(view, make_dense(x.tensor.shape))


@implements(np.ravel)
def ravel(b: ArrayBuilder, a: Any, order: Any = "C") -> Array:
    x = as_array(a)
    if order not in ("C", None):
        x = permute(b, x, choose_order(b, x, order))
    return reshape(b, make_contiguous(b, x), [math.prod(x.tensor.shape)])


@implements(np.ndarray.astype)
def astype(
    b: ArrayBuilder,
    a: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    x = as_array(a)
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"cannot cast {x.dtype} to {np.dtype(dtype)} by the rule {casting!r}")
    if not copy and x.dtype == dtype:
        return asarray(b, x, order=order) if not x.is_scalar else x
    result = copy_as(b, x, b.cast(x.tensor, get_element(dtype)), order)
    result.is_scalar = x.is_scalar
    return result


if hasattr(np, "astype"):
    IMPLEMENTATIONS[np.astype] = lambda b, x, dtype, copy=True: astype(b, x, dtype, copy=copy)


@implements(np.asarray, np.asanyarray)
def asarray(
    b: ArrayBuilder, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None
) -> Array:
    x = as_array(a, dtype)
    if copy is False and x is not a:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if copy or x.is_scalar:
        return copy_as(b, x, x.tensor, order or "K")
    if order in ("F", "f"):
        return transpose(b, make_contiguous(b, transpose(b, x)))
    return make_contiguous(b, x) if order in ("C", "c") else x


@implements(np.array)
def array(
    b: ArrayBuilder,
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    ndmin: int = 0,
) -> Array:
    return at_least(b, asarray(b, object, dtype, order, copy=copy), ndmin)


@implements(np.ascontiguousarray)
def ascontiguousarray(b: ArrayBuilder, a: Any, dtype: Any = None) -> Array:
    return at_least(b, asarray(b, a, dtype, "C"), 1)


@implements(np.asfortranarray)
def asfortranarray(b: ArrayBuilder, a: Any, dtype: Any = None) -> Array:
    return at_least(b, asarray(b, a, dtype, "F"), 1)


@implements(np.ndarray.view)
def reinterpret(b: ArrayBuilder, x: Array, dtype: Any = None) -> Array:
    new, old = get_element(x.dtype if dtype is None else dtype), x.tensor.dtype
    if new.itemsize != old.itemsize or (
        new != old and not (new.has_arithmetic and old.has_arithmetic)
    ):
        raise Unsupported("it views elements as a type of another width, or as complex numbers")
    view = View(
        lambda tensor: b.bitcast(tensor, new),
        lambda _, tensor: b.bitcast(tensor, old),
        on_host=lambda array: array.view(new.name),
        is_foreign=True,
    )
    result = x.make_view(view, x.layout)
    result.is_scalar = x.is_scalar
    return result


def take_part(b: ArrayBuilder, val: Any, name: str) -> Array:
    """The real or the imaginary part."""
    x = as_array(val)
    if x.dtype.kind != "c":
        return x if name == "real" else Array.like(b.full(x.tensor.shape, 0, x.tensor.dtype), [x])
    part = get_element(np.finfo(x.dtype).dtype)

    def read(tensor: Tensor) -> Tensor:
        return b.map(
            lambda z: b.scalars.emit(f"complex.{name[:2]} {z.name} : {z.type}", part), tensor
        )

    def write(old: Tensor, new: Tensor) -> Tensor:
        raise Unsupported("it writes to a part of complex numbers")

    result = x.make_view(
        View(read, write, on_host=operator.attrgetter(name), is_foreign=True), x.layout
    )
    result.is_scalar = x.is_scalar
    return result


IMPLEMENTATIONS[np.real] = lambda b, val: take_part(b, val, "real")
IMPLEMENTATIONS[np.imag] = lambda b, val: take_part(b, val, "imag")


@implements(np.flip)
def flip(b: ArrayBuilder, m: Any, axis: Any = None) -> Array:
    x = as_array(m)
    dims = as_axes(axis, x.ndim)
    ranges = [
        moves.Range(size - 1, size, -1) if dim in dims else moves.Range(0, size)
        for dim, size in enumerate(x.tensor.shape)
    ]
    return take_ranges(b, x, ranges) if ranges else Array.computed(x.tensor)


IMPLEMENTATIONS[np.flipud] = lambda b, m: flip(b, m, 0)
IMPLEMENTATIONS[np.fliplr] = lambda b, m: flip(b, m, 1)


@implements(np.rot90)
def rot90(b: ArrayBuilder, m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    x, turns = as_array(m), operator.index(k % 4)
    first, second = as_axes(axes, x.ndim)
    x = flip(b, x, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(b, x, first, second) if turns % 2 else x


def expand(b: ArrayBuilder, x: Array, shape: Shape) -> Array:
    dims = range(x.ndim - len(shape), x.ndim)
    sources = [
        dim if dim >= 0 and b.sizes.is_equal(x.tensor.shape[dim], size) is not False else None
        for dim, size in zip(dims, shape, strict=True)
    ]
    view = View(lambda tensor: b.broadcast_to(tensor, shape), None)
    return x.make_view(view, x.layout.rearrange(sources))


@implements(np.broadcast_to)
def broadcast_to(b: ArrayBuilder, array: Any, shape: Any, subok: bool = False) -> Array:
    for size in as_sizes(shape):
        b.require_at_most(0, size, "sizes that are not negative")
    return expand(b, as_array(array), as_sizes(shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(b: ArrayBuilder, *args: Any, subok: bool = False) -> tuple[Array, ...]:
    arrays = list(map(as_array, args))
    shape = b.broadcast_shapes(*(x.tensor.shape for x in arrays))
    fit = [
        x.ndim == len(shape) and all(map(b.sizes.is_equal, x.tensor.shape, shape)) for x in arrays
    ]
    return tuple(x if fits else expand(b, x, shape) for x, fits in zip(arrays, fit, strict=True))


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(b: ArrayBuilder, x: Any, window_shape: Any, axis: Any = None) -> Array:
    array, widths = as_array(x), as_sizes(window_shape)
    given = range(array.ndim) if axis is None else axis if is_sequence(axis) else [axis]
    dims = [as_axis(dim, array.ndim) for dim in given]
    if len(dims) != len(widths):
        raise ValueError("window_shape must have an element for each axis")

    def read(tensor: Tensor) -> Tensor:
        for dim, width in zip(dims, widths, strict=True):
            shape = (*replace_dim(tensor.shape, dim, tensor.shape[dim] - width + 1), width)
            tensor = b.conform(b.unfold(tensor, dim, width, 1), shape)
        return tensor

    return array.make_view(View(read, None), array.layout.rearrange([*range(array.ndim), *dims]))


@implements(np.diagonal)
def diagonal(b: ArrayBuilder, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    x = as_array(a)
    if x.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    dims, shift = as_axes((axis1, axis2), x.ndim), operator.index(offset)
    firsts, others = (max(-shift, 0), max(shift, 0)), [d for d in range(x.ndim) if d not in dims]
    left = (x.tensor.shape[dim] - first for dim, first in zip(dims, firsts, strict=True))
    length = b.sizes.maximum(b.sizes.minimum(*left), 0)

    def read(tensor: Tensor) -> Tensor:
        places = (moves.list_places(b, moves.Range(first, length)) for first in firsts)
        return b.gather(b.permute(tensor, [*others, *dims]), dict(enumerate(places, len(others))))

    view = View(read, None, on_host=lambda array: array.diagonal(shift, *dims), is_foreign=True)
    layout = x.layout.rearrange([*others, dims[0]])

    def find_strides() -> list[Size]:
        *leading, step = layout.strides()
        return [*leading, step + x.layout.strides()[dims[1]]]

    return x.make_view(view, Layout(layout.order, find_strides, is_nominal=True))


def cut(b: ArrayBuilder, x: Array, dim: int, places: moves.Range) -> Array:
    whole = tuple(moves.Range(0, size) for size in x.tensor.shape)
    return take_ranges(b, x, replace_dim(whole, dim, places))


@implements(np.array_split)
def array_split(b: ArrayBuilder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    x = as_array(ary)
    dim = as_axis(axis, x.ndim)
    size = x.tensor.shape[dim]
    if is_sequence(indices_or_sections):
        ends: list[Size] = [0, *map(as_size, indices_or_sections), None]
        return [cut(b, x, dim, moves.resolve_slice(b, size, *at)) for at in pairwise(ends)]
    count = int(indices_or_sections)
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    each, extra = b.sizes.floor_divide(size, count), b.sizes.modulo(size, count)
    extra = 0 if b.sizes.is_equal(extra, 0) else extra
    ends = [each * n + b.sizes.minimum(n, extra) for n in range(count + 1)]
    return [cut(b, x, dim, moves.Range(low, high - low)) for low, high in pairwise(ends)]


@implements(np.split)
def split(b: ArrayBuilder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    if not is_sequence(indices_or_sections):
        x = as_array(ary).tensor
        rest = b.sizes.modulo(x.shape[as_axis(axis, x.rank)], int(indices_or_sections))
        b.require_equal(rest, 0, "a split that results in an equal division")
    return array_split(b, ary, indices_or_sections, axis)


IMPLEMENTATIONS[np.vsplit] = lambda b, x, parts: split(
    b, x, parts, as_axis(1, as_array(x).ndim) - 1
)
IMPLEMENTATIONS[np.hsplit] = lambda b, x, parts: split(b, x, parts, int(as_array(x).ndim > 1))
IMPLEMENTATIONS[np.dsplit] = lambda b, x, parts: split(b, x, parts, 2)
if hasattr(np, "unstack"):
    IMPLEMENTATIONS[np.unstack] = lambda b, x, axis=0: tuple(dispatch(np.moveaxis, x, axis, 0))

IMPLEMENTATIONS[np.shape] = lambda b, a: as_array(a).shape
IMPLEMENTATIONS[np.ndim] = lambda b, a: as_array(a).ndim
IMPLEMENTATIONS[np.size] = lambda b, a, axis=None: math.prod(
    as_array(a).shape[dim] for dim in as_axes(axis, as_array(a).ndim)
)


def ask_of_types(function: Any) -> None:
    def stand_in(x: Any) -> Any:
        if isinstance(x, Traced):
            weak = get_weak_type(x)
            return (
                weak()
                if weak
                else np.zeros((), as_array(x).dtype)[() if as_array(x).is_scalar else ...]
            )
        return x

    IMPLEMENTATIONS[function] = lambda b, *args: function(*map(stand_in, args))


for question in (np.result_type, np.can_cast, np.isscalar, np.iscomplexobj, np.isrealobj):
    ask_of_types(question)
