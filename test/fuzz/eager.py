"""The td ops as PyTorch does them, for programs that break no constraint."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from evaluation import Failure
from program import NUMPY_TYPES
from upstream_ops import MISSING_IN_NUMPY

torch.set_num_threads(1)
REDUCTIONS = {"sum": "sum", "product": "prod", "max": "amax", "min": "amin"}


@dataclass
class Tensor:
    data: torch.Tensor
    element: str
    # PyTorch has no negative strides, so it copies where a view would need them.
    has_layout: bool = True

    @property
    def shape(self):
        return tuple(self.data.shape)


def is_set(x):
    lacked = MISSING_IN_NUMPY.get(x.element)
    return (x.data.view(lacked).float() if lacked else x.data) != 0


def new(data, element):
    """Where PyTorch lets a result follow its source's layout, td has it row-major."""
    return Tensor(data.contiguous(), element)


def wrap(array, element):
    has_layout = min(array.strides, default=0) >= 0
    array = array if has_layout else array.copy()
    bits = array.view(np.int16) if element == "bf16" else array
    return Tensor(torch.from_numpy(bits), element, has_layout)


def fresh(values, element, has_layout=True):
    return replace(wrap(np.array(values, order="C"), element), has_layout=has_layout)


def export(x):
    return x.data.numpy().view(NUMPY_TYPES[x.element])


read = export


def conform(x, order):
    return replace(x, data=x.data.permute(order).contiguous().permute(np.argsort(order).tolist()))


def permute(op, x):
    return replace(x, data=x.data.permute(op.numbers("permutation")))


def slice_(op, x, *operands):
    dim, bounds = op.number("dim"), slice(*op.mixed("static_bounds", iter(operands)))
    if bounds.step > 0:
        bounds = slice(max(bounds.start, -(2**62)), bounds.stop, bounds.step)
        return replace(x, data=x.data[(slice(None),) * dim + (bounds,)])
    kept = torch.tensor(range(x.shape[dim])[bounds], dtype=torch.long)
    return Tensor(x.data.index_select(dim, kept), x.element, has_layout=False)


def expand(op, x, *operands):
    return replace(x, data=x.data.expand(op.mixed("static_shape", iter(operands))))


def unfold(op, x, *operands):
    window = op.mixed("static_window", iter(operands))
    return replace(x, data=x.data.unfold(op.number("dim"), *window))


def tile(op, x, *operands):
    repeats = [max(repeat, 0) for repeat in op.mixed("static_repeats", iter(operands))]
    return Tensor(x.data.tile(repeats), x.element)


def reshape(op, x, *operands):
    shape = op.mixed("static_shape", iter(operands))
    if op.has("zero_keeps_dim"):
        shape = [size or x.shape[dim] for dim, size in enumerate(shape)]
    if op.has("copy"):
        return Tensor(clone(op, x).data.view(shape), x.element)
    must_view = op.has("view") and x.has_layout
    return replace(x, data=x.data.view(shape) if must_view else x.data.reshape(shape))


def contiguous(op, x):
    return replace(x, data=x.data.contiguous())


def clone(op, x):
    return Tensor(x.data.clone(memory_format=torch.contiguous_format), x.element)


def nonzero(op, x):
    return Tensor(is_set(x).nonzero(), "i64")


def nonzero_static(op, x, *operands):
    (size,) = op.mixed("static_size", iter(operands))
    rows = is_set(x).nonzero_static(size=size, fill_value=op.number("fill"))
    return [new(rows, "i64"), new(is_set(x).count_nonzero(), "i64")]


def count(op, x):
    return [np.int64(is_set(x).count_nonzero()), new(is_set(x), "i1")]


def masked_select(op, x, mask):
    flags = is_set(mask)
    return new(x.data[flags] if op.has("rows") else x.data.masked_select(flags), x.element)


def masked_scatter(op, x, mask, source):
    return new(x.data.masked_scatter(is_set(mask), source.data), x.element)


def to_subscript(op, x, indices):
    by_dim = dict(zip(op.numbers("dims"), indices, strict=True))
    return [by_dim[d].data.long() if d in by_dim else None for d in range(len(x.shape))]


