// RUN: tensor-opt %s --td-eliminate-contiguous | FileCheck %s
// RUN: tensor-opt %s --canonicalize | FileCheck %s
// RUN: tensor-opt %s --td-optimize="fuse=false" | FileCheck %s

!t = tensor<4x4xf32>
!h = tensor<4x2xf32>
!d = tensor<?x?xf32>

// CHECK-LABEL: @dense_already
// CHECK-NEXT: return %arg0
func.func @dense_already(%x: !d) -> !d {
  %0 = td.contiguous %x : !d
  return %0 : !d
}

// CHECK-LABEL: @before_a_matrix_product
// CHECK-NOT: td.contiguous
func.func @before_a_matrix_product(%x: !t, %init: !t) -> !t {
  %0 = td.permute %x [1, 0] : !t -> !t
  %1 = td.contiguous %0 : !t
  %2 = linalg.matmul ins(%1, %x : !t, !t) outs(%init : !t) -> !t
  return %2 : !t
}

// CHECK-LABEL: @before_elementwise_work
// CHECK-NOT: td.contiguous
// CHECK: td.reshape view
func.func @before_elementwise_work(%x: tensor<4xf32>) -> tensor<16xf32> {
  %0 = td.expand %x [4, 4] : tensor<4xf32> -> !t
  %1 = td.contiguous %0 : !t
  %2 = math.sin %1 : !t
  %3 = td.reshape view %2 [16] : !t -> tensor<16xf32>
  return %3 : tensor<16xf32>
}

// CHECK-LABEL: @through_dynamic_views
// CHECK-NOT: td.contiguous
func.func @through_dynamic_views(%x: tensor<?x8xf32>, %n: index) -> tensor<?x3xi64> {
  %0 = td.permute %x [1, 0] : tensor<?x8xf32> -> tensor<8x?xf32>
  %1 = td.contiguous %0 : tensor<8x?xf32>
  %2 = td.reshape view %1 [2, 4, -1] : tensor<8x?xf32> -> tensor<2x4x?xf32>
  %3 = td.slice %2 dim 2 [%n, -1, 2] : tensor<2x4x?xf32> -> tensor<2x4x?xf32>
  %4 = td.nonzero %3 : tensor<2x4x?xf32> -> tensor<?x3xi64>
  return %4 : tensor<?x3xi64>
}

// CHECK-LABEL: @two_slices_that_are_copied
// CHECK-NEXT: td.permute
// CHECK-NEXT: td.slice
// CHECK-COUNT-2: td.contiguous
// CHECK-NEXT: return
func.func @two_slices_that_are_copied(%x: !t) -> (!h, !h) {
  %0 = td.permute %x [1, 0] : !t -> !t
  %1 = td.contiguous %0 : !t
  %2 = td.slice %1 dim 1 [0, 2, 1] : !t -> !h
  %3 = td.slice %1 dim 1 [2, 4, 1] : !t -> !h
  %4 = td.contiguous %2 : !h
  %5 = td.contiguous %3 : !h
  return %4, %5 : !h, !h
}

// CHECK-LABEL: @two_slices_of_one_copy
// CHECK: td.contiguous
// CHECK-NEXT: td.slice
// CHECK-NOT: td.contiguous
func.func @two_slices_of_one_copy(%x: !t) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
  %0 = td.permute %x [1, 0] : !t -> !t
  %1 = td.contiguous %0 : !t
  %2 = td.slice %1 dim 0 [0, 2, 1] : !t -> tensor<2x4xf32>
  %3 = td.slice %1 dim 0 [2, 4, 1] : !t -> tensor<2x4xf32>
  %4 = td.contiguous %2 : tensor<2x4xf32>
  %5 = td.contiguous %3 : tensor<2x4xf32>
  return %4, %5 : tensor<2x4xf32>, tensor<2x4xf32>
}

// CHECK-LABEL: @copy_of_a_private_copy
// CHECK-NEXT: %[[TILE:.*]] = td.tile
// CHECK-NEXT: return %[[TILE]]
func.func @copy_of_a_private_copy(%x: !d) -> !d {
  %0 = td.tile %x [2, 2] : !d -> !d
  %1 = td.clone %0 : !d
  %2 = td.contiguous %1 : !d
  return %2 : !d
}

