"""Upstream's ops may work in place, but never in a buffer that a td op still needs."""

import numpy as np
import pytest


def test_view_survives_an_update_of_its_source(run):
    x = np.arange(6, dtype=np.int32)
    (view, updated, argument), _ = run(
        """
        !t = tensor<6xi32>
        func.func @main(%x: !t, %v: i32) -> (!t, !t, !t) {
          %c1 = arith.constant 1 : index
          %sum = arith.addi %x, %x : !t
          %view = td.slice %sum dim 0 [-1, -7, -1] : !t -> !t
          %product = arith.muli %sum, %sum : !t
          %updated = tensor.insert %v into %x[%c1] : !t
          %both = arith.addi %product, %updated : !t
          return %view, %both, %x : !t, !t, !t
        }""",
        [x, -7],
        count=3,
    )
    np.testing.assert_array_equal(view, 2 * x[::-1])
    np.testing.assert_array_equal(updated, 4 * x * x + [0, -7, 2, 3, 4, 5])
    np.testing.assert_array_equal(argument, x)


def test_copy_reads_its_source_before_an_update(run):
    x = np.arange(6, dtype=np.int32)
    (tiled, filled), _ = run(
        """
        !t = tensor<6xi32>
        func.func private @same(%t: !t) -> !t { return %t : !t }
        func.func @main(%x: !t, %v: i32) -> (tensor<12xi32>, !t) {
          %c1 = arith.constant 1 : index
          %sum = tensor.insert %v into %x[%c1] : !t
          %updated = linalg.fill ins(%v : i32) outs(%sum : !t) -> !t
          %kept = call @same(%updated) : (!t) -> !t
          %tiled = td.tile %sum [2] : !t -> tensor<12xi32>
          return %tiled, %kept : tensor<12xi32>, !t
        }""",
        [x, 9],
        count=2,
    )
    assert (tiled.tolist(), filled.tolist()) == ([0, 9, 2, 3, 4, 5] * 2, [9] * 6)


# Each makes %seen, which is 2 x, and then %later, which is x squared, where that could be.
SHARED_BUFFERS = {
    "one tensor.empty": """%e = tensor.empty() : !t
        %seen = linalg.add ins(%x, %x : !t, !t) outs(%e : !t) -> !t
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%e : !t) -> !t""",
    "one destination": """%zeros = arith.subi %x, %x : !t
        %seen = linalg.add ins(%x, %x : !t, !t) outs(%zeros : !t) -> !t
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%zeros : !t) -> !t""",
    "an element-wise op's operand": """%same = arith.maxsi %x, %x : !t
        %seen = arith.addi %same, %x : !t
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%same : !t) -> !t""",
    "a reshape's source": """%sum = arith.addi %x, %x : !t
        %rows = tensor.expand_shape %sum [[0, 1]] output_shape [2, 3] : !t into tensor<2x3xi32>
        %seen = tensor.collapse_shape %rows [[0, 1]] : tensor<2x3xi32> into !t
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%sum : !t) -> !t""",
    "a slice's source": """%long = tensor.concat dim(0) %x, %x : (!t, !t) -> !long
        %sum = arith.addi %long, %long : !long
        %seen = tensor.extract_slice %sum[6] [6] [1] : !long to !t
        %squares = linalg.mul ins(%long, %long : !long, !long) outs(%sum : !long) -> !long
        %later = tensor.extract_slice %squares[0] [6] [1] : !long to !t""",
    "a select's operand": """%sum = arith.addi %x, %x : !t
        %seen = arith.select %yes, %sum, %x : !t
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%sum : !t) -> !t""",
    "what a branch yields": """%sum = arith.addi %x, %x : !t
        %seen = scf.if %yes -> !t { scf.yield %sum : !t } else { scf.yield %x : !t }
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%sum : !t) -> !t""",
    "the start of a loop": """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %n = arith.index_castui %yes : i1 to index
        %e = tensor.empty() : !t
        %seen = scf.for %i = %c0 to %n step %c1 iter_args(%t = %e) -> !t {
          %sum = linalg.add ins(%x, %x : !t, !t) outs(%t : !t) -> !t
          scf.yield %sum : !t
        }
        %later = linalg.mul ins(%x, %x : !t, !t) outs(%e : !t) -> !t""",
}


