"""gather, scatter and cumsum."""

import numpy as np
import pytest
from program import NUMPY_TYPES, ONE_OF_EACH_WIDTH, Program

RNG = np.random.default_rng(1)
both_ways = pytest.mark.parametrize("dynamic", [False, True])


def indices(p, size, *shape, element="i64"):
    return p.argument(RNG.integers(-size, size, shape).astype(NUMPY_TYPES[element]), element)


def small_numbers(p, shape, element, **layout):
    """Whole numbers, whose sums are exact in any order."""
    return p.argument(RNG.integers(-3, 4, shape).astype(NUMPY_TYPES[element]), element, **layout)


@both_ways
def test_rows_of_each_width(check, dynamic):
    p = Program(dynamic)
    rows = indices(p, 37, 50)
    for element, width in zip(ONE_OF_EACH_WIDTH, [256, 33, 4, 1, 3], strict=True):
        p.output(p.gather(p.random([37, width], element), [rows], [0]))
    check(p)


@both_ways
def test_advanced_indexing(check, dynamic):
    p = Program(dynamic)
    x = p.random([3, 5, 4, 6], "i16", order=[2, 0, 3, 1])
    i, j = indices(p, 4, 7, 1, element="i32"), indices(p, 4, 2, element="i8")
    one = indices(p, 3, element="index")
    p.output(p.gather(x, [i, j], [1, 2]), p.gather(x, [i, j], [1, 3]), p.gather(x, [i], [3]))
    p.output(p.gather(x, [one, j], [0, 2]), p.gather(x, [indices(p, 5, 0)], [1]))
    check(p)


@both_ways
def test_overwriting(check, dynamic):
    p = Program(dynamic)
    distinct = p.argument(RNG.permutation(40)[:25] - 20)
    for element, width in zip(ONE_OF_EACH_WIDTH, [3000, 33, 4, 1, 3], strict=True):
        x, values = p.random([40, width], element), p.random([25, width], element)
        p.output(p.scatter(x, [distinct], [0], values))
    x = p.random([3, 40], "i1", order=[1, 0])
    p.output(p.scatter(x, [distinct], [1], p.random([3, 1], "i1")))
    check(p)


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64", "f16", "f32", "f64"])
def test_accumulating(check, element):
    p = Program("batch")
    x = small_numbers(p, [5, 67], element)
    i, j = indices(p, 5, 90), indices(p, 67, 90)
    p.output(p.scatter(x, [i], [0], small_numbers(p, [90, 67], element), accumulate=True))
    p.output(p.scatter(x, [i, j], [0, 1], small_numbers(p, [], element), accumulate=True))
    p.output(p.scatter(x, [j], [1], small_numbers(p, [90], element), accumulate=True))
    check(p)


@both_ways
@pytest.mark.parametrize(
    ("shape", "dim", "element"),
    [
        ([200_003], 0, "i32"),
        ([3, 20_000], 1, "f32"),
        ([500, 7], 1, "i64"),
        ([70, 9000], 0, "i8"),
        ([2, 300, 5], 1, "f16"),
        ([4, 1], 1, "f64"),
        ([0, 3], 0, "i16"),
    ],
)
def test_cumsum(check, dynamic, shape, dim, element):
    p = Program(dynamic)
    p.output(p.cumsum(small_numbers(p, shape, element), dim))
    check(p)


def test_cumsum_keeps_what_follows_an_infinity(check):
    p = Program()
    values = np.ones(3000, np.float32)
    values[1500] = np.inf
    p.output(p.cumsum(p.argument(values), 0))
    check(p)


@both_ways
@pytest.mark.parametrize(
    ("shape", "dim", "op", "function", "element"),
    [
        ([300_001], 0, "arith.addi", np.add, "i32"),
        ([5, 40_000], 1, "arith.addf", np.add, "f32"),
        ([700, 33], 1, "arith.minsi", np.minimum, "i8"),
        ([9000, 40], 0, "arith.addf", np.add, "f64"),
        ([3, 50, 1100], 1, "arith.maximumf", np.maximum, "f16"),
        ([6, 0], 1, "arith.addi", np.add, "i64"),
    ],
)
def test_long_reductions(check, dynamic, shape, dim, op, function, element):
    p = Program(dynamic)
    start = 2.0 if element.startswith("f") else 2
    p.output(p.reduce(op, function, small_numbers(p, shape, element), dim, start))
    check(p)


@pytest.mark.parametrize("step", [1, -1, 3, 9])
@pytest.mark.parametrize("dim", [0, 1])
def test_sums_in_wide_vectors_then_narrow_ones_then_scalars(check, dim, step):
    p = Program()
    x = p.slice(
        small_numbers(p, [43, 75 * abs(step)], "i32"), 1, *[0, 999][:: step // abs(step)], step
    )
    p.output(p.reduce("arith.addi", np.add, x, dim, 2), p.cumsum(x, dim))
    check(p)


def test_any_and_all(check):
    p = Program("batch")
    flags = np.zeros((4, 50_000), bool)
    flags[1, -1] = flags[2] = flags[3, 1:] = True
    x = p.argument(flags)
    p.output(p.reduce("arith.ori", np.logical_or, x, 1, 0))
    p.output(p.reduce("arith.andi", np.logical_and, x, 1, 1))
    check(p)
