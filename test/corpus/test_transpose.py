"""Copies of permuted tensors: the staged and the interleaved schedules."""

import numpy as np
import pytest
from program import ONE_OF_EACH_WIDTH, Program


@pytest.mark.parametrize("element", ONE_OF_EACH_WIDTH)
@pytest.mark.sweep
def test_whole_and_partial_tiles(p, check, element):
    for shape in [[256, 128], [144, 528], [67, 131], [3, 500], [500, 3]]:
        p.output(p.contiguous(p.permute(p.random(shape, element), [1, 0])))
    check(p)


def test_higher_ranks(p, check):
    x = p.random([3, 40, 6, 12], "f16")
    for order in [[0, 2, 3, 1], [3, 2, 1, 0], [0, 2, 1, 3], [2, 3, 0, 1]]:
        p.output(p.clone(p.permute(x, order)))
    check(p)


def test_unaligned_and_reversed_sources(p, check):
    x = p.random([80, 96])
    for view in [p.slice(x, 1, 1, 65, 1), p.slice(x, 0, -1, -99, -1), p.slice(x, 1, -1, -99, -1)]:
        p.output(p.contiguous(p.permute(view, [1, 0])))
    check(p)


@pytest.mark.parametrize("shape", [[2064, 2080], [2051, 2069]])
def test_large_enough_to_bypass_caches(p, check, shape):
    p.output(p.contiguous(p.permute(p.random(shape), [1, 0])))
    check(p)


def test_elementwise_op_on_a_transposed_operand(p, check):
    for rows, columns in [(72, 80), (70, 45)]:
        transposed = p.permute(p.random([columns, rows], "i32"), [1, 0])
        other = p.random([rows, columns], "i32")
        p.output(p.elementwise("arith.subi", lambda a, b: a - b, other, p.contiguous(transposed)))
    check(p)


@pytest.mark.parametrize("planes", [2, 3, 5])
def test_planes_become_pixels(check, planes):
    p = Program()
    for element in ONE_OF_EACH_WIDTH:
        p.output(p.contiguous(p.permute(p.random([2, planes, 3, 150], element), [0, 3, 2, 1])))
        p.output(p.contiguous(p.permute(p.random([2, planes, 150], element), [0, 2, 1])))
    backwards = p.slice(p.random([planes, 2, 100], "i32"), 2, -1, -999, -1)
    p.output(p.convert("arith.trunci", p.permute(backwards, [2, 0, 1]), "i8"))
    check(p)


@pytest.mark.parametrize("element", ["i8", "f16"])
def test_odd_rows_in_wide_accesses(check, element):
    p = Program()
    for shape in [[241, 255], [2, 120, 361], [345, 240]]:
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        p.output(p.contiguous(p.permute(p.random(shape, element), order)))
    inner = p.slice(p.slice(p.random([300, 300], "i8"), 0, -1, -999, -1), 1, 3, 290, 1)
    total = p.elementwise(
        "arith.addi", np.add, p.permute(inner, [1, 0]), p.random([287, 300], "i8")
    )
    p.output(p.convert("arith.extsi", total, "i32"))
    check(p)


@pytest.mark.parametrize("element", ["i8", "f32"])
def test_several_short_loops_make_a_run(check, element):
    p = Program()
    p.output(p.contiguous(p.permute(p.random([3, 20, 70], element), [2, 1, 0])))
    p.output(p.contiguous(p.permute(p.random([48, 4, 8, 2, 4], element), [4, 3, 2, 1, 0])))
    p.output(p.tile(p.permute(p.random([11, 300], element), [1, 0]), [1, 5]))
    for step in [2, 3]:
        stepped = p.slice(p.random([40, 259 * step + 1], element), 1, 0, 9999, step)
        p.output(p.contiguous(p.permute(stepped, [1, 0])))
    check(p)


@pytest.mark.parametrize("element", ["i8", "f16", "f64"])
def test_pixels_become_planes(check, element):
    p = Program()
    for shape in [[2, 160, 3], [1, 2051, 4], [3, 77, 2]]:
        p.output(p.contiguous(p.permute(p.random(shape, element), [0, 2, 1])))
    # The last pixel ends with the buffer, before its gaps.
    p.output(p.clone(p.slice(p.random([5 * 255 + 1], element), 0, 0, 9999, 5)))
    p.output(p.clone(p.slice(p.random([256, 4], element), 1, 1, 4, 1)))
    columns = [p.random([300, 1], element) for _ in range(3)]
    p.output(p.concat(columns, 1))
    check(p)


@pytest.mark.parametrize("element", ["i32", "i64"])
def test_rows_of_odd_pixels_are_interleaved(check, element):
    """LLVM miscompiles these shuffles where it may merge their stores into 512 bits."""
    p = Program()
    for rows, width in [(2, 3), (2, 7), (6, 3), (6, 7)]:
        p.output(p.contiguous(p.permute(p.random([rows, 131, width], element), [1, 0, 2])))
    check(p)


def test_result_layout(p, check):
    x = p.random([40, 50, 3])
    p.output_in_order(x, [2, 0, 1])
    p.output_in_order(p.permute(x, [2, 0, 1]), [1, 2, 0])
    p.output_in_order(p.tile(x, [2]), [1, 0, 2])
    check(p)
