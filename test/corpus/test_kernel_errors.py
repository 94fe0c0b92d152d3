"""What only a kernel can find: an error on every target, and no stray access."""

import numpy as np
import pytest
from test_errors import X, fail

INDICES = "%v = arith.index_cast %n : index to i64\n%i = tensor.splat %v : tensor<300xi64>\n"
GATHER = "%r = td.gather %x[%i] dims [{}] : !x, tensor<300xi64> -> !r"
SCATTER = """%y = td.slice %x dim 0 [0, 1, 1] : !x -> !x
%r = td.scatter {} %y into %x[%i] dims [0] : !x into !x, tensor<300xi64> -> !r"""


@pytest.mark.parametrize("index", [6, -7, 2**62, -(2**63)])
@pytest.mark.parametrize(
    ("op", "message"),
    [
        # gather.C7
        (
            GATHER.format(0),
            "6:6: error: gather: the index {} is out of range for dimension 0, of size 4",
        ),
        (
            GATHER.format(1),
            "6:6: error: gather: the index {} is out of range for dimension 1, of size 6",
        ),
        # scatter.C7
        (SCATTER.format(""), "7:6: error: scatter: the index {} is out of range"),
        (SCATTER.format("accumulate"), "7:6: error: scatter: the index {} is out of range"),
    ],
)
def test_index_out_of_range(tmp_path, target, op, message, index):
    assert message.format(index) in fail(tmp_path, INDICES + op, [X, index], target=target)


@pytest.mark.parametrize("rows", [0, 3])
def test_source_too_short(tmp_path, target, rows):
    # masked_scatter.C3
    body = """%y = td.slice %x dim 0 [0, %n, 1] : !x -> !x
%r = td.masked_scatter %x, %x, %y : !x, !x, !x -> !r"""
    error = fail(tmp_path, body, [X, rows], target=target)
    assert f"the mask selects more elements than the {6 * rows} of the source" in error


def test_mask_of_other_sizes(tmp_path, target):
    # masked_select.C2
    body = """%m = td.slice %x dim 0 [0, %n, 1] : !x -> !x
%r = td.masked_select rows %x, %m : !x, !x -> !r"""
    error = fail(tmp_path, body, [X, 3], target=target, result="?xf32")
    assert "the mask's sizes [3, 6] are not the leading sizes of the source's, [4, 6]" in error


def test_capacity_overflows(tmp_path, target):
    # count.C3
    body = "%r = td.masked_select %x, %x : !x, !x -> !r"
    error = fail(tmp_path, body, [X, 0], "--capacity=22", target=target, result="?xf32")
    assert "4:6: error: count: the mask selects 23 elements, more than the capacity of 22" in error


@pytest.mark.parametrize("mode", [[], ["--bounded"]])
@pytest.mark.parametrize("rows", [4, 4000])
def test_a_check_on_the_count_stops_the_kernels(tmp_path, target, mode, rows):
    body = """%a = td.masked_select %x, %x : !x, !x -> !r
%flat = td.reshape view %x [-1] : !x -> !r
%b = td.slice %flat dim 0 [-5, 999999, 1] : !r -> !r
%r = arith.addf %a, %b : !r"""
    x = np.ones((rows, 6), np.float32)
    error = fail(tmp_path, body, [x, 0], *mode, target=target, result="?xf32")
    assert f"addf: the operands of this op differ in size: [{x.size}] and [5]" in error


COUNTS = """%v = arith.index_cast %n : index to i64
%first = arith.constant 0 : index
%rows = tensor.dim %x, %first : !x
%c = tensor.splat %v[%rows] : !r
"""
REPEAT = "%t = td.total %c {} : !r\n%r = td.repeat_interleave %c size %t : !r -> !r"
FEWER = "%d = td.slice %c dim 0 [1, 9, 1] : !r -> !r\n"


@pytest.mark.parametrize(
    ("op", "n", "message"),
    [
        # sort.C3
        ("%s, %r = td.sort %c dim 0 take %n : !r -> !r, !r", 5, "cannot skip 0 and take 5 of 4"),
        # sort.C4
        (
            "%w = td.expand %one [%n] : tensor<1xi64> -> !r\n"
            "%s, %r = td.sort %w dim 0 : !r -> !r, !r",
            2**31,
            "a row of 2147483648 elements is above the limit",
        ),
        # searchsorted.C2
        (
            "%y = td.slice %x dim 0 [0, %n, 1] : !x -> !x\n"
            "%p = td.searchsorted %y, %x : !x, !x -> tensor<?x?xi64>\n"
            "%r = td.reshape auto %p [-1] : tensor<?x?xi64> -> !r",
            2,
            "the sorted sizes [2, 6] are neither of one row",
        ),
        # suppress.C3
        (
            "%t = arith.constant 0.5 : f64\n"
            "%b = tensor.splat %t[%n, %n] : tensor<?x?xf64>\n"
            "%k = td.suppress %b by %c above %t : tensor<?x?xf64>, !r -> tensor<?xi1>\n"
            "%r = arith.extui %k : tensor<?xi1> to !r",
            3,
            "sizes [3, 3] are not 4 coordinates",
        ),
        # bincount.C2
        (FEWER + "%r = td.bincount %c weights %d : !r, !r -> !r", 1, "differ in size"),
        # bincount.C4
        ("%r = td.bincount %c : !r -> !r", -1, "a bin is negative"),
        ("%r = td.bincount %c : !r -> !r", 2**63 - 1, "or too large"),
        # total.C2
        (REPEAT.format(""), -1, "total: the count -1 is negative"),
        (REPEAT.format(""), 2**62, "or too large"),
        # total.C3
        (REPEAT.format("capacity %n"), -1, "total: the size -1 is negative"),
        # total.C4
        (REPEAT.format("capacity %n"), 2, "capacity"),
        # repeat_interleave.C2
        ("%r = td.repeat_interleave %c size %n : !r -> !r", -1, "the size -1 is negative"),
        # repeat_interleave.C3
        ("%r = td.repeat_interleave %c size %n : !r -> !r", 2, "add up to 8, but the size is 2"),
        # repeat_interleave.C4
        ("%r = td.repeat_interleave %c size %rows : !r -> !r", -2, "the count -2 is negative"),
        # segment_reduce.C3
        (
            "%d = td.slice %c dim 0 [0, %n, 1] : !r -> !r\n"
            "%r = td.segment_reduce sum %c by %d : !r, !r -> !r",
            0,
            "needs at least one offset",
        ),
        # segment_reduce.C4
        ("%r = td.segment_reduce sum %c by %c : !r, !r -> !r", 5, "offsets 5 and 5 do not ascend"),
        ("%r = td.segment_reduce sum %c by %c : !r, !r -> !r", -1, "offsets -1 and -1 do not"),
    ],
)
def test_bad_ranks_counts_and_offsets(tmp_path, target, op, n, message):
    body = COUNTS + "%one = tensor.splat %v : tensor<1xi64>\n" + op
    flags = ["--bounded"] * ("capacity" in op)
    assert message in fail(tmp_path, body, [X, n], *flags, target=target, result="?xi64")