def gather(op, x, *indices):
    return new(torch.ops.aten.index(x.data, to_subscript(op, x, indices)), x.element)


def scatter(op, x, values, *indices):
    subscript, data = to_subscript(op, x, indices), clone(op, x).data
    if op.has("combiner"):
        places = torch.ops.aten.index(torch.arange(data.numel()).view(data.shape), subscript)
        written = values.data.expand(places.shape).flatten()
        data.view(-1).scatter_reduce_(0, places.flatten(), written, REDUCTIONS[op.word("combiner")])
        return new(data, x.element)
    return new(
        torch.ops.aten.index_put(data, subscript, values.data, op.has("accumulate")), x.element
    )


def cumsum(op, x):
    return new(x.data.cumsum(op.number("dim"), dtype=x.data.dtype), x.element)


def cumprod(op, x):
    return new(x.data.cumprod(op.number("dim"), dtype=x.data.dtype), x.element)


def sort(op, x, *operands):
    dim, (skip, take) = op.number("dim"), op.optional(operands)
    first = int(skip or 0)
    count = x.shape[dim] - first if take is None else int(take)
    found = x.data.sort(dim=dim, descending=op.has("descending"), stable=True)
    values, order = (y.narrow(dim, first, count).clone() for y in found)
    return [new(values, x.element), new(order, "i64")]


def searchsorted(op, rows, values):
    pair = ((y.data.int() if y.element == "i1" else y.data).contiguous() for y in (rows, values))
    return new(torch.searchsorted(*pair, right=op.has("right")), "i64")


def unique(op, x):
    """PyTorch keeps any one of two zeros."""
    flat = x.data.flatten()
    flat, order = (
        (flat, torch.arange(len(flat))) if op.has("consecutive") else flat.sort(stable=True)
    )
    _, runs, counts = flat.unique_consecutive(return_inverse=True, return_counts=True)
    inverse = torch.empty_like(runs).scatter(0, order, runs).view(x.shape)
    return [
        new(flat[counts.cumsum(0) - counts], x.element),
        new(inverse, "i64"),
        new(counts, "i64"),
    ]


def bincount(op, x, at_least):
    return new(x.data.bincount(minlength=int(at_least)), "i64")


def suppress(op, boxes, groups, threshold):
    """All pairs at once. PyTorch has no such op."""
    lows, highs = boxes.data[:, :2], boxes.data[:, 2:]
    areas = (highs - lows).prod(1)
    sides = torch.minimum(highs[:, None], highs) - torch.maximum(lows[:, None], lows)
    common = sides.fmax(sides.new_zeros(())).prod(2)
    runs = groups.data.unique_consecutive(return_inverse=True)[1]
    ratios = (common / (areas[:, None] + areas - common)).double()
    rivals = ((ratios > float(threshold)) & (runs[:, None] == runs)).tril(-1)
    kept = torch.ones(len(areas), dtype=torch.bool)
    for number, row in enumerate(rivals):
        kept[number] = not (row & kept).any()
    return new(kept, "i1")


def total(op, x, at_least):
    return np.int64(max(int(x.data.sum()), at_least))


def repeat_interleave(op, x, size):
    return new(torch.repeat_interleave(x.data.long()), "i64")


def segment_reduce(op, x, offsets):
    """Its own takes no integers."""
    ends, combiner, limits = offsets.data.long(), op.word("combiner"), torch.iinfo(x.data.dtype)
    start = {"sum": 0, "product": 1, "max": limits.min, "min": limits.max}[combiner]
    rows = x.data[ends[0] : ends[-1]]
    index = torch.repeat_interleave(ends.diff()).view(-1, *[1] * (rows.ndim - 1)).expand_as(rows)
    totals = rows.new_full([len(ends) - 1, *rows.shape[1:]], start)
    return new(totals.scatter_reduce(0, index, rows, REDUCTIONS[combiner]), x.element)


def metadata(op, x):
    undefined = Failure("PyTorch has other strides", must_be_reported=False)
    strides = [np.int64(stride) if x.has_layout else undefined for stride in x.data.stride()]
    return [*map(np.int64, x.shape), *strides] * 2