// CHECK-LABEL: @copies_become_views
// CHECK-NEXT: td.reshape view
// CHECK-NEXT: td.expand %{{.*}} [3, -1]
func.func @copies_become_views(%x: !t) -> tensor<3x16xf32> {
  %0 = td.reshape copy %x [16] : !t -> tensor<16xf32>
  %1 = td.tile %0 [3, 1] : tensor<16xf32> -> tensor<3x16xf32>
  %2 = arith.negf %1 : tensor<3x16xf32>
  return %2 : tensor<3x16xf32>
}

// The second copy would do nothing without the first, and must not alias %x.
// CHECK-LABEL: @there_and_back
// CHECK-NOT: td.contiguous
// CHECK: %[[COPY:.*]] = td.clone
// CHECK-NEXT: return %[[COPY]]
func.func @there_and_back(%x: !t) -> !t {
  %0 = td.permute %x [1, 0] : !t -> !t
  %1 = td.contiguous %0 : !t
  %2 = td.permute %1 [1, 0] : !t -> !t
  %3 = td.contiguous %2 : !t
  return %3 : !t
}

// CHECK-LABEL: @kept_for_its_strides
// CHECK: td.contiguous
func.func @kept_for_its_strides(%x: !t) -> !t {
  %0 = td.permute %x [1, 0] : !t -> !t
  %1 = td.contiguous %0 : !t
  return %1 : !t
}

// CHECK-LABEL: @kept_for_a_view
// CHECK: td.contiguous
func.func @kept_for_a_view(%x: !d) -> tensor<?x1xi64> {
  %0 = td.permute %x [1, 0] : !d -> !d
  %1 = td.contiguous %0 : !d
  %2 = td.reshape view %1 [-1] : !d -> tensor<?xf32>
  %3 = td.nonzero %2 : tensor<?xf32> -> tensor<?x1xi64>
  return %3 : tensor<?x1xi64>
}

// CHECK-LABEL: @kept_apart_from_an_argument
// CHECK: td.clone
func.func @kept_apart_from_an_argument(%x: !t) -> !h {
  %0 = td.clone %x : !t
  %1 = td.slice %0 dim 1 [0, 2, 1] : !t -> !h
  return %1 : !h
}

// CHECK-LABEL: @kept_apart_from_each_other
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: %[[COPY:.*]] = td.clone %[[SUM]]
// CHECK-NEXT: return {{.*}}%[[COPY]]
func.func @kept_apart_from_each_other(%x: !t) -> (!t, !t) {
  %0 = arith.addf %x, %x : !t
  %1 = td.clone %0 : !t
  %2 = td.clone %0 : !t
  return %1, %2 : !t, !t
}

// CHECK-LABEL: @kept_so_that_the_rest_is_freed
// CHECK: td.clone
func.func @kept_so_that_the_rest_is_freed(%x: !t) -> tensor<2x4xf32> {
  %0 = arith.addf %x, %x : !t
  %1 = td.slice %0 dim 0 [0, 2, 1] : !t -> tensor<2x4xf32>
  %2 = td.clone %1 : tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}

func.func private @unknown(!t)

// CHECK-LABEL: @kept_for_a_call_and_a_destination
// CHECK-COUNT-2: td.clone
func.func @kept_for_a_call_and_a_destination(%x: !t) -> !t {
  %0 = td.clone %x : !t
  call @unknown(%0) : (!t) -> ()
  %1 = td.clone %x : !t
  %2 = linalg.matmul ins(%x, %x : !t, !t) outs(%1 : !t) -> !t
  return %2 : !t
}

// CHECK-LABEL: @kept_for_each_iteration
// CHECK: scf.for
// CHECK-NEXT: td.clone
func.func @kept_for_each_iteration(%x: !t, %begin: index, %end: index) {
  %0 = td.tile %x [1, 2] : !t -> tensor<4x8xf32>
  scf.for %i = %begin to %end step %end {
    %1 = td.clone %0 : tensor<4x8xf32>
    %2 = td.slice %1 dim 1 [0, 4, 1] : tensor<4x8xf32> -> !t
    func.call @unknown(%2) : (!t) -> ()
  }
  return
}

// To an expand, -1 would be no error.
// CHECK-LABEL: @repeat_that_may_be_negative
// CHECK-NEXT: td.tile
func.func @repeat_that_may_be_negative(%x: tensor<1xf32>, %n: index) -> tensor<?xf32> {
  %0 = td.tile %x [%n] : tensor<1xf32> -> tensor<?xf32>
  %1 = arith.addf %0, %0 : tensor<?xf32>
  return %1 : tensor<?xf32>
}
