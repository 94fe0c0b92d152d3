"""Tensors keep their values, strides and storage across calls, branches and loops."""

import numpy as np
import pytest


def test_call_keeps_views_and_conforms_layouts(run):
    (tail, flat, first), layouts = run(
        """
        func.func private @same(%t: tensor<?xi64>) -> tensor<?xi64> { return %t : tensor<?xi64> }
        func.func private @flatten(%t: tensor<3x2xi64>) -> tensor<6xi64> {
          %r = td.reshape view %t [6] : tensor<3x2xi64> -> tensor<6xi64>
          return %r : tensor<6xi64>
        }
        func.func @main(%x: tensor<6xi64>) -> (tensor<?xi64>, tensor<6xi64>, i64) {
          %c0 = arith.constant 0 : index
          %s = td.slice %x dim 0 [4, 6, 1] : tensor<6xi64> -> tensor<?xi64>
          %tail = call @same(%s) : (tensor<?xi64>) -> tensor<?xi64>
          %first = tensor.extract %tail[%c0] : tensor<?xi64>
          %m = td.reshape view %x [2, 3] : tensor<6xi64> -> tensor<2x3xi64>
          %p = td.permute %m [1, 0] : tensor<2x3xi64> -> tensor<3x2xi64>
          %flat = call @flatten(%p) : (tensor<3x2xi64>) -> tensor<6xi64>
          return %tail, %flat, %first : tensor<?xi64>, tensor<6xi64>, i64
        }""",
        [np.arange(10, 16)],
        count=3,
    )
    assert (tail.tolist(), flat.tolist(), first) == ([14, 15], [10, 13, 11, 14, 12, 15], 14)
    assert [sharing for _, _, sharing in layouts] == ["argument 0", "fresh"]


@pytest.mark.parametrize("flip", [0, 1])
def test_control_flow(run, flip):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    (result,), _ = run(
        """
        !t = tensor<?x?xi32>
        func.func @main(%x: !t, %flip: i1, %n: index) -> !t {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %y = scf.if %flip -> !t {
            %p = td.permute %x [1, 0] : !t -> !t
            scf.yield %p : !t
          } else {
            scf.yield %x : !t
          }
          %z = scf.for %i = %c0 to %n step %c1 iter_args(%t = %y) -> !t {
            %wide = td.tile %t [1, 2] : !t -> !t
            %turned = td.permute %wide [1, 0] : !t -> !t
            scf.yield %turned : !t
          }
          %r = td.contiguous %z : !t
          return %r : !t
        }""",
        [x, flip, 3],
    )
    expected = x.T if flip else x
    for _ in range(3):
        expected = np.tile(expected, (1, 2)).T
    np.testing.assert_array_equal(result, expected)


PASSAGES = {
    "for": """%r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> !t {
          scf.yield %p : !t
        }""",
    "for without iterations": """%r = scf.for %i = %n to %c0 step %c1 iter_args(%t = %p) -> !t {
          %twice = arith.addi %t, %t : !t
          scf.yield %twice : !t
        }""",
    "while": """%r, %end = scf.while (%i = %c0) : (index) -> (!t, index) {
          %again = arith.cmpi ult, %i, %n : index
          %q = td.permute %x [1, 0] : !t -> !t
          scf.condition(%again) %q, %i : !t, index
        } do {
        ^bb0(%t: !t, %i: index):
          %next = arith.addi %i, %c1 : index
          scf.yield %next : index
        }""",
    "switch": """%r = scf.index_switch %n -> !t
        case 2 { scf.yield %p : !t }
        default { scf.yield %x : !t }""",
    "select": """%takes = arith.cmpi ne, %n, %c0 : index
        %r = arith.select %takes, %p, %x : !t""",
    "blocks": """%takes = arith.cmpi ne, %n, %c0 : index
        cf.cond_br %takes, ^end(%p : !t), ^end(%x : !t)
        ^end(%r: !t):""",
}


@pytest.mark.parametrize("passage", PASSAGES.values(), ids=PASSAGES)
def test_a_view_stays_a_view(run, passage):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    (result,), ((_, strides, sharing),) = run(
        f"""
        !t = tensor<?x?xi32>
        func.func @main(%x: !t, %n: index) -> !t {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %p = td.permute %x [1, 0] : !t -> !t
          {passage}
          return %r : !t
        }}""",
        [x, 2],
    )
    assert (result.tolist(), strides, sharing) == (x.T.tolist(), "[1, 3]", "argument 0")


def test_a_loop_changes_the_size_that_it_starts_with(run):
    (result,), _ = run(
        """
        !t = tensor<?xi32>
        func.func @main(%x: tensor<2xi32>, %n: index) -> !t {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %first = tensor.cast %x : tensor<2xi32> to !t
          %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %first) -> !t {
            %longer = tensor.concat dim(0) %t, %x : (!t, tensor<2xi32>) -> !t
            scf.yield %longer : !t
          }
          return %r : !t
        }""",
        [np.int32([4, 5]), 2],
    )
    assert result.tolist() == [4, 5] * 3


def test_a_loop_carries_the_values_of_two_iterations(run):
    (before, last), _ = run(
        """
        !t = tensor<2xi32>
        func.func @main(%x: !t, %n: index) -> (!t, !t) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %empty = tensor.empty() : !t
          %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> (!t, !t) {
            %sum = linalg.add ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
            scf.yield %b, %sum : !t, !t
          }
          return %r#0, %r#1 : !t, !t
        }""",
        [np.int32([1, 10]), 5],
        count=2,
    )
    assert (before.tolist(), last.tolist()) == ([8, 80], [13, 130])


def test_a_folded_result_is_still_one_tensor(run):
    _, layouts = run(
        """
        !t = tensor<4xi32>
        func.func @main(%yes: i1) -> (!t, !t) {
          %pair = arith.constant dense<[1, 2]> : tensor<2xi32>
          %r = scf.if %yes -> !t {
            %tiled = td.tile %pair [2] : tensor<2xi32> -> !t
            scf.yield %tiled : !t
          } else {
            %same = td.tile %pair [2] : tensor<2xi32> -> !t
            scf.yield %same : !t
          }
          return %r, %r : !t, !t
        }""",
        [1],
        count=2,
    )
    assert [sharing for _, _, sharing in layouts] == ["fresh", "result 0"]
