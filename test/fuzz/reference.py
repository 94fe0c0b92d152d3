"""The reference interpreter: the td ops as docs/specification.md has them.

It does no arithmetic on strides. A tensor lists the place in its storage of each element, a view
rearranges that list, and a view can be had if the list turns out to be evenly spaced.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from evaluation import ConstraintError, Failure
from indexing import COMBINERS, MAGNITUDE_BITS, SUM_TYPES
from numpy.lib.stride_tricks import as_strided
from routing import find_kept, find_order, find_runs, reduce_segments, search
from upstream_ops import UndefinedError, check_size


@dataclass
class Tensor:
    storage: np.ndarray
    places: np.ndarray
    element: str
    has_layout: bool = True

    @property
    def shape(self):
        return self.places.shape


def require(condition, label):
    if not condition:
        raise ConstraintError(label)


def find_strides(places):
    """None unless every step along a dimension moves equally far."""
    steps = [np.diff(places, axis=dim) for dim in range(places.ndim)]
    if any(step.size and (step != step.flat[0]).any() for step in steps):
        return None
    return [int(step.flat[0]) if step.size else 0 for step in steps]


def is_row_major(places):
    return (np.diff(places.ravel()) == 1).all()


def broadcast(label, *shapes):
    try:
        check_size(shape := np.broadcast_shapes(*shapes))
    except ValueError:
        raise ConstraintError(label) from None
    return shape


def is_set(x):
    bits = MAGNITUDE_BITS.get(x.element)
    return np.asarray((read(x) & bits if bits else read(x)) != 0)


# What an engine offers beside the ops.


def wrap(array, element):
    if array.size == 0:
        return fresh(array, element)
    indices = np.indices(array.shape, sparse=True)
    places = np.asarray(sum(i * s for i, s in zip(indices, array.strides, strict=True)))
    places = np.asarray((places - places.min()) // array.itemsize)
    first = array[(*(slice(i, i + 1) for i in np.unravel_index(places.argmin(), array.shape)), ...)]
    return Tensor(as_strided(first, [places.max() + 1], [array.itemsize]), places, element)


def fresh(values, element, has_layout=True):
    values = np.asarray(values)
    places = np.arange(values.size).reshape(values.shape)
    return Tensor(values.flatten(), places, element, has_layout)


def read(x):
    return np.asarray(x.storage[x.places])


def export(x):
    if x.places.size == 0:
        return read(x)
    strides = [stride * x.storage.itemsize for stride in find_strides(x.places)]
    return as_strided(x.storage[x.places.flat[0] :], x.shape, strides)


def conform(x, order):
    dense = contiguous(None, replace(x, places=x.places.transpose(order)))
    return replace(dense, places=dense.places.transpose(np.argsort(order).astype(int)))


# The ops.


def permute(op, x):
    return replace(x, places=x.places.transpose(op.numbers("permutation")))


def slice_(op, x, *operands):
    start, stop, step = op.mixed("static_bounds", iter(operands))
    require(step != 0, "slice.C3")
    kept = range(x.shape[op.number("dim")])[start:stop:step]
    return replace(x, places=x.places.take(np.array(kept, int), op.number("dim")))


def expand(op, x, *operands):
    shape = op.mixed("static_shape", iter(operands))
    added = len(shape) - len(x.shape)
    require(min(shape[:added], default=0) >= 0, "expand.C2")
    for dim, old in enumerate(x.shape, added):
        require(shape[dim] >= -1, "expand.C3")
        shape[dim] = old if shape[dim] == -1 else shape[dim]
        require(old in (1, shape[dim]), "expand.C4")
    check_size(shape)
    return replace(x, places=np.broadcast_to(x.places, shape))


def unfold(op, x, *operands):
    size, step = op.mixed("static_window", iter(operands))
    dim = op.number("dim")
    require(step > 0, "unfold.C3")
    require(0 <= size <= x.shape[dim], "unfold.C4")
    starts = np.array(range(0, x.shape[dim] - size + 1, step), int)
    check_size([*x.shape[:dim], len(starts), *x.shape[dim + 1 :], size])
    windows = x.places.take(starts[:, None] + np.arange(size), dim)
    return replace(x, places=np.moveaxis(windows, dim + 1, -1))


def tile(op, x, *operands):
    repeats = op.mixed("static_repeats", iter(operands))
    rank = max(len(repeats), len(x.shape))
    repeats, sizes = ([1] * (rank - len(some)) + list(some) for some in (repeats, x.shape))
    require(all(r >= 0 or n == 0 for n, r in zip(sizes, repeats, strict=True)), "tile.C1")
    check_size(sizes + repeats)
    values = read(x).reshape(sizes)
    for dim, repeat in enumerate(repeats):
        values = values.take(np.array(list(range(sizes[dim])) * repeat, int), dim)
    return fresh(values, x.element)


def reshape(op, x, *operands):
    shape = op.mixed("static_shape", iter(operands))
    require(min(shape, default=0) >= -1, "reshape.C3")
    require(shape.count(-1) <= 1, "reshape.C4")
    if op.has("zero_keeps_dim"):
        require(0 not in shape[len(x.shape) :], "reshape.C2")
        shape = [size or x.shape[dim] for dim, size in enumerate(shape)]
    check_size(shape)
    if -1 in shape:
        require(0 not in shape, "reshape.C6")
        require(x.places.size % math.prod(shape) == 0, "reshape.C7")
    else:
        require(x.places.size == math.prod(shape), "reshape.C8")
    view = replace(x, places=x.places.reshape(shape))
    if not op.has("copy") and find_strides(view.places) is not None:
        return view
    require(not op.has("view"), "reshape.C9")
    return fresh(read(view), x.element, x.has_layout or op.has("copy"))


def contiguous(op, x):
    return x if is_row_major(x.places) else fresh(read(x), x.element, x.has_layout)


def clone(op, x):
    return fresh(read(x), x.element)


def nonzero(op, x):
    columns = fresh(np.argwhere(is_set(x)).T, "i64")
    return replace(columns, places=columns.places.T)


def nonzero_static(op, x, *operands):
    (size,), found = op.mixed("static_size", iter(operands)), np.argwhere(is_set(x))
    require(size >= 0, "nonzero_static.C2")
    check_size([size, len(x.shape)])
    padding = np.full([size, len(x.shape)], op.number("fill"))
    return [fresh(np.concatenate([found, padding])[:size], "i64"), fresh(len(found), "i64")]


def count(op, x):
    return [is_set(x).sum(), fresh(is_set(x), "i1")]


def masked_select(op, x, mask):
    if op.has("rows"):
        require(x.shape[: len(mask.shape)] == mask.shape, "masked_select.C2")
        return fresh(read(x)[is_set(mask)], x.element)
    shape = broadcast("masked_select.C1", x.shape, mask.shape)
    return fresh(np.broadcast_to(read(x), shape)[np.broadcast_to(is_set(mask), shape)], x.element)


def masked_scatter(op, x, mask, source):
    require(broadcast("masked_scatter.C2", x.shape, mask.shape) == x.shape, "masked_scatter.C2")
    result = clone(op, x)
    places = result.places[np.broadcast_to(is_set(mask), x.shape)]
    if places.size > source.places.size:
        raise UndefinedError("masked_scatter.C3")
    result.storage[places] = read(source).ravel()[: places.size]
    return result


def find_indexed(op, x, indices):
    """The places that a gather reads."""
    common = broadcast("gather.C4", *(index.shape for index in indices))
    subscript = [slice(None)] * len(x.shape)
    for dim, index in zip(op.numbers("dims"), indices, strict=True):
        require(x.shape[dim] > 0 or 0 in common, "gather.C5")
        subscript[dim] = values = np.broadcast_to(read(index).astype(int), common)
        least = 0 if op.has("nonnegative") else -x.shape[dim]
        if ((values < least) | (values >= x.shape[dim])).any():
            raise UndefinedError("gather.C7")
    check_size([*common, *np.delete(x.shape, op.numbers("dims"))])
    return np.asarray(x.places[tuple(subscript)])


def gather(op, x, *indices):
    return fresh(x.storage[find_indexed(op, x, indices)], x.element)


def scatter(op, x, values, *indices):
    result = clone(op, x)
    places = find_indexed(op, result, indices)
    require(broadcast("scatter.C9", places.shape, values.shape) == places.shape, "scatter.C9")
    written = np.broadcast_to(read(values), places.shape)
    if op.has("accumulate") or op.has("combiner"):
        COMBINERS[op.word("combiner") or "sum"].at(result.storage, places, written)
    elif np.unique(places).size < places.size:
        raise UndefinedError("an index repeats")
    else:
        result.storage[places] = written
    return result


def cumsum(op, x):
    sums = np.cumsum(read(x), op.number("dim"), SUM_TYPES.get(x.element, x.storage.dtype))
    return fresh(sums.astype(x.storage.dtype), x.element)


def cumprod(op, x):
    products = np.cumprod(read(x), op.number("dim"), SUM_TYPES.get(x.element, x.storage.dtype))
    return fresh(products.astype(x.storage.dtype), x.element)


def sort(op, x, *operands):
    dim, (skip, take) = op.number("dim"), op.optional(operands)
    first = int(skip or 0)
    count = x.shape[dim] - first if take is None else int(take)
    require(0 <= first <= first + count <= x.shape[dim], "sort.C3")
    order = find_order(read(x), dim, op.has("descending")).take(np.arange(count) + first, dim)
    return [fresh(np.take_along_axis(read(x), order, dim), x.element), fresh(order, "i64")]


def searchsorted(op, rows, values):
    require(len(rows.shape) == 1 or rows.shape[:-1] == values.shape[:-1], "searchsorted.C2")
    return fresh(search(read(rows), read(values), op.has("right")), "i64")


def unique(op, x):
    values, inverse, counts = find_runs(read(x), op.has("consecutive"))
    return [fresh(values, x.element), fresh(inverse, "i64"), fresh(counts, "i64")]


def suppress(op, boxes, groups, threshold):
    require(boxes.shape == (*groups.shape, 4), "suppress.C3")
    return fresh(find_kept(read(boxes), read(groups), threshold), "i1")


def read_counts(x, label):
    """The sizes that they give must be small enough to interpret."""
    counts = read(x).astype(np.int64)
    if (counts < 0).any():
        raise UndefinedError(label)
    check_size([counts.max(initial=0)])
    return counts


def bincount(op, x, at_least):
    """Without weights."""
    return fresh(np.bincount(read_counts(x, "bincount.C4"), minlength=at_least), "i64")


def total(op, x, *operands):
    at_least, _ = op.optional(operands)
    return np.int64(max(read_counts(x, "total.C2").sum(), at_least or 0))


def repeat_interleave(op, x, size):
    counts = read_counts(x, "repeat_interleave.C4")
    if counts.sum() != size:
        raise UndefinedError("repeat_interleave.C3")
    check_size([size])
    return fresh(np.arange(counts.size).repeat(counts), "i64")


def segment_reduce(op, x, offsets):
    require(offsets.shape[0] > 0, "segment_reduce.C3")
    ends = read(offsets).astype(np.int64)
    if (np.diff(ends, prepend=0, append=x.shape[0]) < 0).any():
        raise UndefinedError("segment_reduce.C4")
    return fresh(reduce_segments(read(x), ends, op.word("combiner")), x.element)


def metadata(op, x):
    """Without steps."""
    undefined = Failure("this stride is not defined", must_be_reported=False)
    strides = [
        np.int64(stride) if size > 1 and x.places.size else undefined
        for size, stride in zip(x.shape, find_strides(x.places), strict=True)
    ]
    return [*map(np.int64, x.shape), *strides] * 2
