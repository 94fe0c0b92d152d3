"""Target shapes, and the view-or-copy rule."""

import numpy as np
import pytest


def test_zeros_keep_dimensions(p, check):
    x = p.random([24, 1, 1, 1])
    for shape, sizes in [
        ([2, -1, 3], (2, 4, 3)),
        ([0, -1, 0], (24, 1, 1)),
        ([2, 0, -1], (2, 1, 12)),
    ]:
        constant = p.reshape(x, shape, zero_keeps_dim=True)
        at_run_time = p.reshape(x, [p.index(n) for n in shape], zero_keeps_dim=True)
        assert constant.array.shape == sizes
        p.output(constant, at_run_time)
    check(p)


# Sizes, strides, target, and the view's strides or None for a copy.
VIEW_RULE = [
    ([4, 16], [1, 4], [64], None),
    ([4, 16], [32, 1], [64], None),
    ([4, 16], [0, 1], [64], None),
    ([4, 16], [1, 0], [64], None),
    ([4, 16], [32, 2], [64], [2]),
    ([4, 16], [32, 2], [2, 2, 16], [64, 32, 2]),
    ([2, 3, 10], [60, 20, 2], [6, 2, 5], [20, 10, 2]),
    ([2, 256, 1280], [0, 0, 1], [2, 256, 16, 80], [0, 0, 80, 1]),
    ([2, 16, 16, 1280], [0, 0, 0, 1], [2, 256, 1280], [0, 0, 1]),
    ([2, 16, 16, 1280], [0, 0, 0, 1], [2, 16, 20480], None),
    # Views that a rule on whole dimensions misses, and one that it wrongly takes.
    ([2, 3], [6, 2], [3, 2], [4, 2]),
    ([2, 1, 3], [6, 1, 2], [6], [2]),
    ([2, 2, 2], [3, 3, 1], [8], None),
    ([3, 4], [-4, -1], [2, 6], [-6, -1]),
]


def test_view_or_copy(p, check):
    for sizes, strides, target, expected in VIEW_RULE:
        x = p.random(sizes, "i8", strides=strides)
        result = p.reshape(x, target)
        assert (result.storage == x.storage) == (expected is not None)
        p.output(result)
        if expected:
            assert list(result.array.strides) == expected
            p.output(p.reshape(x, target, "view"))
    check(p)


def test_copy_is_fresh_even_where_a_view_exists(p, check):
    x = p.random([6, 4])
    p.output(p.reshape(x, [24], "copy"), p.reshape(x, [6, 4], "copy"), p.reshape(x, [24], "view"))
    check(p)


def test_empty_tensors(p, check):
    x, e = p.random([0, 3, 4]), p.random([3, 0])
    p.output(p.reshape(x, [3, 4, 0], "view"), p.reshape(p.permute(x, [2, 0, 1]), [0], "view"))
    p.output(p.reshape(e, [1, 3, 0]), p.reshape(e, [-1, 5]), p.reshape(e, [0, 7], "copy"))
    assert p.results[3].array.shape == (0, 5)
    check(p)


def test_rank_zero(p, check):
    scalar, one = p.random([]), p.random([1, 1])
    p.output(p.reshape(one, []), p.reshape(one, [], "copy"), p.reshape(scalar, [1, -1], "view"))
    p.output(p.clone(scalar), p.contiguous(scalar), p.permute(scalar, []), p.expand(scalar, [2, 3]))
    check(p)


def test_sizes_at_run_time(p, check):
    x, y = p.random([2, 3, 4]), p.random([3, 5])
    p.output(p.reshape(x, [-1, 4], "view"), p.reshape(x, [p.index(3), p.index(8)], "view"))
    p.output(p.reshape(y, [p.index(1), p.size_of(y, 0), p.size_of(y, 1)], "view"))
    check(p)


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_view_depends_on_the_input(p, check, rows):
    """One row needs no copy, however it is transposed."""
    transposed = p.permute(p.random([rows, 6]), [1, 0])
    p.output(p.reshape(transposed, [-1]), p.contiguous(transposed))
    check(p)


def test_logical_order(p, check):
    x = p.argument(np.arange(8).reshape(2, 2, 2))
    result = p.reshape(p.permute(x, [1, 0, 2]), [2, 4])
    assert result.array.tolist() == [[0, 1, 4, 5], [2, 3, 6, 7]]
    p.output(result)
    check(p)
