"""nonzero and nonzero_static: the select schedule."""

import numpy as np
import pytest
from program import NUMPY_TYPES, Program


def expect(p, result, rows):
    assert result.array.tolist() == rows
    p.output(result)


def test_what_counts_as_zero(p, check):
    for dtype in [np.float16, np.float32, np.float64]:
        tiny = np.finfo(dtype).smallest_subnormal
        x = p.argument(np.array([0, -0.0, np.nan, np.inf, tiny], dtype))
        expect(p, p.nonzero(x), [[2], [3], [4]])
    for element, bits in [("bf16", [0, 0x8000, 0x7FC0, 1]), ("f8E5M2", [0, 0x80, 0x7F, 1])]:
        expect(p, p.nonzero(p.argument(np.array(bits, NUMPY_TYPES[element]), element)), [[2], [3]])
    # This type has no -0.0: those bits are its NaN.
    expect(p, p.nonzero(p.argument(np.array([0, 0x80], np.uint8), "f8E4M3FNUZ")), [[1]])
    x = p.argument(np.array([0, complex(-0.0, -0.0), 1j, 2], np.complex64))
    expect(p, p.nonzero(x), [[2], [3]])
    check(p)


def test_any_byte_but_zero_is_true(p, check):
    x = p.argument(np.resize(np.array([0, 1, 2, 128, 255, 0, 64], np.uint8), 20_000).view(bool))
    p.output(p.nonzero(x))
    assert p.results[0].array[:5, 0].tolist() == [1, 2, 3, 4, 6]
    check(p)


def test_small_cases(p, check):
    x = p.argument(np.array([[1, 0], [1, 1]]))
    expect(p, p.nonzero(x), [[0, 0], [1, 0], [1, 1]])
    expect(p, p.nonzero(p.argument(np.array(5))), [[]])
    p.output(p.nonzero(p.argument(np.array(0))), p.nonzero(p.random([2, 0, 3])))
    assert [result.array.shape for result in p.results[-2:]] == [(0, 0), (0, 3)]
    transposed = p.permute(p.argument(np.array([[0, 1, 1], [1, 0, 0]])), [1, 0])
    expect(p, p.nonzero(transposed), [[0, 1], [1, 0], [2, 0]])
    check(p)


def test_static_size(p, check):
    x = p.argument(np.array([[1, 0], [1, 1]]))
    expect(p, p.nonzero_static(x, 2)[0], [[0, 0], [1, 0]])
    expect(p, p.nonzero_static(x, 4)[0], [[0, 0], [1, 0], [1, 1], [-1, -1]])
    expect(p, p.nonzero_static(p.argument(np.array(5)), 2)[0], [[], []])
    expect(p, p.nonzero_static(x, 0)[1], 3)
    p.output(*p.nonzero_static(x, p.index(5), fill=7), *p.nonzero_static(p.random([0, 2]), 2))
    check(p)


@pytest.mark.parametrize("size", [100, 20_000, 40_000])
def test_static_size_over_many_blocks(p, check, size):
    p.output(*p.nonzero_static(p.random([250, 200], density=0.5), size))
    check(p)


@pytest.mark.parametrize("element", NUMPY_TYPES)
@pytest.mark.sweep
def test_every_element_type(check, element):
    p = Program()
    p.output(p.nonzero(p.random([129, 131], element, density=0.3)))
    check(p)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
@pytest.mark.sweep
def test_sizes_around_the_boundaries(check, density):
    p = Program(dynamic=True)
    for count in [1, 63, 65, 8191, 8192, 8193, 50_000]:
        p.output(p.nonzero(p.random([count], "i8", density)))
    check(p)


def test_strided_sources(p, check):
    x = p.random([7, 50, 96], density=0.2)
    p.output(p.nonzero(p.slice(x, 2, 0, 64, 1)), p.nonzero(p.slice(x, 2, 1, 70, 1)))
    p.output(p.nonzero(p.permute(x, [2, 0, 1])), p.nonzero(p.slice(x, 2, -1, -99, -1)))
    p.output(p.nonzero(p.expand(p.random([300, 1], density=0.5), [2, -1, 32])))
    check(p)


def test_more_chunks_than_one_block_scans(check):
    p = Program(dynamic=True)
    p.output(p.nonzero(p.random([4097 * 8192 + 5], "i1", density=0.001)))
    check(p)


@pytest.mark.parametrize("density", [0, 0.04, 0.7])
@pytest.mark.sweep
def test_ops_on_a_count_from_the_data(p, check, density):
    p.dynamic = True
    rows = p.nonzero(p.random([4, 6], density=density))
    p.output(p.reshape(rows, [-1]), p.tile(rows, [2, 1]), p.slice(rows, 1, 1, 2, 1))
    p.output(p.contiguous(p.permute(rows, [1, 0])), p.nonzero(rows))
    check(p)
