"""Slices, expands and windows, and what removing a copy must not change."""

import itertools

import numpy as np
import pytest
from program import Program, random_array

HUGE = 2**63 - 1


@pytest.mark.parametrize("at_run_time", [False, True])
def test_slices_follow_python(p, check, at_run_time):
    x = p.random([5, 2])
    bounds = [-HUGE - 1, -9, -2, 0, 3, 5, HUGE]
    for slicing in list(itertools.product(bounds, bounds, [1, 2, -1, -3, HUGE, -HUGE - 1]))[::5]:
        p.output(p.slice(x, 0, *(map(p.index, slicing) if at_run_time else slicing)))
    check(p)


@pytest.mark.parametrize("at_run_time", [False, True])
def test_windows_are_views(p, check, at_run_time):
    x = p.random([7, 3])
    for window in [(0, 1), (1, 1), (3, 1), (3, 2), (2, 3), (7, 1), (2, 99)]:
        p.output(p.unfold(x, 0, *(map(p.index, window) if at_run_time else window)))
    check(p)


def test_patches_of_an_image(p, check):
    padded = p.tile(p.random([3, 9, 10]), [1, 2, 2])
    patches = p.unfold(p.unfold(padded, 1, 3, 2), 2, 4, 1)
    p.output(p.reshape(p.permute(patches, [1, 2, 0, 3, 4]), [-1, 36]))
    check(p)


def test_reversed_slice_of_nothing(p, check):
    empty = p.slice(p.random([4, 3]), 1, 0, 0, 1)
    p.output(p.slice(empty, 1, HUGE, p.index(0), -1))
    check(p)


def test_slices_of_slices(p, check):
    x = p.random([11])
    slicings = [(1, 9, 2), (-1, -99, -1), (7, 2, -2), (2, HUGE, 1), (-4, 99, 1), (6, 3, 1)]
    for inner, outer in itertools.product(slicings, slicings):
        p.output(p.slice(p.slice(x, 0, *inner), 0, *outer))
    check(p)


@pytest.mark.parametrize("length", [1, 3])
def test_expand_of_a_size_that_may_be_one(check, length):
    p = Program(dynamic=True)
    expanded = p.expand(p.random([length]), [3])
    p.output(expanded, p.clone(expanded), p.expand(expanded, [p.index(2), p.index(-1)]))
    check(p)


def test_copies_that_a_caller_can_see(p, check):
    x = p.random([6])
    tail = p.slice(x, 0, 3, 6, 1)
    p.output(p.reshape(p.clone(x), [2, 3]), p.clone(tail), p.contiguous(tail), p.tile(x, [1]))
    fresh = p.tile(x, [2])
    p.output(fresh, p.clone(fresh), p.contiguous(fresh))
    private = p.tile(x, [3])
    p.output(p.clone(private), p.clone(private))
    p.output(p.contiguous(p.permute(p.random([1, 5, 1]), [2, 0, 1])))
    check(p)


def test_upstream_folds_keep_results_fresh(check):
    p = Program()
    transposed = p.permute(p.random([3, 4], "i32"), [1, 0])
    same = p.elementwise(
        "arith.addi", np.add, transposed, p.constant(np.zeros((4, 3), "i4"), "i32")
    )
    p.output(same, p.reshape(same, [12], "view"))
    check(p)


def test_reshape_of_a_size_that_only_the_count_shows_to_be_one(p, check):
    rows = p.expand(p.random([32, 4]), [32, -1])
    column = p.slice(rows, 1, 3, p.index(2), -1)
    p.output(*(p.reshape(column, shape, "view") for shape in ([32], [8, 4], [32, 1])))
    check(p)


def test_readers_of_a_part_of_what_is_never_stored(p, check):
    """The `contiguous` would be a view with an offset, and fusion makes it a copy."""
    x = p.random([6, 1])
    part = p.contiguous(p.slice(p.tile(x, [2, 1]), 0, p.index(9), p.index(8), -1))
    p.output(part, p.nonzero(part), p.tile(part, [3, 2]))
    check(p)


def test_copy_chains(p, check):
    """Each kind of consumer that a copy of a transposition can have."""

    def copy(x):
        return p.contiguous(p.permute(x, [1, 0]))

    def negate(x):
        return p.elementwise("arith.negf", np.negative, x)

    x = p.argument(np.arange(24, dtype=np.float32).reshape(4, 6))
    p.output(copy(x), p.reshape(negate(copy(x)), [24], "view"))
    p.output(negate(p.contiguous(p.expand(x, [2, 4, 6]))))
    for dim in (0, 1):
        shared = copy(x)
        p.output(*(p.contiguous(p.slice(shared, dim, at, at + 2, 1)) for at in (0, 2)))
    p.output(copy(copy(x)), p.nonzero(p.reshape(copy(x), [2, 3, 4], "view")))
    square = copy(p.slice(x, 1, 0, 4, 1))
    product = p.emit(
        f"linalg.matmul ins({square.name}, {x.name} : {square.type}, {x.type})"
        f" outs({x.name} : {x.type}) -> {{type}}",
        square.array @ x.array + x.array,
        "f32",
    )
    p.output(product, x)
    check(p)


@pytest.mark.parametrize("element", ["i8", "f8E5M2", "bf16", "f32", "complex<f64>"])
def test_constants(check, element):
    p = Program()
    c = p.constant(random_array([3, 4], element, density=0.6), element)
    p.output(p.tile(c, [2, 2]), p.contiguous(p.permute(c, [1, 0])), p.permute(c, [1, 0]))
    p.output(p.nonzero(p.slice(c, 1, -1, -9, -2)), *p.nonzero_static(c, 9), p.reshape(c, [2, 6]))
    p.output(p.tile(c, [100, 100]), p.tile(c, [p.index(2)]))
    check(p)
