"""What a GPU needs of the kernels for large sizes: that they assemble, and fit a grid."""

import harness
import large
import numpy as np
import pytest
from large import COLUMNS, LENGTHS, PERIOD, ROWS

PROGRAMS = {
    "tile": lambda size: large.tile(COLUMNS[size]),
    "transposition": lambda size: large.transposition(ROWS, COLUMNS[size]),
    "strided_copy": lambda size: large.strided_copy(2 * LENGTHS[size], 1, 2),
    "nonzero": lambda size: large.nonzero(ROWS, COLUMNS[size]),
    "nonzero_static": lambda size: large.nonzero_static(9, LENGTHS[size]),
    "masked_select": lambda size: large.masked_select([ROWS, 1], [COLUMNS[size]]),
    "gather": lambda size: large.gather([PERIOD, COLUMNS[size]], ROWS),
    "cumsum": lambda size: large.cumsum(LENGTHS[size]),
}


@pytest.mark.parametrize("size", ["narrow", "over", "dynamic"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_kernels_assemble(tmp_path, name, size):
    path, write = tmp_path / "program.mlir", PROGRAMS[name]
    path.write_text(large.forget_sizes(write("over")) if size == "dynamic" else write(size))
    harness.assert_assembles(path, tmp_path)


@pytest.mark.parametrize("tall", [False, True], ids=["wide", "tall"])
def test_more_tiles_than_a_grid_has_rows(target, dynamic, tall):
    shape = (65537 * 32, 2) if tall else (2, 65537 * 32)
    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    result = large.run(large.transposition(*shape, "i32"), dynamic, target, x)
    np.testing.assert_array_equal(result, x.T, strict=True)


@pytest.mark.parametrize("tall", [False, True], ids=["wide", "tall"])
def test_more_of_the_largest_tiles(hardware, dynamic, tall):
    """Both sides are long enough to go through shared memory."""
    shape = (65537 * 256, 64) if tall else (64, 65537 * 256)
    x = large.periodic(*shape)
    result = large.run(large.transposition(*shape), dynamic, hardware, x)
    assert result.shape == x.T.shape
    # Along the long side the values repeat.
    if tall:
        for row, column in zip(result, x.T, strict=True):
            large.assert_repeats(row, shape[:1], column[:PERIOD])
    else:
        large.assert_repeats(result, x.T.shape, x.T[:PERIOD])
