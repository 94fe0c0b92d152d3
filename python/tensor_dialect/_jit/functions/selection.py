"""The functions that read or write by indices or masks."""

import math
from typing import Any

import numpy as np

from ..._ir import Size, Tensor, Unsupported, replace_dim
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.arrays.formulas import modulo
from ..._ir.elements import BOOL, I64
from ..array import (
    Array,
    along_axis,
    as_array,
    as_destination,
    as_size,
    as_sizes,
    as_tensor,
    is_sequence,
    promote,
)
from ..layouts import make_dense
from ..numbers import from_size
from ..tracing import IMPLEMENTATIONS, dispatch, implements
from .indexing import check_position
from .ufuncs import choose
from .views import keep_fortran


@implements(np.nonzero)
def nonzero(b: ArrayBuilder, a: Any) -> tuple[Array, ...]:
    x = as_tensor(a)
    if x.rank == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(Array.new, moves.list_columns(b, b.nonzero(x))))


@implements(np.argwhere)
def argwhere(b: ArrayBuilder, a: Any) -> Array:
    return Array.new(b.nonzero(as_tensor(a)), [1, 0])


@implements(np.flatnonzero)
def flatnonzero(b: ArrayBuilder, a: Any) -> Array:
    return nonzero(b, Array.new(along_axis(a, None)[0]))[0]


@implements(np.where)
def where(b: ArrayBuilder, condition: Any, *values: Any) -> Any:
    if not values:
        return nonzero(b, condition)
    if len(values) != 2:
        raise ValueError("either both or neither of x and y should be given")
    result = choose(b, as_tensor(condition), *promote(*values))
    return Array.like(result, (condition, *values)) if result.rank else Array.new(result)


