"""Random linalg.generic ops that read in every way, against the same reads in NumPy."""

import itertools
import os
import random

import numpy as np
import pytest
import tensor_dialect as td

SEEDS = range(*map(int, os.environ.get("TD_NEST_SEEDS", "0:120").split(":")))


def truncate(a, b):
    return np.sign(a) * (abs(a) // b)


OPERATIONS = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: -(-a // b),
    "divsi": truncate,
    "remsi": lambda a, b: a - b * truncate(a, b),
}
PREDICATES = {
    "slt": np.less,
    "sge": np.greater_equal,
    "sgt": np.greater,
    "sle": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "ult": lambda a, b: a.astype(np.uint64) < b.astype(np.uint64),
    "uge": lambda a, b: a.astype(np.uint64) >= b.astype(np.uint64),
}


class Nest:
    """A value is its name, and its number at each point."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        rank = self.random.randint(1, 4)
        self.extents = [self.random.choice([1, 2, 3, 4, 6, 8, 12]) for _ in range(rank)]
        self.points = np.indices(self.extents)
        self.is_dynamic = self.random.random() < 0.3
        self.names = (f"%v{number}" for number in itertools.count())
        self.arguments, self.inputs = [], []
        self.lines = [f"%d{loop} = linalg.index {loop} : index" for loop in range(rank)]

    def spell(self, shape, element="i64"):
        sizes = ["?" if self.is_dynamic and dim == 0 else size for dim, size in enumerate(shape)]
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"

    def emit(self, text, numbers):
        name = next(self.names)
        self.lines.append(f"{name} = {text}")
        return name, np.broadcast_to(numbers, self.extents)

    def constant(self, number):
        return self.emit(f"arith.constant {number} : index", np.int64(number))

    def apply(self, op, a, b):
        b = self.constant(b) if isinstance(b, int) else b
        return self.emit(f"arith.{op} {a[0]}, {b[0]} : index", OPERATIONS[op](a[1], b[1]))

    def compare(self, predicate, a, number):
        b = self.constant(number)
        text = f"arith.cmpi {predicate}, {a[0]}, {b[0]} : index"
        return self.emit(text, PREDICATES[predicate](a[1], b[1]))

    def select(self, condition, a, b):
        text = f"arith.select {condition[0]}, {a[0]}, {b[0]} : index"
        return self.emit(text, np.where(condition[1], a[1], b[1]))

    def condition(self):
        index = self.index(1)
        middle = int(self.random.choice(index[1].ravel()))
        first = self.compare(self.random.choice(list(PREDICATES)), index, middle)
        if self.random.random() < 0.7:
            return first
        second = self.condition()
        return self.emit(f"arith.andi {first[0]}, {second[0]} : i1", first[1] & second[1])

    def index(self, depth):
        pick = self.random.choice
        kind = pick(["loop", "shift", "scale", "divide", "clamp", "sum", "abs", "select", "data"])
        if depth == 0 or kind == "loop":
            loop = self.random.randrange(len(self.extents))
            return f"%d{loop}", self.points[loop]
        inner = self.index(depth - 1)
        if kind == "shift":
            return self.apply(pick(["addi", "subi"]), inner, pick([1, 2, 5]))
        if kind == "scale":
            return self.apply("muli", inner, pick([-2, -1, 2, 3]))
        if kind == "divide":
            op = pick(["floordivsi", "ceildivsi", "divsi", "remsi", "remsi"])
            return self.apply(op, inner, pick([1, 2, 3, 4, 6]))
        if kind == "clamp":
            return self.apply(pick(["minsi", "maxsi"]), inner, pick([0, 1, 3]))
        if kind == "sum":
            return self.apply("addi", self.apply("muli", inner, pick([1, 2, 4])), self.index(0))
        if kind == "abs":
            shifted = self.apply("subi", inner, 2)
            return self.emit(f"math.absi {shifted[0]} : index", abs(shifted[1]))
        if kind == "select":
            return self.select(self.condition(), inner, self.index(depth - 1))
        name, numbers = self.read([inner], bound=5)
        return self.emit(f"arith.index_cast {name} : i64 to index", numbers)

    def argument(self, shape, bound):
        values = self.numbers.integers(0, bound, shape)
        self.arguments.append(values)
        return f"%x{len(self.arguments) - 1}", values

    def read(self, indices, bound=1000):
        places, shape = [], []
        for index in indices:
            least, most = int(index[1].min()), int(index[1].max())
            if least < 0 and self.random.random() < 0.5:
                shape.append(max(most + 1, -least))
                wrapped = self.apply("addi", index, shape[-1])
                places.append(self.select(self.compare("slt", index, 0), wrapped, index))
                continue
            places.append(self.apply("subi", index, least) if least < 0 else index)
            shape.append(int(places[-1][1].max()) + self.random.choice([1, 1, 3]))
        name, values = self.argument(shape, bound)
        text = f"tensor.extract {name}[{', '.join(name for name, _ in places)}]"
        return self.emit(f"{text} : {self.spell(shape)}", values[tuple(at for _, at in places)])

    def mapped(self):
        """A read by an indexing map."""
        texts, places = [], []
        for _ in range(self.random.randint(0, 3)):
            a, b = (self.random.randrange(len(self.extents)) for _ in range(2))
            n, last = self.random.choice([2, 3, 4]), self.extents[a] - 1
            linear = [
                f"d{a}",
                f"d{a}",
                "0",
                f"{last} - d{a}",
                f"d{a} * {n} + d{b}",
                f"d{a} + d{b} * {n}",
            ]
            dividing = [f"d{a} floordiv {n}", f"d{a} mod {n}", f"(d{a} + 1) mod {last + 1}"]
            text = self.random.choice([*linear, *dividing, f"(d{a} floordiv {n}) mod 2 + d{b} * 2"])
            loops = {f"d{loop}": at for loop, at in enumerate(self.points)}
            texts.append(text)
            places.append(eval(text.replace("floordiv", "//").replace("mod", "%"), loops))
        shape = [int(np.max(at)) + 1 for at in places]
        name, values = self.argument(shape, 1000)
        self.inputs.append((name, self.spell(shape), ", ".join(texts), next(self.names)))
        return self.inputs[-1][-1], np.broadcast_to(values[tuple(places)], self.extents)

    def element(self, depth):
        kind = self.random.choice(["read", "read", "map", "map", "sum", "branch"][: 4 + 2 * depth])
        if kind == "read":
            return self.read([self.index(2) for _ in range(self.random.randint(1, 3))])
        if kind == "map":
            return self.mapped()
        if kind == "sum":
            a, b = self.element(depth - 1), self.element(depth - 1)
            return self.emit(f"arith.subi {a[0]}, {b[0]} : i64", a[1] - b[1])
        condition, outer = self.condition(), self.lines
        sides = []
        for _ in range(2):
            self.lines = []
            name, numbers = self.element(depth - 1)
            sides.append(("\n".join([*self.lines, f"scf.yield {name} : i64"]), numbers))
        self.lines = outer
        text = f"scf.if {condition[0]} -> i64 {{\n{sides[0][0]}\n}} else {{\n{sides[1][0]}\n}}"
        return self.emit(text, np.where(condition[1], sides[0][1], sides[1][1]))

    def finish(self):
        """The module's text, and its result."""
        name, numbers = self.element(2)
        loops = range(len(self.extents))
        kept = self.random.sample(loops, len(loops))
        if self.random.random() < 0.3:
            kept = kept[: self.random.randrange(len(kept))]
        reduced = [loop for loop in loops if loop not in kept]
        expected = numbers.transpose(kept + reduced).sum(tuple(range(len(kept), len(loops))))
        indices = [f"d{loop}" for loop in kept]
        if reduced and self.random.random() < 0.5:
            expected, indices = np.expand_dims(expected, -1), [*indices, "0"]
        init, start = self.argument(expected.shape, 1000)
        if reduced or self.random.random() < 0.2:
            name, _ = self.emit(f"arith.addi {name}, %total : i64", 0)
            expected = expected + start
        # This one tells the extents.
        dims = ", ".join(f"d{loop}" for loop in loops)
        self.inputs.append(
            (self.argument(self.extents, 9)[0], self.spell(self.extents), dims, "%_")
        )
        names, types, maps, elements = zip(*self.inputs, strict=True)
        result = self.spell(expected.shape)
        listed = [f"%x{n}: {self.spell(x.shape)}" for n, x in enumerate(self.arguments)]
        maps = [f"affine_map<({dims}) -> ({map})>" for map in [*maps, ", ".join(indices)]]
        kinds = ['"reduction"' if loop in reduced else '"parallel"' for loop in loops]
        body = "\n".join(self.lines)
        text = f"""func.func @main({", ".join(listed)}) -> {result} {{
            %r = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                                  iterator_types = [{", ".join(kinds)}]}}
                ins({", ".join(names)} : {", ".join(types)}) outs({init} : {result}) {{
            ^bb0({"".join(f"{element}: i64, " for element in elements)}%total: i64):
              {body}
              linalg.yield {name} : i64
            }} -> {result}
            return %r : {result}
        }}"""
        return text, expected


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nest(seed, target):
    nest = Nest(seed)
    text, expected = nest.finish()
    result = np.asarray(td.compile(text, target, cache=False)(*nest.arguments))
    np.testing.assert_array_equal(result, expected, text, strict=True)
    assert not any(np.shares_memory(result, argument) for argument in nest.arguments)
