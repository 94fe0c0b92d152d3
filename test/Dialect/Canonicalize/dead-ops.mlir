// RUN: tensor-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @dead_chain
// CHECK-NEXT: return %arg0
func.func @dead_chain(%x: tensor<?x4xf32>, %n: index) -> tensor<?x4xf32> {
  %t = td.tile %x [%n, 2] : tensor<?x4xf32> -> tensor<?x8xf32>
  %r = td.reshape view %t [-1, 5] : tensor<?x8xf32> -> tensor<?x5xf32>
  %i = td.nonzero %r : tensor<?x5xf32> -> tensor<?x2xi64>
  %c = td.contiguous %i : tensor<?x2xi64>
  %j:2 = td.nonzero_static %c size %n : tensor<?x2xi64> -> tensor<?x2xi64>, tensor<i64>
  return %x : tensor<?x4xf32>
}

// CHECK-LABEL: @used_for_its_size
// CHECK-NOT: td.tile
// CHECK: arith.muli
func.func @used_for_its_size(%x: tensor<?xf32>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %t = td.tile %x [%n] : tensor<?xf32> -> tensor<?xf32>
  %size = tensor.dim %t, %c0 : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: @count_keeps_the_counting
// CHECK-NEXT: td.count %
// CHECK-NEXT: td.nonzero_static
func.func @count_keeps_the_counting(%x: tensor<4xf32>) -> (index, tensor<i64>) {
  %c0 = arith.constant 0 : index
  %i = td.nonzero %x : tensor<4xf32> -> tensor<?x1xi64>
  %size = tensor.dim %i, %c0 : tensor<?x1xi64>
  %j, %count = td.nonzero_static %x size 2 : tensor<4xf32> -> tensor<2x1xi64>, tensor<i64>
  return %size, %count : index, tensor<i64>
}