@implements(np.select)
def select(b: ArrayBuilder, condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("it needs one condition or more, and a choice for each")
    *choices, result = promote(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        if as_array(condition).dtype != bool:
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        result = choose(b, as_tensor(condition), choice, result)
    return Array.new(result)


def read_indices(b: ArrayBuilder, indices: Any, size: Size, mode: Any = "raise") -> Tensor:
    is_empty = isinstance(indices, list | tuple) and not indices
    index = as_tensor(indices, np.intp if is_empty else None)
    if index.element.is_float:
        raise TypeError(f"indices must be integers, and not {index.dtype}")
    if mode == "wrap":
        return b.map(lambda i: modulo(i.to(I64), b.number(size, I64).maximum(1)), index)
    if mode == "clip":
        return b.map(lambda i: i.to(I64).minimum(b.number(size - 1, I64)).maximum(0), index)
    if mode not in ("raise", None):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    return moves.as_index(b, index)


@implements(np.take)
def take(b: ArrayBuilder, a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Array:
    x, dim = along_axis(a, axis)
    return Array.computed(b.gather(x, {dim: read_indices(b, indices, x.shape[dim], mode)}))


@implements(np.choose)
def choose_among(b: ArrayBuilder, a: Any, choices: Any, *, mode: Any = "raise") -> Array:
    options = promote(*choices)

    def pick(index: Any, *elements: Any) -> Any:
        b.require((index >= 0) & (index < len(elements)), "a valid entry in the choice array")
        result = elements[0]
        for number, element in enumerate(elements[1:], 1):
            result = index.compare("eq", number).choose(element, result)
        return result

    index = b.cast(read_indices(b, a, len(options), mode), I64)
    return Array.computed(b.apply(pick, index, *options))


def index_along(b: ArrayBuilder, x: Tensor, indices: Any, dim: int) -> tuple[Array, ...]:
    index = as_tensor(indices)
    if index.element.is_float or index.dtype == BOOL:
        raise IndexError("`indices` must be an integer array")
    if index.rank != x.rank:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(map(Array.new, moves.index_along(b, x.shape, dim, index).values()))


@implements(np.take_along_axis)
def take_along_axis(b: ArrayBuilder, arr: Any, indices: Any, axis: Any = -1) -> Any:
    x, dim = along_axis(arr, axis)
    return Array.new(x)[index_along(b, x, indices, dim)]


@implements(np.put_along_axis)
def put_along_axis(b: ArrayBuilder, arr: Any, indices: Any, values: Any, axis: Any) -> None:
    x, dim = along_axis(as_destination(arr), axis)
    changed = Array.new(x)
    changed[index_along(b, x, indices, dim)] = values
    arr.assign(b.reshape(changed.tensor, arr.tensor.shape))


def cycle(b: ArrayBuilder, values: Any, dtype: Any, places: Tensor) -> Tensor:
    """The elements at `places` of the values, repeated without end."""
    x = moves.flatten(b, as_tensor(values, dtype))
    if b.sizes.is_equal(x.shape[0], 1):
        return b.broadcast_to(x, places.shape)
    return b.gather(x, {0: read_indices(b, Array.new(places), x.shape[0], "wrap")})


@implements(np.put)
def put(b: ArrayBuilder, a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    x = moves.flatten(b, as_destination(a).tensor)
    index = moves.flatten(b, read_indices(b, ind, x.shape[0], mode))
    if not b.sizes.is_equal(math.prod(as_tensor(v).shape), 0):
        values = cycle(b, v, a.dtype, b.iota(index.shape[0]))
        a.assign(b.reshape(b.scatter(x, {0: index}, values), a.tensor.shape))


def put_where(b: ArrayBuilder, a: Any, mask: Any, values: Any, counts_all: bool) -> None:
    x, flags = moves.flatten(b, as_destination(a).tensor), along_axis(as_array(mask, bool), None)[0]
    flags = b.require_shape(flags, x.shape, "a mask")
    places = (
        b.iota(x.shape[0])
        if counts_all
        else b.map(lambda n: n - 1, b.cumsum(b.cast(flags, I64), 0))
    )
    a.assign(b.reshape(choose(b, flags, cycle(b, values, a.dtype, places), x), a.tensor.shape))


IMPLEMENTATIONS[np.putmask] = lambda b, a, mask, values: put_where(b, a, mask, values, True)
IMPLEMENTATIONS[np.place] = lambda b, arr, mask, vals: put_where(b, arr, mask, vals, False)


@implements(np.fill_diagonal)
def fill_diagonal(b: ArrayBuilder, a: Any, val: Any) -> None:
    x = as_destination(a).tensor
    if x.rank < 2:
        raise ValueError("array must be at least 2-d")
    for size in x.shape if x.rank > 2 else ():
        b.require_equal(size, x.shape[0], "dimensions of equal length")
    places = b.iota(b.sizes.minimum(*x.shape[:2]))
    values = cycle(b, val, a.dtype, places)
    a.assign(b.scatter(x, dict.fromkeys(range(x.rank), places), values, distinct=True))


@implements(np.compress)
def compress(b: ArrayBuilder, condition: Any, a: Any, axis: Any = None) -> Array:
    (x, dim), mask = along_axis(a, axis), as_tensor(condition, bool)
    if mask.rank != 1:
        raise ValueError("condition must be a 1-d array")
    return Array.new(moves.compress(b, x, dim, mask))


@implements(np.extract)
def extract(b: ArrayBuilder, condition: Any, arr: Any) -> Array:
    return compress(b, as_array(condition).reshape(-1), arr)


@implements(np.repeat)
def repeat(b: ArrayBuilder, a: Any, repeats: Any, axis: Any = None) -> Array:
    (x, dim), counts = along_axis(a, axis), as_array(repeats)
    if not np.can_cast(counts.dtype, np.intp) or counts.ndim > 1:
        raise TypeError("repeats must be an integer, or a list of integers")
    if not is_sequence(repeats) and counts.dtype != bool:
        b.require_at_most(0, as_size(repeats), "repeats that are not negative")
        return Array.new(moves.repeat(b, x, dim, as_size(repeats)))
    each = b.broadcast_to(moves.as_index(b, counts.tensor), (x.shape[dim],))
    return Array.new(b.gather(x, {dim: b.repeat_interleave(each)}, wraps=False))


@implements(np.delete)
def delete(b: ArrayBuilder, arr: Any, obj: Any, axis: Any = None) -> Any:
    x, dim = along_axis(arr, axis)
    array, before = Array.new(x), (slice(None),) * dim
    if not isinstance(obj, slice) and not is_sequence(obj):
        place = check_position(b, as_size(obj), x.shape[dim], dim)
        parts = array[(*before, slice(place))], array[(*before, slice(place + 1, None))]
        return keep_fortran(b, as_tensor(np.concatenate(parts, dim)), arr)
    kept = Array.new(b.full([x.shape[dim]], True, BOOL))
    kept[(obj,)] = False
    return keep_fortran(b, moves.compress(b, x, dim, kept.tensor), arr)


@implements(np.insert)
def insert(b: ArrayBuilder, arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    x, dim = along_axis(arr, axis)
    array, before, size = Array.new(x), (slice(None),) * dim, x.shape[dim]
    if isinstance(obj, slice):
        obj = Array.new(b.iota(size))[obj]
    index: Any = as_array(obj)
    if index.dtype == bool or index.ndim > 1:
        raise Unsupported("its places are not a list of integers")
    if b.sizes.is_equal(math.prod(index.tensor.shape), 1):
        new = dispatch(np.array, values, array.dtype, ndmin=x.rank)
        new = new if index.ndim else np.moveaxis(new, 0, dim)
        place = as_size(index.reshape(()) if index.ndim else obj)
        if False in (b.sizes.is_at_most(-size, place), b.sizes.is_at_most(place, size)):
            raise IndexError(f"the index is out of bounds for axis {dim}")
        middle = np.broadcast_to(new, replace_dim(array.shape, dim, new.shape[dim]))
        sides = (array[(*before, at)] for at in (slice(place), slice(place, None)))
        return keep_fortran(
            b, as_tensor(np.concatenate([next(sides), middle, next(sides)], dim)), arr
        )
    index = np.where(index < 0, index + from_size(size), index).astype(np.intp)
    places = index + np.argsort(np.argsort(index))
    total = size + places.tensor.shape[0]
    result, is_old = (
        Array.new(b.full(replace_dim(x.shape, dim, total), 0, x.dtype)),
        Array.new(b.full([total], True, BOOL)),
    )
    is_old[places] = False
    result[(*before, places)] = values
    result[(*before, is_old)] = array
    return keep_fortran(b, result.tensor, arr)


@implements(np.trim_zeros)
def trim_zeros(b: ArrayBuilder, filt: Any, trim: str = "fb") -> Any:
    x = as_array(filt)
    if x.ndim != 1:
        raise Unsupported("it trims several dimensions")
    places, size = Array.new(b.iota(x.tensor.shape[0])), x.shape[0]
    first = np.where(x != 0, places, size).min(initial=size) if "f" in trim.lower() else None
    return x[
        first : np.where(x != 0, places + 1, 0).max(initial=0) if "b" in trim.lower() else None
    ]


@implements(np.unravel_index)
def unravel_index(b: ArrayBuilder, indices: Any, shape: Any, order: Any = "C") -> tuple[Array, ...]:
    sizes = as_sizes(shape)
    steps = make_dense(sizes, range(len(sizes))[:: -1 if order == "F" else 1]).strides()

    def find(place: Any, dim: int) -> Any:
        place, total = place.to(I64), b.number(math.prod(sizes), I64)
        b.require((place >= 0) & (place < total), "an index within the shape")
        return (place / b.number(steps[dim], I64)).fmod(b.number(sizes[dim], I64))

    index = read_indices(b, indices, 0)
    return tuple(Array.computed(b.map(find, index, dim)) for dim in range(len(sizes)))


@implements(np.ravel_multi_index)
def ravel_multi_index(
    b: ArrayBuilder, multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C"
) -> Array:
    sizes = as_sizes(dims)
    steps = make_dense(sizes, range(len(sizes))[:: -1 if order == "F" else 1]).strides()

    def join(*coordinates: Any) -> Any:
        place = b.number(0, I64)
        for own, size, step in zip(coordinates, sizes, steps, strict=True):
            own = own.to(I64)
            b.require((own >= 0) & (own < b.number(size, I64)), "coordinates within the shape")
            place = place + own * b.number(step, I64)
        return place

    pairs = zip(multi_index, sizes, strict=True)
    return Array.computed(b.apply(join, *(read_indices(b, x, size, mode) for x, size in pairs)))


@implements(np.ix_)
def cross(b: ArrayBuilder, *args: Any) -> tuple[Any, ...]:
    lists = [flatnonzero(b, x) if x.dtype == bool else x for x in map(as_array, args)]
    return tuple(x.reshape(replace_dim((1,) * len(args), n, x.size)) for n, x in enumerate(lists))
