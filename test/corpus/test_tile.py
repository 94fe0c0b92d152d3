"""Tiles, and the variants of the stream schedule."""

import numpy as np
import pytest
from program import NUMPY_TYPES, ONE_OF_EACH_WIDTH, Program

SHAPES = [
    ([2], [0, 2], (0, 4)),
    ([3, 1], [2], (3, 2)),
    ([2, 3], [1, 0], (2, 0)),
    ([2, 3], [4, 2, 3], (4, 4, 9)),
    ([], [3], (3,)),
    ([2, 3], [], (2, 3)),
    ([0], [-1], (0,)),
    ([2, 3], [1, 1], (2, 3)),
    ([2, 3], [4, 1, 2], (4, 2, 6)),
]


@pytest.mark.parametrize("at_run_time", [False, True])
def test_shapes(p, check, at_run_time):
    for shape, repeats, expected in SHAPES:
        # A constant negative repeat needs a type that is known to be empty.
        if at_run_time or (p.dynamic and -1 in repeats):
            repeats = [p.index(n) for n in repeats]
        p.output(p.tile(p.random(shape), repeats))
        assert p.results[-1].array.shape == expected
    check(p)


def test_every_element_type(p, check):
    for element in NUMPY_TYPES:
        p.output(p.tile(p.random([3, 48], element), [2, 3]))
    check(p)


def test_repeat_from_another_size(p, check):
    result = p.tile(p.argument(np.array([[4, 5]])), [p.size_of(p.random([3, 7]), 0), 1])
    assert result.array.tolist() == [[4, 5]] * 3
    p.output(result)
    check(p)


@pytest.mark.parametrize("element", ONE_OF_EACH_WIDTH)
@pytest.mark.sweep
def test_rows_of_every_kind(p, check, element):
    x = p.random([37, 160], element)
    p.output(p.tile(x, [2, 2]))
    p.output(p.tile(p.random([300, 3], element), [1, 11]))
    p.output(p.tile(p.slice(x, 1, 1, 129, 1), [2, 1]))  # not aligned
    p.output(p.tile(p.slice(x, 1, -1, -200, -1), [1, 2]))
    p.output(p.tile(p.slice(x, 1, 0, 160, 2), [1, 2]))
    p.output(p.tile(p.random([70, 1], element), [1, 64]))
    check(p)


@pytest.mark.parametrize("count", [1, 15, 16, 17, 4095, 4096, 4097, 70_001])
@pytest.mark.sweep
def test_copy_ends_in_a_partial_vector(p, check, count):
    for element in ["i8", "f32"]:
        x = p.random([count], element)
        p.output(p.clone(x), p.clone(p.slice(x, 0, 1, count, 1)))
    check(p)


def test_large_enough_to_read_once_and_to_bypass_caches(p, check):
    p.output(p.tile(p.random([515, 516]), [4, 4]))
    check(p)


def test_large_with_rows_that_straddle_cache_lines(p, check):
    p.output(p.tile(p.random([350, 1031], "i64"), [2, 3]))
    check(p)


def test_transposed_source(p, check):
    p.output(p.tile(p.random([72, 40], order=[1, 0]), [2, 3]))
    check(p)


def test_chain_of_tiles(p, check):
    x = p.random([2, 3])
    p.output(p.tile(p.tile(x, [2]), [3, 1, 2]))
    p.output(p.tile(p.tile(x, [p.index(2), 3]), [2, p.index(4)]))
    p.output(p.tile(p.tile(x, [p.index(0), 1]), [p.index(-1), 1]))
    check(p)


def test_a_folded_tile_is_still_shared(check):
    p = Program(dynamic=True)
    tiled = p.tile(p.constant(np.array(7, np.int32), "i32"), [2])
    p.output(p.contiguous(tiled), tiled)
    check(p)


@pytest.mark.parametrize(("pitch", "length"), [(65, 64), (68, 66)])
def test_rows_that_start_or_end_within_a_vector(p, check, pitch, length):
    x = p.random([9, length], "f32", strides=[pitch, 1])
    p.output(
        p.clone(x),
        p.reduce("arith.addi", np.add, p.random([9, length], "i32", strides=[pitch, 1]), 1, 0),
    )
    # Its first part has aligned rows of any length.
    p.output(p.concat([x, p.random([9, 68 - length], "f32")], 1))
    check(p)