@pytest.mark.parametrize("ops", SHARED_BUFFERS.values(), ids=SHARED_BUFFERS)
def test_a_view_survives_the_reuse_of_a_buffer(run, ops):
    x = np.arange(3, 9, dtype=np.int32)
    (view, later), _ = run(
        f"""
        !t = tensor<6xi32>
        !long = tensor<12xi32>
        func.func @main(%x: !t, %yes: i1) -> (!t, !t) {{
          {ops}
          %view = td.slice %seen dim 0 [-1, -7, -1] : !t -> !t
          return %view, %later : !t, !t
        }}""",
        [x, 1],
        count=2,
    )
    assert (view.tolist(), later.tolist()) == ((2 * x[::-1]).tolist(), (x * x).tolist())


def test_a_result_that_is_computed_in_a_slice_is_one_fresh_tensor(run):
    _, layouts = run(
        """
        !t = tensor<3xi32>
        func.func @main(%x: tensor<6xi32>, %v: i32) -> (!t, !t) {
          %sum = arith.addi %x, %x : tensor<6xi32>
          %odd = tensor.extract_slice %sum[1] [3] [2] : tensor<6xi32> to !t
          %filled = linalg.fill ins(%v : i32) outs(%odd : !t) -> !t
          return %filled, %filled : !t, !t
        }""",
        [np.arange(6, dtype=np.int32), 7],
        count=2,
    )
    assert [layout[1:] for layout in layouts] == [("[1]", "fresh"), ("[1]", "result 0")]


# Each makes %new, which is twice the slice %s, where it could reuse the slice's buffer.
WRITERS = {
    "element-wise": "%new = arith.addi %s, %s : !t",
    "linalg": "%new = linalg.add ins(%s, %s : !t, !t) outs(%s : !t) -> !t",
    "a chain": """%same = arith.maxsi %s, %s : !t
        %new = linalg.add ins(%same, %same : !t, !t) outs(%same : !t) -> !t""",
    "a loop": """%new = scf.for %i = %c0 to %one step %c1 iter_args(%t = %s) -> !t {
          %sum = linalg.add ins(%t, %t : !t, !t) outs(%t : !t) -> !t
          scf.yield %sum : !t
        }""",
}
OBSERVERS = {
    "a return": "return %new : !t",
    "a view": """%turned = td.permute %new [1, 0] : !t -> !t
        %back = td.permute %turned [1, 0] : !t -> !t
        return %back : !t""",
    "a copy": "%copy = td.clone %new : !t\nreturn %copy : !t",
    "a call": "%back = call @same(%new) : (!t) -> !t\nreturn %back : !t",
    "a branch": """%yes = arith.cmpi eq, %one, %c1 : index
        %chosen = scf.if %yes -> !t { scf.yield %new : !t } else { scf.yield %x : !t }
        return %chosen : !t""",
}


@pytest.mark.parametrize("observer", OBSERVERS.values(), ids=OBSERVERS)
@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_a_new_tensor_never_has_the_strides_of_a_slice(run, writer, observer):
    """Upstream would cast this slice's buffer, with its offset of 0, to a dense one."""
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    (result,), layouts = run(
        f"""
        !t = tensor<?x?xi32>
        func.func private @same(%t: !t {{td.layout = #td.layout<strides = [?, ?]>}}) -> !t {{
          return %t : !t
        }}
        func.func @main(%x: !t, %n: index, %one: index) -> !t {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %squares = arith.muli %x, %x : !t
          %s = tensor.extract_slice %squares[0, 0] [%n, %n] [1, 1] : !t to !t
          {writer}
          {observer}
        }}""",
        [x, 2, 1],
    )
    assert (result.tolist(), layouts[0][1]) == ((2 * x * x)[:2, :2].tolist(), "[2, 1]")
