// RUN: tensor-opt %s --canonicalize | FileCheck %s

!x = tensor<4x6xf32>
!d = tensor<?x?xf32>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !d) -> !d {
  %0 = td.permute %x [0, 1] : !d -> !d
  %1 = td.slice %0 dim 1 [0, 9223372036854775807, 1] : !d -> !d
  %2 = td.expand %1 [-1, -1] : !d -> !d
  %3 = td.reshape auto %2 [0, 0] {zero_keeps_dim} : !d -> !d
  return %3 : !d
}

// CHECK-LABEL: @equal_types_prove_nothing
// CHECK-NEXT: td.slice
// CHECK-NEXT: td.reshape
// CHECK-NEXT: td.slice
func.func @equal_types_prove_nothing(%x: !d, %y: !x, %n: index) -> (!d, !x) {
  %0 = td.slice %x dim 0 [0, 100, 1] : !d -> !d
  %1 = td.reshape auto %0 [%n, -1] : !d -> !d
  %2 = td.slice %y dim 0 [-1, -5, -1] : !x -> !x
  return %1, %2 : !d, !x
}

// CHECK-LABEL: @identity_copies_stay_fresh
// CHECK-NEXT: td.clone %arg0
// CHECK-NEXT: td.clone %arg0
func.func @identity_copies_stay_fresh(%x: !x) -> (!x, !x) {
  %0 = td.tile %x [1, 1] : !x -> !x
  %1 = td.reshape copy %x [4, 6] : !x -> !x
  return %0, %1 : !x, !x
}

// CHECK-LABEL: @permutes
// CHECK-NEXT: td.permute %arg0 [2, 1, 0]
// CHECK-NEXT: return
func.func @permutes(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = td.permute %x [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %1 = td.permute %0 [1, 0, 2] : tensor<3x4x2xf32> -> tensor<4x3x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: @tiles
// CHECK-NEXT: td.tile %arg0 [5, 2, 12]
// CHECK-NEXT: return
func.func @tiles(%x: !d) -> tensor<5x?x?xf32> {
  %0 = td.tile %x [3] : !d -> !d
  %1 = td.tile %0 [5, 2, 4] : !d -> tensor<5x?x?xf32>
  return %1 : tensor<5x?x?xf32>
}

// CHECK-LABEL: @tiles_at_run_time
// CHECK-NEXT: td.tile %arg0 [%arg2, %arg1]
// CHECK-NEXT: return
func.func @tiles_at_run_time(%x: !d, %m: index, %n: index) -> !d {
  %0 = td.tile %x [%m] : !d -> !d
  %1 = td.tile %0 [%n, 1] : !d -> !d
  return %1 : !d
}

// CHECK-LABEL: @slices
// CHECK-NEXT: td.slice %arg0 dim 1 [4, 1, -2]
// CHECK-NEXT: td.slice %arg1 dim 0 [5, 11, 6]
// CHECK-NEXT: return
func.func @slices(%x: !x, %y: !d) -> (tensor<4x2xf32>, !d) {
  %0 = td.slice %x dim 1 [-1, -7, -1] : !x -> !x
  %1 = td.slice %0 dim 1 [1, 4, 2] : !x -> tensor<4x2xf32>
  %2 = td.slice %y dim 0 [1, 20, 2] : !d -> !d
  %3 = td.slice %2 dim 0 [2, 5, 3] : !d -> !d
  return %1, %3 : tensor<4x2xf32>, !d
}

// CHECK-LABEL: @slices_that_do_not_compose
// CHECK-COUNT-3: td.slice
func.func @slices_that_do_not_compose(%x: !d) -> !d {
  %0 = td.slice %x dim 0 [1, 20, 2] : !d -> !d
  %1 = td.slice %0 dim 0 [-2, 5, 1] : !d -> !d
  %2 = td.slice %1 dim 1 [1, 5, 1] : !d -> !d
  return %2 : !d
}

// CHECK-LABEL: @expands
// CHECK-NEXT: td.expand %arg0 [2, 3, 5]
// CHECK-NEXT: return
func.func @expands(%x: tensor<1x1xf32>) -> tensor<2x3x5xf32> {
  %0 = td.expand %x [3, -1] : tensor<1x1xf32> -> tensor<3x1xf32>
  %1 = td.expand %0 [2, -1, 5] : tensor<3x1xf32> -> tensor<2x3x5xf32>
  return %1 : tensor<2x3x5xf32>
}

// CHECK-LABEL: @reshapes
// CHECK-NEXT: td.reshape view %arg0 [3, 8]
// CHECK-NEXT: td.reshape copy %arg0 [3, 8]
// CHECK-NEXT: td.reshape copy %arg0 [24]
// CHECK-NEXT: return
func.func @reshapes(%x: !x) -> (tensor<3x8xf32>, tensor<3x8xf32>, tensor<24xf32>) {
  %0 = td.reshape auto %x [24] : !x -> tensor<24xf32>
  %1 = td.reshape view %0 [3, 8] : tensor<24xf32> -> tensor<3x8xf32>
  %2 = td.reshape copy %x [24] : !x -> tensor<24xf32>
  %3 = td.reshape view %2 [3, 8] : tensor<24xf32> -> tensor<3x8xf32>
  %4 = td.clone %0 : tensor<24xf32>
  return %1, %3, %4 : tensor<3x8xf32>, tensor<3x8xf32>, tensor<24xf32>
}

// There and back again is the source only if no copy lies between.
// CHECK-LABEL: @round_trip_through_a_copy
// CHECK-NEXT: %[[COPY:.*]] = td.clone %arg0
// CHECK-NEXT: return %[[COPY]]
func.func @round_trip_through_a_copy(%x: !x {td.layout = #td.layout<order = [1, 0]>}) -> !x {
  %0 = td.reshape auto %x [24] : !x -> tensor<24xf32>
  %1 = td.reshape auto %0 [4, 6] : tensor<24xf32> -> !x
  return %1 : !x
}

// CHECK-LABEL: @inner_reshape_may_fail
// CHECK-COUNT-2: td.reshape
func.func @inner_reshape_may_fail(%x: !d) -> tensor<?xf32> {
  %0 = td.reshape auto %x [-1, 5] : !d -> tensor<?x5xf32>
  %1 = td.reshape auto %0 [-1] : tensor<?x5xf32> -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
