"""Functions whose results update their arguments."""

import numpy as np
import pytest
import tensor_dialect as td

PUT = """
func.func @main(%x: tensor<?x8xf32>, %i: tensor<?xi64>, %v: tensor<?x8xf32>)
    -> (tensor<?x8xf32> {td.updates = 0}) {
  %twice = arith.addf %v, %v : tensor<?x8xf32>
  %new = td.scatter %twice into %x[%i] dims [0]
      : tensor<?x8xf32> into tensor<?x8xf32>, tensor<?xi64> -> tensor<?x8xf32>
  return %new : tensor<?x8xf32>
}
"""
SWAP = """
func.func @main(%a: tensor<?xi32>, %b: tensor<?xi32>)
    -> (tensor<?xi32> {td.updates = 0}, tensor<?xi32> {td.updates = 1}) {
  return %b, %a : tensor<?xi32>, tensor<?xi32>
}
"""
REVERSE = """
func.func @main(%x: tensor<3000xi32>) -> (tensor<3000xi32> {td.updates = 0}, tensor<3000xi32>) {
  %back = td.slice %x dim 0 [-1, -3001, -1] : tensor<3000xi32> -> tensor<3000xi32>
  %sum = arith.addi %back, %back : tensor<3000xi32>
  %old = arith.muli %x, %x : tensor<3000xi32>
  return %sum, %old : tensor<3000xi32>, tensor<3000xi32>
}
"""
each_target = pytest.mark.parametrize("target", ["cpu", "gpu-sim"])


@each_target
@pytest.mark.parametrize("view", [lambda x: x[:, :8].copy(), lambda x: x[::-1, ::2]])
def test_a_scatter_touches_only_its_rows(view, target):
    put, whole = td.compile(PUT, target), np.zeros((5000, 16), np.float32)
    x, values = view(whole), np.ones((2, 8), np.float32)
    result = put(x, np.array([7, -1]), values)
    assert np.shares_memory(result, x)
    assert np.flatnonzero(x.any(1)).tolist() == [7, 4999]
    assert x.sum() == 32
    assert whole.sum() in (0, 32)
    assert put.statistics.peak_bytes < x.nbytes / 100


@each_target
def test_old_values_are_read_first(target):
    a, b = np.arange(5, dtype=np.int32), np.ones(5, np.int32)
    td.compile(SWAP, target)(a, b)
    assert (a.tolist(), b.tolist()) == ([1] * 5, [0, 1, 2, 3, 4])
    x = np.arange(3000, dtype=np.int32)
    _, old = td.compile(REVERSE, target)(x)
    np.testing.assert_array_equal(x, np.arange(3000)[::-1] * 2)
    np.testing.assert_array_equal(old, np.arange(3000) ** 2)


@each_target
def test_columns_of_one_matrix_do_not_overlap(target):
    matrix = np.arange(8, dtype=np.int32).reshape(4, 2)
    td.compile(SWAP, target)(matrix[:, 0], matrix[:, 1])
    assert matrix.tolist() == [[1, 0], [3, 2], [5, 4], [7, 6]]


def test_arguments_that_cannot_be_written():
    swap, x = td.compile(SWAP), np.arange(8, dtype=np.int32)
    with pytest.raises(td.ArgumentError, match="argument 0 is updated in place, but may overlap"):
        swap(x[:4], x[3:7])
    with pytest.raises(td.ArgumentError, match="its elements may overlap"):
        swap(np.lib.stride_tricks.as_strided(x, (4,), (0,)), x[4:])
    with pytest.raises(td.ArgumentError, match="read-only"):
        swap(np.frombuffer(bytes(16), np.int32), x[4:])
    with pytest.raises(td.RunError, match="in size"):
        swap(x[:3], x[4:])
    assert x.tolist() == list(range(8))
