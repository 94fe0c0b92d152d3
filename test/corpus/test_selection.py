"""masked_select and masked_scatter, and what can follow a selection."""

import harness
import numpy as np
import pytest
from program import ONE_OF_EACH_WIDTH, Program

both_ways = pytest.mark.parametrize("dynamic", [False, True])


@both_ways
@pytest.mark.parametrize("length", [0, 16_384, 16_385, 70_001])
@pytest.mark.sweep
def test_around_the_single_kernel(check, dynamic, length):
    p = Program(dynamic)
    mask = p.random([length], "i1", density=0.4)
    p.output(p.masked_select(p.random([length]), mask))
    p.output(p.select_rows(p.random([length, 3], "i16"), mask), p.nonzero(mask))
    check(p)


@both_ways
def test_rows_of_each_width(check, dynamic):
    p = Program(dynamic)
    mask = p.random([9, 31], "i32", density=0.3, order=[1, 0])
    for element, width in zip(ONE_OF_EACH_WIDTH, [512, 33, 16, 2, 5], strict=True):
        p.output(p.select_rows(p.random([9, 31, width], element), mask))
    check(p)


@both_ways
@pytest.mark.parametrize(
    ("shape", "mask"), [([6, 5], [5]), ([6, 40], [6, 1]), ([6, 1], [7]), ([4], []), ([], [])]
)
@pytest.mark.sweep
def test_broadcast_mask(check, dynamic, shape, mask):
    p = Program(dynamic)
    p.output(p.masked_select(p.random(shape), p.random(mask, "i1", density=0.8)))
    check(p)


@both_ways
@pytest.mark.parametrize(
    ("shape", "mask", "source"),
    [
        ([50_000], [50_000], [30_000]),
        ([7, 9, 64], [7, 9, 1], [40, 64]),
        ([7, 9, 5], [9, 1], [3, 100]),
        ([30, 20], [20], [20, 30]),
        ([4, 0], [4, 1], [0]),
    ],
)
@pytest.mark.sweep
def test_masked_scatter(check, dynamic, shape, mask, source):
    p = Program(dynamic)
    x, flags = p.random(shape, "f16"), p.random(mask, "i1", density=0.5)
    values = p.random(source, "f16")
    p.output(p.masked_scatter(x, flags, values))
    p.output(p.masked_scatter(x, flags, p.slice(values, 0, -1, -(2**40), -1)))
    check(p)


@pytest.mark.parametrize("count", [0, 1, 700])
@pytest.mark.sweep
def test_any_op_follows_a_selection(tmp_path, count):
    p = Program(dynamic=True)
    flags = np.zeros(2000, bool)
    flags[np.random.default_rng(count).permutation(2000)[:count]] = True
    x = p.select_rows(p.random([2000, 6], "i32"), p.argument(flags))
    turned = p.permute(x, [1, 0])
    p.output(p.tile(x, [2, 3]), p.reshape(turned, [-1]), p.reshape(x, [p.size_of(x, 0), 2, 3]))
    p.output(p.slice(x, 0, -1, -(2**40), -2), p.concat([turned, turned], 1), p.cumsum(x, 0))
    p.output(p.reduce("arith.addi", np.add, x, 0, 0), p.pad(x, [1, 0], [2, 1], 7))
    p.output(p.masked_select(x, p.slice(x, 1, 0, 1, 1)), p.nonzero(turned))
    # The kernels are the same for each count.
    harness.check(p, tmp_path, assemble=count == 700)


def test_a_sum_stops_at_the_true_count(check):
    p = Program()
    x = p.argument(np.array([10, 20, 30, 40]))
    (found,) = p.columns(p.nonzero(p.argument(np.array([False, False, True, False]))))
    total = p.reduce("arith.addi", np.add, p.gather(x, [found], [0]), 0, 0)
    assert total.array == 30
    p.output(total)
    check(p)
