"""Fewer than 2^31 elements, of which some lie more than 2^31 or 2^32 bytes from the first."""

import large
import numpy as np
import pytest
from large import PERIOD, ROWS, assert_repeats, kind, run
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal


def test_tile_of_wide_elements(hardware, dynamic):
    x = np.arange(1, PERIOD * 8357 + 1).reshape(PERIOD, -1)
    result = run(large.tile(8357, "i64"), dynamic, hardware, x)
    assert result.nbytes > 2**32
    assert_repeats(result, (ROWS, 8357), x)


def test_count_times_rank(hardware, dynamic):
    shape = (2**14 + 1, 2**14)
    result = run(large.nonzero(*shape), dynamic, hardware, np.ones(shape, bool))
    assert result.nbytes > 2**32
    rows, columns = result.T
    assert_repeats(columns, (shape[0] * shape[1],), np.arange(shape[1]))
    assert all((row == n).all() for n, row in enumerate(rows.reshape(shape)))


EVERY_KERNEL = """
%tiled = td.tile %x [2, 1] : !x -> !tiled
%view = td.permute %x [1, 0] : !x -> !turned
%turned = td.clone %view : !turned
%backwards = td.slice %x dim 1 [-1, -999, -2] : !x -> !stepped
%stepped = td.clone %backwards : !stepped
%found = td.nonzero %x : !x -> !found
%first, %count = td.nonzero_static %x size 9 fill -1 : !x -> !first, !count
%kept = td.masked_select %x, %x : !x, !x -> !kept
%picked = td.gather %x[%i] dims [0] : !x, !i -> !picked
%sums = td.cumsum %x dim 1 : !x"""
SIDE = 112
# Of the last element, against 2^31; then past 2^32. All but the first suit wide accesses.
STRIDES = {
    "under": ((2**31 - SIDE) // (SIDE - 1), 1),
    "over": (2**31 // (SIDE - 1) // 16 * 16 + 16, 1),
    "columns": (1, 2**32 // (SIDE - 1) // 16 * 16 + 16),
    "backwards": (-(2**32 // (SIDE - 1) // 16 * 16 + 16), 1),
}


@pytest.mark.parametrize("strides", STRIDES.values(), ids=STRIDES)
def test_small_view_with_huge_strides(target, dynamic, strides):
    """A GPU and the simulator get a copy of all that the view spans, so one call does it all."""
    reaches = [(SIDE - 1) * stride for stride in strides]
    memory = large.untouched(sum(map(abs, reaches)) + 1)
    x = as_strided(memory[-min(0, *reaches) :], (SIDE, SIDE), strides)
    x[:] = large.periodic(SIDE, SIDE) % 7
    indices, square = np.int32([SIDE - 1, 0, -2]), kind("i8", SIDE, SIDE)
    results = {
        "tiled": (kind("i8", 2 * SIDE, SIDE), np.tile(x, (2, 1))),
        "turned": (square, x.T),
        "stepped": (kind("i8", SIDE, "?"), x[:, ::-2]),
        "found": (kind("i64", "?", 2), np.argwhere(x)),
        "first": (kind("i64", 9, 2), np.argwhere(x)[:9]),
        "count": (kind("i64"), np.count_nonzero(x)),
        "kept": (kind("i8", "?"), x[x != 0]),
        "picked": (kind("i8", 3, SIDE), x[indices]),
        "sums": (square, x.cumsum(1, dtype=x.dtype)),
    }
    types = {name: spelled for name, (spelled, _) in results.items()}
    source = large.function(EVERY_KERNEL, {"x": square, "i": kind("i32", 3)}, types)
    if not dynamic:
        layout = f"td.layout = #td.layout<strides = {list(strides)}>"
        source = source.replace("%x: !x", f"%x: !x {{{layout}}}")
    actual = run(source, dynamic, target, x, indices, horizontal=False)
    for result, (name, (_, expected)) in zip(actual, results.items(), strict=True):
        assert_array_equal(result.view(np.asarray(expected).dtype), expected, err_msg=name)
