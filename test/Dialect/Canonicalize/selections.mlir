// RUN: tensor-opt %s --canonicalize | FileCheck %s

!list = tensor<?xi64>
!column = tensor<?x1xi64>

// CHECK-LABEL: @gather_by_nonzero
// CHECK-NEXT: td.masked_select rows %arg0, %arg1
// CHECK-NEXT: return
// CHECK-LABEL: @columns_swapped
// CHECK: td.gather
func.func @gather_by_nonzero(%x: tensor<4x4x8xf32>, %m: tensor<4x4xi1>) -> tensor<?x8xf32> {
  %0 = td.nonzero %m : tensor<4x4xi1> -> tensor<?x2xi64>
  %1 = td.slice %0 dim 1 [0, 1, 1] : tensor<?x2xi64> -> !column
  %2 = td.slice %0 dim 1 [1, 2, 1] : tensor<?x2xi64> -> !column
  %i = td.reshape view %1 [-1] : !column -> !list
  %j = td.reshape view %2 [-1] : !column -> !list
  %r = td.gather %x[%i, %j] dims [0, 1] : tensor<4x4x8xf32>, !list, !list -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

func.func @columns_swapped(%x: tensor<4x4xf32>, %m: tensor<4x4xi1>) -> tensor<?xf32> {
  %0 = td.nonzero %m : tensor<4x4xi1> -> tensor<?x2xi64>
  %1 = td.slice %0 dim 1 [0, 1, 1] : tensor<?x2xi64> -> !column
  %2 = td.slice %0 dim 1 [1, 2, 1] : tensor<?x2xi64> -> !column
  %i = td.reshape view %1 [-1] : !column -> !list
  %j = td.reshape view %2 [-1] : !column -> !list
  %r = td.gather %x[%j, %i] dims [0, 1] : tensor<4x4xf32>, !list, !list -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// A selection would reject a mask that is shorter, and a gather does not.
// CHECK-LABEL: @sizes_may_differ
// CHECK: td.gather
func.func @sizes_may_differ(%x: tensor<?xf32>, %m: tensor<?xi1>) -> tensor<?xf32> {
  %0 = td.nonzero %m : tensor<?xi1> -> !column
  %i = td.reshape view %0 [-1] : !column -> !list
  %r = td.gather %x[%i] dims [0] : tensor<?xf32>, !list -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @mask_within_a_group
// CHECK: td.gather
func.func @mask_within_a_group(%x: tensor<8xf32>) -> tensor<?xf32> {
  %found = td.fusion -> !column {
    %mask = arith.addf %x, %x : tensor<8xf32>
    %rows = td.nonzero %mask : tensor<8xf32> -> !column
    td.yield %rows : !column
  }
  %list = td.reshape view %found [-1] : !column -> !list
  %r = td.gather %x[%list] dims [0] : tensor<8xf32>, !list -> tensor<?xf32>
  return %r : tensor<?xf32>
}
