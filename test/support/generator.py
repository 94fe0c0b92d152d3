"""Turns a recipe into a program: a graph of all the ops, with shared values and several results."""

import math
import random

import numpy as np
from indexing import COMBINERS, is_set, subscript
from program import NUMPY_TYPES, Program, Tensor, random_array, with_strides
from recipe import FLOATS, INTEGERS
from routing import COMPARABLE, random_boxes

MOST_BOXES = 300
MAX_ELEMENTS = 400_000
MAX_RANK = 6


class MixedProgram(Program):
    """Each size in a type is `?` by chance."""

    def __init__(self, share):
        super().__init__()
        self.share, self.rng = share, None

    def _sizes(self, array):
        return [None if self.rng.random() < self.share else size for size in array.shape]


class Generator:
    """Each step takes a tensor, and gives another, or None if it does not suit that one."""

    def __init__(self, recipe):
        self.p = p = MixedProgram(recipe.dynamic)
        self.values = []
        for argument in recipe.arguments:
            self.seed(argument.seed)
            self.values.append(self.argument(argument))
        for step in recipe.steps:
            self.seed(step.seed)
            self.values.append(self.take(step.name, self.values[step.source]))
        for value, layout in recipe.outputs:
            x = self.values[value]
            if layout is None:
                p.output(x)
            else:
                self.seed(layout)
                p.output_in_order(x, self.order(x.array.ndim))

    def seed(self, seed):
        self.rng, self.p.rng = random.Random(seed), random.Random(seed + 1)

    def take(self, name, x):
        lists = [self.p.parameters, self.p.inputs, self.p.declarations, self.p.lines]
        lists += [self.p.results, self.p.result_attributes]
        lengths = list(map(len, lists))
        y = getattr(self, name)(x)
        shape = [max(size, 1) for size in y.array.shape] if y else []
        if y and math.prod(shape) <= MAX_ELEMENTS and len(shape) <= MAX_RANK:
            return y
        for items, length in zip(lists, lengths, strict=True):
            del items[length:]
        return x

    def number(self, value):
        return self.p.index(value) if self.rng.random() < 0.2 else value

    def order(self, rank):
        return self.rng.sample(range(rank), rank)

    def broadcast(self, shape):
        """A shape that can be broadcast to `shape`."""
        return [self.rng.choice([n, n, 1]) for n in shape][self.rng.choice([0, 0, 1]) :]

    def argument(self, argument):
        rng, shape = self.rng, argument.shape
        density = rng.choice([0.05, 0.5, 1.0])
        values = random_array(shape, argument.element, density, argument.seed)
        if argument.element in FLOATS and rng.random() < 0.5:
            values = (random_array(shape, "i8", density, argument.seed) / 4).astype(values.dtype)
        values = np.asarray(values)
        if "strides" not in argument.layout:
            order = self.order(len(shape)) if argument.layout == "order" else None
            return self.p.argument(values, argument.element, order=order)
        strides, step = [0] * len(shape), rng.choice([1, 1, 2])
        for dim in self.order(len(shape)):
            strides[dim] = step * rng.choice([1, 1, 1, 1, -1, 0])
            step = step * max(shape[dim], 1) + rng.choice([0, 0, 0, 1, 4])
        declared = strides
        if argument.layout == "unknown strides":
            declared = [rng.choice([None, None, stride]) for stride in strides]
        return self.p.argument(with_strides(values, strides), argument.element, strides=declared)

    def peer(self, x):
        """A tensor of the type and the sizes of `x`."""
        kind = x.element, x.array.shape
        y = self.rng.choice([x] + [y for y in self.values if (y.element, y.array.shape) == kind])
        if self.rng.random() < 0.2:
            y = self.p.random(x.array.shape, x.element, order=self.order(x.array.ndim))
        return self.p.cast(y, x.sizes)

    def skip(self, x):
        return None

    # Views and copies.

    def permute(self, x):
        return self.p.permute(x, self.order(x.array.ndim))

    def slice(self, x):
        if x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        size, step = x.array.shape[dim], self.rng.choice([1, 1, 1, 1, 2, 3, 99, -1, -1, -2])
        bounds = [
            self.rng.choice([0, 0, 1, -size - 3, size // 4, -size // 2, 1 - 2**63]),
            self.rng.choice([size, size, -1, 2**63 - 1, size // 2 + 1]),
        ]
        return self.p.slice(x, dim, *map(self.number, [*bounds[:: 1 if step > 0 else -1], step]))

    def expand(self, x):
        added = [self.rng.choice([1, 2, 5]) for _ in range(self.rng.randrange(2))]
        kept = [self.rng.choice([n, -1, -1] + [3, 16, 33] * (n == 1)) for n in x.array.shape]
        return self.p.expand(x, [self.number(n) for n in added + kept])

    def unfold(self, x):
        if x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        size = min(self.rng.choice([0, 1, 2, 3, 3, 4, 8, 16]), x.array.shape[dim])
        step = self.rng.choice([1, 1, 2, 3, max(size, 1), 99])
        return self.p.unfold(x, dim, self.number(size), self.number(step))

    def tile(self, x):
        count = self.rng.randrange(x.array.ndim + 2)
        repeats = self.rng.choices([0, 1, 2, 3, 4, 33], [1, 30, 12, 4, 2, 1], k=count)
        if x.array.size * math.prod(repeats) > MAX_ELEMENTS:
            return None
        return self.p.tile(x, [self.number(n) for n in repeats])

    def aliasing(self, x, shape):
        can_view = x.array.size == 0 or np.may_share_memory(x.array.reshape(shape), x.array)
        return self.rng.choice(["auto", "auto", "copy"] + ["view"] * can_view)

    def reshape(self, x):
        if x.array.size == 0:
            return self.p.reshape(x, [3, 0, 2], self.aliasing(x, [0]))
        # Split the sizes into factors, and then merge neighbours.
        shape = [1]
        for size in x.array.shape:
            factor = self.rng.choice([f for f in (1, 1, 2, 3, 4, 8, 32) if size % f == 0])
            for part in (size // factor, factor):
                if self.rng.random() < 0.5:
                    shape[-1] *= part
                else:
                    shape.append(part)
        shape = shape[1:] if shape[0] == 1 and self.rng.random() < 0.7 else shape
        if shape and self.rng.random() < 0.5:
            shape[self.rng.randrange(len(shape))] = -1
        aliasing, keeps = self.aliasing(x, shape), self.rng.random() < 0.2
        if keeps:
            shape = [0 if (n,) == x.array.shape[d : d + 1] else n for d, n in enumerate(shape)]
        return self.p.reshape(x, [self.number(n) for n in shape], aliasing, keeps)

    def regroup(self, x):
        """A reshape by the source's own sizes, as PyTorch's programs have."""
        shape = []
        for dim in range(x.array.ndim):
            size = self.p.size_of(x, dim)
            if shape and self.rng.random() < 0.4:
                size = self.p.product(shape.pop(), size)
            shape += [1] * (self.rng.random() < 0.1) + [size]
        return self.p.reshape(x, shape, self.aliasing(x, list(map(int, shape))))

    def contiguous(self, x):
        return self.p.contiguous(x)

    def clone(self, x):
        return self.p.clone(x)

    def cast(self, x):
        """It may make a count static."""
        return self.p.cast(x, [self.rng.choice([None, size, size]) for size in x.array.shape])

    def metadata(self, x):
        dims = [dim for dim, size in enumerate(x.array.shape) if size > 1]
        return self.p.stride_of(x, self.rng.choice(dims)) if dims and x.array.size else None

    # Upstream's ops.

    def add(self, x):
        if x.element not in INTEGERS:
            return None
        ops = [("arith.addi", np.add), ("arith.andi", np.bitwise_and), ("arith.muli", np.multiply)]
        return self.p.elementwise(*self.rng.choice(ops), x, self.peer(x))

    def arithmetic(self, x):
        if x.element not in FLOATS:
            return self.p.convert("arith.sitofp", x, "f32") if x.element in INTEGERS else None
        ops = [("arith.addf", np.add), ("arith.mulf", np.multiply), ("arith.divf", np.divide)]
        with np.errstate(all="ignore"):
            return self.p.elementwise(*self.rng.choice(ops), x, self.peer(x))

    def where(self, x):
        if x.element not in INTEGERS + FLOATS:
            return None
        other = self.peer(x)
        mask = self.p.less(x, other)
        return mask if self.rng.random() < 0.5 else self.p.where(mask, x, other)

    def convert(self, x):
        if x.element == "i1":
            return self.p.convert("arith.extui", x, self.rng.choice(INTEGERS))
        family = INTEGERS if x.element in INTEGERS else FLOATS
        if x.element not in family:
            return None
        element = self.rng.choice([other for other in family if other != x.element])
        names = ["trunci", "extsi"] if family is INTEGERS else ["truncf", "extf"]
        name = names[family.index(element) > family.index(x.element)]
        with np.errstate(all="ignore"):
            return self.p.convert(f"arith.{name}", x, element)

    def generic(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        dims = self.order(x.array.ndim)[self.rng.randrange(x.array.ndim + 1) :]
        other = self.p.random([x.array.shape[dim] for dim in dims], x.element)
        return self.p.add_broadcast(x, other, dims, self.rng.randrange(x.array.ndim))

    def constant(self, x):
        if x.element in ("i1", "index") or not 0 < x.array.size <= 600:
            return None
        return self.p.constant(np.array(x.array, order="C"), x.element)

    def roll(self, x):
        if x.array.ndim == 0:
            return None
        return self.p.roll(x, self.rng.choice([1, 3, 16]), self.rng.randrange(x.array.ndim))

    def concat(self, x):
        if x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        parts = [x, self.p.slice(x, dim, -1, -self.rng.choice([1, 5, 999]), -1), self.peer(x)]
        return self.p.concat(parts[self.rng.randrange(2) :], dim)

    def pad(self, x):
        if x.element not in INTEGERS + FLOATS or x.array.ndim == 0:
            return None
        low, high = (self.rng.choices([0, 0, 1, 4], k=x.array.ndim) for _ in range(2))
        return self.p.pad(x, low, high, 7 if x.element in INTEGERS else 7.0)

    def insert(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        part = self.p.slice(x, dim, 0, x.array.shape[dim], 2)
        offsets = [
            self.rng.randint(0, a - b) for a, b in zip(x.array.shape, part.array.shape, strict=True)
        ]
        return self.p.insert(part, x, [self.number(n) for n in offsets])

    def window(self, x):
        """Nothing is promised of the layout of upstream's slice, so its copy is taken."""
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        offsets = [self.rng.randrange(size) // 2 for size in x.array.shape]
        sizes = [self.rng.randint(1, n - a) for n, a in zip(x.array.shape, offsets, strict=True)]
        return self.p.clone(self.p.extract(x, offsets, sizes))

    def reduce(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        op = self.rng.choice([("arith.addi", np.add), ("arith.maxsi", np.maximum)])
        return self.p.reduce(*op, x, self.rng.randrange(x.array.ndim), 3)

    def center(self, x):
        """Reduces along a row, and uses the total at each of its points."""
        if x.element not in INTEGERS or x.array.ndim == 0:
            return self.convert(x)
        dim = self.rng.randrange(x.array.ndim)
        kept = [d for d in range(x.array.ndim) if d != dim]
        for _ in range(self.rng.choice([1, 1, 2])):
            op = self.rng.choice([("arith.addi", np.add), ("arith.maxsi", np.maximum)])
            totals = self.p.reduce(*op, x, dim, 3)
            x = self.p.add_broadcast(x, totals, kept, self.rng.randrange(x.array.ndim))
        return x

    # Masks and indices.

    def mask(self, shape):
        density = self.rng.choice([0.02, 0.5, 1.0, 1.2])
        element = self.rng.choice(["i1"] * 20 + list(NUMPY_TYPES))
        return self.p.random(shape, element, density)

    def nonzero(self, x):
        if self.rng.random() < 0.5:
            return self.p.nonzero(x)
        size, fill = self.number(self.rng.choice([0, 3, 500])), self.rng.choice([-1, 9])
        return self.rng.choice(self.p.nonzero_static(x, size, fill))

    def count(self, x):
        name = f"%v{len(self.p.lines)}"
        flags = Tensor(name, "i1", np.array(is_set(x), order="C"), x.sizes, name)
        self.p.lines.append(f"{name}_count, {name} = td.count {x.name} : {x.type} -> {flags.type}")
        return self.rng.choice([flags, self.p.select_rows(x, flags)])

    def select(self, x):
        if self.rng.random() < 0.4:
            mask = x if self.rng.random() < 0.5 else self.mask(self.broadcast(x.array.shape))
            return self.p.masked_select(x, mask)
        mask = self.mask(x.array.shape[: self.rng.randint(0, x.array.ndim)])
        if mask.array.ndim == 0 or x.array.size == 0 or self.rng.random() < 0.5:
            return self.p.select_rows(x, mask)
        columns = self.p.columns(self.p.nonzero(mask))[: self.rng.randint(1, mask.array.ndim)]
        # Too few columns take a whole slab for each element, which NumPy could not even allocate.
        if columns[0].array.size * math.prod(x.array.shape[len(columns) :]) > MAX_ELEMENTS:
            return None
        return self.p.gather(x, columns, list(range(len(columns))))

    def masked_scatter(self, x):
        source = x if self.rng.random() < 0.5 else self.p.random([x.array.size + 1], x.element)
        return self.p.masked_scatter(x, self.mask(self.broadcast(x.array.shape)), source)

    def indices(self, x, shape):
        dims = sorted(self.order(x.array.ndim)[: self.rng.choice([1, 1, 2, 3])])
        numbers = np.random.default_rng(self.rng.randrange(2**32))
        indices = []
        for size in (x.array.shape[dim] for dim in dims):
            element = self.rng.choice(["i64", "i64", "index", "i32"] + ["i8", "i16"] * (size < 128))
            values = numbers.integers(-size, size, shape(), NUMPY_TYPES[element])
            indices.append(self.p.argument(np.asarray(values), element))
        return indices, dims

    def gather(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        common = self.rng.choices([1, 3, 8, 33], [3, 3, 3, 1], k=self.rng.randrange(3))
        if x.array.size * math.prod(common) > 8 * MAX_ELEMENTS:
            return None
        return self.p.gather(x, *self.indices(x, lambda: self.broadcast(common)))

    def scatter(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        # Only a sum is the same whichever of two equal indices comes first.
        accumulate = x.element in INTEGERS and self.rng.random() < 0.8
        accumulate = accumulate and self.rng.choice([True, True, *COMBINERS])
        indices, dims = self.indices(x, lambda: [9 if accumulate else 1])
        shape = x.array[subscript(x, indices, dims)].shape
        values = self.p.random(self.broadcast(shape), x.element)
        return self.p.scatter(x, indices, dims, values, accumulate)

    def cumsum(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        if self.rng.random() < 0.2:
            return self.p.cumprod(x, dim)
        if x.element == "i8" and self.rng.random() < 0.6:
            # Sums of such floats are exact in any order.
            x = self.p.convert("arith.sitofp", x, self.rng.choice(FLOATS))
        with np.errstate(all="ignore"):
            return self.p.cumsum(x, dim)

    def sort(self, x):
        if x.element not in COMPARABLE or x.array.ndim == 0:
            return None
        rng, dim = self.rng, self.rng.randrange(x.array.ndim)
        length = x.array.shape[dim]
        skip = rng.choice([None, None, None, rng.randint(0, length)])
        rest = length - (skip or 0)
        take = rng.choice([None, None, min(rest, rng.choice([1, 5, 40])), rng.randint(0, rest)])
        values, order = self.p.sort(x, dim, rng.random() < 0.5, skip, take)
        use = rng.choice(["values", "order", "both", "gather", "ranks"])
        if use == "both":
            self.p.output(order)
        elif use == "gather" and x.array.ndim == 1 and x.array.size:
            return self.p.gather(rng.choice([x, self.p.random([length])]), [order], [0])
        elif use == "ranks":
            return self.p.sort(order, dim)[1]
        return order if use == "order" else values

    def search(self, x):
        if x.element not in COMPARABLE:
            return None
        leading = x.array.shape[:-1] if self.rng.random() < 0.4 else ()
        rows = self.p.random([*leading, self.rng.choice([0, 1, 2, 7, 8, 30])], x.element)
        if self.rng.random() < 0.7:
            rows = self.p.sort(rows, len(leading))[0]
        return self.p.searchsorted(rows, x, self.rng.random() < 0.5)

    def unique(self, x):
        if x.element not in COMPARABLE:
            return None
        first, second = self.rng.sample(self.p.unique(x, self.rng.random() < 0.3), 2)
        if self.rng.random() < 0.5:
            self.p.output(second)
        return first

    def numbers(self, count, most):
        """Many of them are 0."""
        rng = np.random.default_rng(self.rng.randrange(2**32))
        element = self.rng.choice(["i64", "i64", "i32"] + ["i8"] * (most < 128))
        values = rng.integers(most + 1, size=count) * (rng.random(count) < 0.7)
        return values.astype(NUMPY_TYPES[element]), element

    def bincount(self, x):
        most = self.rng.choice([3, 100, 6000])
        bins = self.p.argument(*self.numbers(x.array.size, most))
        if self.rng.random() < 0.3:
            self.p.output(self.p.sort(bins, 0)[1])
        return self.p.bincount(bins, most + 1)

    def suppress(self, x):
        if x.array.ndim == 0 or len(x.array) > MOST_BOXES:
            return None
        rng, count = self.rng, len(x.array)
        element = rng.choice(["f32", "f64"])
        boxes = self.p.argument(random_boxes(count, element, rng.randrange(2**32)), element)
        groups = self.p.argument(*self.numbers(count, rng.choice([0, 1, 9])))
        if rng.random() < 0.7:
            groups = self.p.sort(groups, 0)[0]
        return self.p.suppress(boxes, groups, rng.choice([-0.5, 0.0, 0.2, 0.5]))

    def repeat(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        dim, most = self.rng.randrange(x.array.ndim), self.rng.choice([2, 20, 1500])
        counts, element = self.numbers(x.array.shape[dim], most)
        if x.array.size * most > 2 * MAX_ELEMENTS or not counts.any():
            return None
        rows = self.p.repeat_interleave(self.p.argument(counts, element))
        return self.rng.choice([rows, *[self.p.gather(x, [rows], [dim])] * 2])

    def segments(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        offsets, element = self.numbers(self.rng.choice([1, 2, 9, 70]), len(x.array))
        offsets = self.p.argument(np.sort(offsets), element)
        return self.p.segment_reduce(x, offsets, self.rng.choice(list(COMBINERS)))


def generate(recipe):
    return Generator(recipe).p
