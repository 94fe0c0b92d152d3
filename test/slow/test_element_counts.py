"""Each kind of kernel on just under and just over 2^31 elements."""

import large
import numpy as np
import pytest
from large import COLUMNS, LENGTHS, PERIOD, ROWS, assert_repeats, run, sparse_mask

each_width = pytest.mark.parametrize("columns", COLUMNS.values(), ids=COLUMNS)
each_length = pytest.mark.parametrize("length", LENGTHS.values(), ids=LENGTHS)
SHAPES = {name: (length,) for name, length in LENGTHS.items()}
SHAPES |= {f"rows_{name}": (ROWS, COLUMNS[name]) for name in ("under", "over")}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


@pytest.fixture(scope="module")
def take():
    """Arrays of any shape from one block of memory."""
    memory = large.periodic(2**32 + 16)
    return lambda *shape: memory[: np.prod(shape)].reshape(shape)


@each_width
def test_tile(hardware, dynamic, take, columns):
    x = take(PERIOD, columns)
    assert_repeats(run(large.tile(columns), dynamic, hardware, x), (ROWS, columns), x)


@each_width
def test_transposition(hardware, dynamic, take, columns):
    x = take(ROWS, columns)
    result = run(large.transposition(ROWS, columns), dynamic, hardware, x)
    assert_repeats(result, (columns, ROWS), x.T[:PERIOD])


@each_length
@pytest.mark.parametrize(("start", "step"), [(1, 2), (-1, -1)], ids=["stepped", "reversed"])
def test_strided_copy(hardware, dynamic, take, length, start, step):
    x = take(length * abs(step))
    result = run(large.strided_copy(len(x), start, step), dynamic, hardware, x)
    assert_repeats(result, (length,), x[start::step][:PERIOD])


@each_shape
def test_nonzero(hardware, dynamic, shape):
    mask, places = sparse_mask(*shape)
    result = run(large.nonzero(*shape), dynamic, hardware, mask)
    np.testing.assert_array_equal(result.T, np.unravel_index(places, shape), strict=True)


@pytest.mark.parametrize("rows", [2**15 - 1, 2**15 + 1], ids=["under", "over"])
def test_count_times_rank(hardware, dynamic, take, rows):
    """The count is far below 2^31. The coordinates are cut to bytes as they are written."""
    shape = (rows, 2**15)
    source = large.function(
        "%wide = td.nonzero %m : !m -> !wide\n%r = arith.trunci %wide : !wide to !r",
        {"m": large.kind("i1", *shape)},
        {"r": large.kind("i8", "?", 2)},
        wide=large.kind("i64", "?", 2),
    )
    first = np.argwhere(np.ones((256, 2**15), bool)).astype(np.uint8)
    result = run(source, dynamic, hardware, take(*shape).view(bool))
    assert_repeats(result.view(np.uint8), (rows * 2**15, 2), first)


@each_shape
def test_nonzero_static(hardware, dynamic, shape):
    mask, places = sparse_mask(*shape)
    rows, count = run(large.nonzero_static(9, *shape), dynamic, hardware, mask)
    assert count == len(places)
    np.testing.assert_array_equal(rows[:count].T, np.unravel_index(places, shape), strict=True)
    assert rows[count:].tolist() == [[-1] * len(shape)] * (9 - count)


@pytest.mark.parametrize("length", [2**31 - 1, 2**31 + 4, 2**32 + 4])
def test_count_of_a_full_mask(hardware, dynamic, take, length):
    rows, count = run(large.nonzero_static(3, length), dynamic, hardware, take(length).view(bool))
    assert (rows.tolist(), count) == ([[0], [1], [2]], length)


@each_length
def test_masked_select_of_few(hardware, dynamic, take, length):
    x, (mask, places) = take(length), sparse_mask(length)
    result = run(large.masked_select([length], [length]), dynamic, hardware, x, mask)
    assert result.tolist() == x[places].tolist()


@pytest.mark.parametrize("length", [LENGTHS["under"], LENGTHS["over"]], ids=["under", "over"])
def test_masked_select_of_all(hardware, dynamic, take, length):
    x = take(length)
    result = run(large.masked_select([length], [length]), dynamic, hardware, x, x.view(bool))
    assert_repeats(result, (length,), x[:PERIOD])


@pytest.mark.parametrize("columns", [2**15 - 1, 2**15 + 1], ids=["under", "over"])
def test_masked_select_of_a_broadcast(hardware, dynamic, take, columns):
    x, mask = take(2**16, 1), np.arange(columns) == columns - 1
    result = run(large.masked_select(x.shape, mask.shape), dynamic, hardware, x, mask)
    np.testing.assert_array_equal(result, x[:, 0], strict=True)


@each_width
def test_gather_of_many_rows(hardware, dynamic, take, columns):
    x, indices = take(PERIOD, columns), ~np.arange(ROWS, dtype=np.int32) % PERIOD
    result = run(large.gather(x.shape, ROWS, "i32"), dynamic, hardware, x, indices)
    assert_repeats(result, (ROWS, columns), x[::-1])


def test_gather_by_large_indices(hardware, dynamic, take):
    x, indices = take(2**32 + 4), np.array([2**31 - 1, 2**31, 2**32, -1, -(2**31) - 1, -(2**32)])
    result = run(large.gather(x.shape, len(indices)), dynamic, hardware, x, indices)
    assert result.tolist() == x[indices].tolist()


@pytest.mark.parametrize(("element", "dtype"), [("i8", np.uint8), ("i32", np.int32)])
def test_gather_of_far_rows_by_small_indices(hardware, dynamic, take, element, dtype):
    x = take(2**28 + 1, 16).view(dtype)
    indices = np.int32([2**27 - 1, 2**27, 2**28, -1, -(2**28)])
    source = large.gather(x.shape, len(indices), "i32", element)
    np.testing.assert_array_equal(run(source, dynamic, hardware, x, indices), x[indices])


@each_length
def test_cumsum(hardware, dynamic, take, length):
    x = take(length)
    # After 256 periods, the sum of bytes is 0 again.
    first = x[: 256 * PERIOD].cumsum(dtype=np.uint8)
    assert_repeats(run(large.cumsum(length), dynamic, hardware, x), (length,), first)
