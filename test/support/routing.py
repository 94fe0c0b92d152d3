"""The ops that sort, and those on ragged rows: in NumPy, and for `Program`."""

import itertools

import numpy as np
from indexing import COMBINERS, names, types

COMPARABLE = ["i1", "i8", "i16", "i32", "i64", "f16", "f32", "f64"]


def find_order(array, dim, descending=False):
    if not descending:
        return np.argsort(array, dim, kind="stable")
    backwards = np.argsort(np.flip(array, dim), dim, kind="stable")
    return np.flip(array.shape[dim] - 1 - backwards, dim)


def search(rows, values, right):
    """Step by step, for all values at once."""
    if rows.ndim == 1:
        rows, flat = rows[None], values.reshape(1, -1)
        return search(rows, flat, right).reshape(values.shape)
    low, high = np.zeros(values.shape, np.int64), np.full(values.shape, rows.shape[-1])
    while (is_open := low < high).any():
        middle = (low + high) // 2
        probed = np.take_along_axis(rows, np.minimum(middle, rows.shape[-1] - 1), -1)
        stops = probed > values if right else probed >= values
        low, high = np.where(is_open & ~stops, middle + 1, low), np.where(stops, middle, high)
    return low


def find_runs(array, consecutive):
    flat = array.ravel()
    order = np.arange(flat.size) if consecutive else find_order(flat, 0)
    is_first = np.ones(flat.size, bool)
    is_first[1:] = flat[order[1:]] != flat[order[:-1]]
    inverse = np.empty(flat.size, np.int64)
    inverse[order] = is_first.cumsum() - 1
    counts = np.diff(np.flatnonzero(is_first), append=flat.size)
    return flat[order[is_first]], inverse.reshape(array.shape), counts


def find_kept(boxes, groups, threshold):
    """Greedily, with each kept box against all the later ones of its run."""
    kept, runs = np.ones(len(boxes), bool), find_runs(groups, consecutive=True)[1]
    with np.errstate(all="ignore"):
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        for number, box in enumerate(boxes):
            if not kept[number]:
                continue
            sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
            common = np.fmax(sides[:, 0], 0) * np.fmax(sides[:, 1], 0)
            ratios = (common / (areas[number] + areas - common)).astype(np.float64)
            kept[number + 1 :] &= ~((ratios > threshold) & (runs == runs[number]))[number + 1 :]
    return kept


def random_boxes(count, element, seed=0):
    """On a coarse grid, so that some quotients equal a threshold. A few are not finite."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(12, size=(count, 2))
    boxes = np.hstack([corners, corners + rng.integers(-1, 7, size=(count, 2))]).astype(float)
    odd = rng.random(boxes.shape) < 0.01
    boxes[odd] = rng.choice([np.nan, np.inf, -np.inf], odd.sum())
    return boxes.astype({"f32": np.float32, "f64": np.float64}[element])


def reduce_segments(array, offsets, combiner):
    """For integers."""
    limits = np.iinfo(array.dtype)
    start = {"sum": 0, "product": 1, "max": limits.min, "min": limits.max}[combiner]
    rows = [
        COMBINERS[combiner].reduce(array[first:last], 0, array.dtype, initial=start)
        for first, last in itertools.pairwise(offsets)
    ]
    return np.array(rows, array.dtype).reshape(len(rows), *array.shape[1:])


class Routing:
    def _several(self, text, *results):
        """Each result is an array, its element and the sizes of its type."""
        number = len(self.lines)
        tensors = [self._fresh("", *result) for result in results]
        self.lines[number:] = [f"{names(*tensors)} = {text} {types(*tensors)}"]
        self.lines += [""] * (len(results) - 1)
        return tensors

    def sort(self, x, dim, descending=False, skip=None, take=None):
        order = find_order(x.array, dim, descending)
        first = skip or 0
        count = x.array.shape[dim] - first if take is None else take
        order = order.take(range(first, first + count), dim)
        ranks = " descending" * descending
        for word, number in (("skip", skip), ("take", take)):
            ranks += f" {word} {self.scalar(number, 'index')}" if number is not None else ""
        sizes = [*x.sizes[:dim], self._sizes(order)[dim], *x.sizes[dim + 1 :]]
        return self._several(
            f"td.sort {x.name} dim {dim}{ranks} : {x.type} ->",
            (np.take_along_axis(x.array, order, dim), x.element, sizes),
            (order, "i64", sizes),
        )

    def searchsorted(self, rows, values, right=False):
        operands = f"{names(rows, values)} : {types(rows, values)}"
        found = search(rows.array, values.array, right)
        text = f"td.searchsorted {'right ' * right}{operands} -> {{type}}"
        return self._fresh(text, found, "i64", values.sizes)

    def unique(self, x, consecutive=False):
        values, inverse, counts = find_runs(x.array, consecutive)
        return self._several(
            f"td.unique {'consecutive ' * consecutive}{x.name} : {x.type} ->",
            (values, x.element, [None]),
            (inverse, "i64", x.sizes),
            (counts, "i64", [None]),
        )

    def bincount(self, x, at_least):
        text = (
            f"td.bincount {x.name} at_least {self.scalar(at_least, 'index')} : {x.type} -> {{type}}"
        )
        return self._fresh(text, np.bincount(x.array, minlength=at_least), "i64", [None])

    def suppress(self, boxes, groups, threshold):
        operands = f"{boxes.name} by {groups.name} above {self.scalar(threshold, 'f64')}"
        text = f"td.suppress {operands} : {types(boxes, groups)} -> {{type}}"
        return self._fresh(
            text, find_kept(boxes.array, groups.array, threshold), "i1", groups.sizes
        )

    def repeat_interleave(self, counts):
        """With the sum for `at_least`, which also bounds it."""
        least, total = self.scalar(int(counts.array.sum()), "index"), f"%total{len(self.lines)}"
        self.lines.append(f"{total} = td.total {counts.name} at_least {least} : {counts.type}")
        text = f"td.repeat_interleave {counts.name} size {total} : {counts.type} -> {{type}}"
        return self._fresh(text, np.arange(counts.array.size).repeat(counts.array), "i64", [None])

    def segment_reduce(self, x, offsets, combiner):
        op = f"td.segment_reduce {combiner} {x.name} by {offsets.name}"
        text = f"{op} : {types(x, offsets)} -> {{type}}"
        array = reduce_segments(x.array, offsets.array, combiner)
        return self._fresh(text, array, x.element, [None, *x.sizes[1:]])
