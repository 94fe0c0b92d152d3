"""What a random program is made from. Any part of a recipe can be dropped or made smaller."""

import math
import random
from dataclasses import dataclass, replace

from program import NUMPY_TYPES

INTEGERS = ["i8", "i16", "i32", "i64"]
FLOATS = ["f16", "f32", "f64"]
SMALL = [1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 24, 48, 100]
# Vectors, warps, tiles, blocks, and the shares of blocks and threads are powers of two.
BOUNDARIES = [2**power for power in [4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, *range(9, 18)]]
MOVES = ["permute", "slice", "reshape", "contiguous"] * 3 + ["regroup", "tile", "clone"] * 2
MOVES += ["expand", "unfold", "nonzero", "add", "metadata", "cast"]
COMPUTATIONS = ["add", "convert"] * 3 + ["roll", "concat", "pad", "insert", "reduce"] * 2
COMPUTATIONS += ["arithmetic", "where", "generic"] * 2 + ["constant", "window"] + ["center"] * 4
SELECTIONS = ["select"] * 5 + ["gather", "cumsum"] * 3 + ["masked_scatter", "scatter"] * 2
SELECTIONS += ["count"]
ROUTES = ["sort"] * 6 + ["search", "unique", "repeat", "segments"] * 2 + ["bincount", "suppress"]


@dataclass(frozen=True)
class Argument:
    shape: tuple
    element: str
    # One of "row-major", "order", "strides" and "unknown strides".
    layout: str
    seed: int


@dataclass(frozen=True)
class Step:
    # A method of `Generator`. One that does not suit its source stands for that source.
    name: str
    # Among the arguments and then the steps.
    source: int
    seed: int


@dataclass(frozen=True)
class Recipe:
    # The share of the sizes in types that are `?`.
    dynamic: float
    arguments: tuple
    steps: tuple
    # Each a value, and the seed of its layout or None.
    outputs: tuple


def draw_size(rng):
    chance = rng.random()
    if chance < 0.02:
        return 0
    return (
        rng.choice(BOUNDARIES) + rng.choice([-1, 0, 0, 1]) if chance < 0.35 else rng.choice(SMALL)
    )


def draw_argument(rng):
    shape = [draw_size(rng) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5]))]
    most = rng.choice([20_000] * 7 + [300_000])
    while math.prod(max(size, 1) for size in shape) > most:
        shape.pop(rng.randrange(len(shape)))
    return Argument(
        tuple(shape),
        rng.choice([*NUMPY_TYPES, *INTEGERS * 3, *FLOATS]),
        rng.choice(["row-major"] * 5 + ["order"] * 2 + ["strides", "unknown strides"]),
        rng.randrange(2**30),
    )


def draw(seed):
    rng = random.Random(seed)
    arguments = [draw_argument(rng) for _ in range(rng.choice([1, 1, 2]))]
    names = MOVES + COMPUTATIONS * (rng.random() < 0.6) + SELECTIONS * (rng.random() < 0.6)
    names += ROUTES * (seed % 4 == 3)
    steps = []
    for _ in range(rng.randrange(2, 12)):
        known = len(arguments) + len(steps)
        source = known - 1 if rng.random() < 0.75 else rng.randrange(known)
        steps.append(Step(rng.choice(names), source, rng.randrange(2**30)))
    last = len(arguments) + len(steps) - 1
    values = [last] + [rng.randint(0, last) for _ in range(rng.choice([0, 0, 1, 2]))]
    outputs = [(value, rng.randrange(2**30) if rng.random() < 0.1 else None) for value in values]
    return Recipe(rng.choice([0, 0, 1, 1, 0.5]), tuple(arguments), tuple(steps), tuple(outputs))


def with_item(items, place, *new):
    return (*items[:place], *new, *items[place + 1 :])


def simpler_arguments(argument):
    for dim, size in enumerate(argument.shape):
        yield replace(argument, shape=with_item(argument.shape, dim))
        for smaller in sorted({2, size // 2, size - 1}):
            if 2 <= smaller < size:
                yield replace(argument, shape=with_item(argument.shape, dim, smaller))
    if argument.layout != "row-major":
        yield replace(argument, layout="row-major")
    if argument.element != "i32":
        yield replace(argument, element="i32")


def simpler(recipe):
    """The recipes that are one change simpler, the largest changes first."""
    for place, (value, layout) in enumerate(recipe.outputs):
        if len(recipe.outputs) > 1:
            yield replace(recipe, outputs=with_item(recipe.outputs, place))
        if layout is not None:
            yield replace(recipe, outputs=with_item(recipe.outputs, place, (value, None)))
    for place, step in reversed(list(enumerate(recipe.steps))):
        if step.name != "skip":
            yield replace(recipe, steps=with_item(recipe.steps, place, replace(step, name="skip")))
    if recipe.dynamic:
        yield replace(recipe, dynamic=0)
    for place, argument in enumerate(recipe.arguments):
        for other in simpler_arguments(argument):
            yield replace(recipe, arguments=with_item(recipe.arguments, place, other))


def shrink(case, simpler, fails):
    """A case that still fails, and none of whose simpler ones does."""
    while found := next(filter(fails, simpler(case)), None):
        case = found
    return case
