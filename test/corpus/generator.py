"""Random programs: graphs of all the ops, with shared values and several results."""

import random

import numpy as np
from indexing import subscript
from program import NUMPY_TYPES, Program

MAX_ELEMENTS = 60_000
INTEGERS = ["i8", "i16", "i32", "i64"]
SIZES = [1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 8, 12, 16, 17, 32, 33, 48, 64, 100]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.p = Program(dynamic=self.rng.random() < 0.5)

    def number(self, value):
        return self.p.index(value) if self.rng.random() < 0.2 else value

    def order(self, rank):
        return self.rng.sample(range(rank), rank)

    def argument(self):
        rng = self.rng
        shape = [0 if rng.random() < 0.02 else rng.choice(SIZES) for _ in range(rng.randrange(5))]
        while np.prod(shape) > MAX_ELEMENTS // 4:
            shape.pop()
        layout = {}
        if rng.random() < 0.25:
            layout = {"order": self.order(len(shape))}
        elif rng.random() < 0.25:
            strides, step = [0] * len(shape), rng.choice([1, 1, 2])
            for dim in self.order(len(shape)):
                strides[dim] = step * rng.choice([1, 1, 1, 1, -1, 0])
                step = step * max(shape[dim], 1) + rng.choice([0, 0, 0, 1, 4])
            layout = {"strides": strides}
        element = rng.choice([*NUMPY_TYPES, *INTEGERS * 4])
        return self.p.random(shape, element, rng.choice([0.05, 0.5, 1.0]), **layout)

    def permute(self, x):
        return self.p.permute(x, self.order(x.array.ndim))

    def slice(self, x):
        if x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        size, step = x.array.shape[dim], self.rng.choice([1, 1, 1, 2, 3, -1, -1, -2])
        bounds = [
            self.rng.choice([0, 0, 1, -size - 3, size // 4, -size // 2]),
            self.rng.choice([size, size, -1, 2**63 - 1, size // 2 + 1]),
        ]
        return self.p.slice(x, dim, *map(self.number, [*bounds[:: 1 if step > 0 else -1], step]))

    def expand(self, x):
        added = [self.rng.choice([1, 2, 5]) for _ in range(self.rng.randrange(2))]
        kept = [self.rng.choice([n, -1] + [3, 16] * (n == 1)) for n in x.array.shape]
        return self.p.expand(x, [self.number(n) for n in added + kept])

    def tile(self, x):
        count = self.rng.randrange(x.array.ndim + 2)
        repeats = self.rng.choices([0, 1, 2, 3, 4], [1, 30, 12, 4, 2], k=count)
        return self.p.tile(x, [self.number(n) for n in repeats])

    def reshape(self, x):
        if x.array.size == 0:
            return self.p.reshape(x, [3, 0, 2])
        # Split the sizes into factors, and then merge neighbours.
        shape = [1]
        for size in x.array.shape:
            factor = self.rng.choice([f for f in (1, 1, 2, 3, 4) if size % f == 0])
            for part in (size // factor, factor):
                if self.rng.random() < 0.5:
                    shape[-1] *= part
                else:
                    shape.append(part)
        if self.rng.random() < 0.5:
            shape[self.rng.randrange(len(shape))] = -1
        can_view = np.may_share_memory(x.array.reshape(shape), x.array)
        aliasing = self.rng.choice(["auto", "auto", "copy"] + ["view"] * can_view)
        return self.p.reshape(x, [self.number(n) for n in shape], aliasing)

    def contiguous(self, x):
        return self.p.contiguous(x)

    def clone(self, x):
        return self.p.clone(x)

    def nonzero(self, x):
        if self.rng.random() < 0.5:
            return self.p.nonzero(x)
        return self.rng.choice(self.p.nonzero_static(x, self.number(self.rng.choice([0, 3, 500]))))

    def add(self, x):
        if x.element not in INTEGERS:
            return None
        other = self.rng.choice(
            [y for y in self.values if (y.type, y.array.shape) == (x.type, x.array.shape)]
        )
        op = self.rng.choice([("arith.addi", np.add), ("arith.andi", np.bitwise_and)])
        return self.p.elementwise(*op, x, other)

    def roll(self, x):
        if x.array.ndim == 0:
            return None
        return self.p.roll(x, self.rng.choice([1, 3, 16]), self.rng.randrange(x.array.ndim))

    def concat(self, x):
        if x.array.ndim == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        parts = [x, self.p.slice(x, dim, -1, -self.rng.choice([1, 5, 999]), -1), x]
        return self.p.concat(parts[self.rng.randrange(2) :], dim)

    def pad(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        low, high = (self.rng.choices([0, 0, 1, 4], k=x.array.ndim) for _ in range(2))
        return self.p.pad(x, low, high, 7)

    def insert(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        dim = self.rng.randrange(x.array.ndim)
        part = self.p.slice(x, dim, 0, x.array.shape[dim], 2)
        offsets = [
            self.rng.randint(0, a - b) for a, b in zip(x.array.shape, part.array.shape, strict=True)
        ]
        return self.p.insert(part, x, [self.number(n) for n in offsets])

    def reduce(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        op = self.rng.choice([("arith.addi", np.add), ("arith.maxsi", np.maximum)])
        return self.p.reduce(*op, x, self.rng.randrange(x.array.ndim), 3)

    def convert(self, x):
        if x.element not in INTEGERS:
            return None
        element = self.rng.choice([other for other in INTEGERS if other != x.element])
        widens = INTEGERS.index(element) > INTEGERS.index(x.element)
        return self.p.convert("arith.extsi" if widens else "arith.trunci", x, element)

    def mask(self, shape):
        density = self.rng.choice([0.02, 0.5, 1.0])
        return self.p.random(shape, self.rng.choice(["i1", "i1", "i32"]), density)

    def broadcast(self, shape):
        """A shape that can be broadcast to `shape`."""
        return [self.rng.choice([n, n, 1]) for n in shape][self.rng.choice([0, 0, 1]) :]

    def select(self, x):
        if self.rng.random() < 0.4:
            return self.p.masked_select(
                x, self.rng.choice([x, self.mask(self.broadcast(x.array.shape))])
            )
        mask = self.mask(x.array.shape[: self.rng.randint(0, x.array.ndim)])
        if mask.array.ndim == 0 or x.array.size == 0 or self.rng.random() < 0.5:
            return self.p.select_rows(x, mask)
        columns = self.p.columns(self.p.nonzero(mask))[: self.rng.randint(1, mask.array.ndim)]
        self.values.append(columns[-1])
        return self.p.gather(x, columns, list(range(len(columns))))

    def masked_scatter(self, x):
        source = self.rng.choice([x, self.p.random([x.array.size + 1], x.element)])
        return self.p.masked_scatter(x, self.mask(self.broadcast(x.array.shape)), source)

    def indices(self, x, shape):
        dims = sorted(
            self.rng.sample(range(x.array.ndim), min(self.rng.choice([1, 1, 2]), x.array.ndim))
        )
        numbers = np.random.default_rng(self.rng.randrange(2**32))
        sizes = [x.array.shape[d] for d in dims]
        return [self.p.argument(numbers.integers(-n, n, shape())) for n in sizes], dims

    def gather(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        common = self.rng.choices([1, 3, 8], k=self.rng.randrange(3))
        return self.p.gather(x, *self.indices(x, lambda: self.broadcast(common)))

    def scatter(self, x):
        if x.array.ndim == 0 or x.array.size == 0:
            return None
        # Only a sum is the same whichever of two equal indices comes first.
        accumulate = x.element in INTEGERS
        indices, dims = self.indices(x, lambda: [9 if accumulate else 1])
        shape = x.array[subscript(x, indices, dims)].shape
        values = self.p.random(self.broadcast(shape), x.element)
        return self.p.scatter(x, indices, dims, values, accumulate)

    def cumsum(self, x):
        if x.element not in INTEGERS or x.array.ndim == 0:
            return None
        return self.p.cumsum(x, self.rng.randrange(x.array.ndim))

    def generate(self):
        rng = self.rng
        self.values = [self.argument() for _ in range(rng.choice([1, 1, 2]))]
        steps = [self.permute, self.slice, self.reshape, self.contiguous] * 3
        steps += [self.expand, self.tile, self.tile, self.clone, self.clone, self.nonzero, self.add]
        if rng.random() < 0.7:
            steps += [self.add, self.convert] * 3
            steps += [self.roll, self.concat, self.pad, self.insert, self.reduce] * 2
        if rng.random() < 0.6:
            steps += [self.select] * 5 + [self.gather, self.cumsum] * 3
            steps += [self.masked_scatter, self.scatter] * 2
        for _ in range(rng.randrange(2, 12)):
            source = rng.choice(self.values[-1:] * 3 * len(self.values) + self.values)
            value = rng.choice(steps)(source)
            if value and value.array.size <= MAX_ELEMENTS and value.array.ndim <= 6:
                self.values.append(value)
        for value in self.values[-1:] + rng.choices(self.values, k=rng.choice([0, 0, 1, 2])):
            if rng.random() < 0.1:
                self.p.output_in_order(value, self.order(value.array.ndim))
            else:
                self.p.output(value)
        return self.p
