// RUN: tensor-opt %s --canonicalize | FileCheck %s

!c = tensor<2x2xi8>

// CHECK-LABEL: @copies
// CHECK-DAG: dense<{{\[}}[1, 2, 1, 2], [0, 4, 0, 4]]>
// CHECK-DAG: dense<{{\[}}[1, 0], [2, 4]]>
// CHECK-DAG: dense<[1, 2, 0, 4]>
// CHECK-NOT: td.
func.func @copies() -> (tensor<2x4xi8>, !c, tensor<4xi8>) {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.tile %c [2] : !c -> tensor<2x4xi8>
  %1 = td.permute %c [1, 0] : !c -> !c
  %2 = td.contiguous %1 : !c
  %3 = td.reshape view %c [4] : !c -> tensor<4xi8>
  return %0, %2, %3 : tensor<2x4xi8>, !c, tensor<4xi8>
}

// A constant would be row-major.
// CHECK-LABEL: @returned_view_keeps_its_strides
// CHECK: td.permute
func.func @returned_view_keeps_its_strides() -> !c {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.permute %c [1, 0] : !c -> !c
  return %0 : !c
}

// CHECK-LABEL: @view_that_is_only_read
// CHECK-NEXT: dense<{{\[}}[2, 1], [4, 0]]>
// CHECK-NEXT: arith.addi
func.func @view_that_is_only_read(%x: !c) -> !c {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.slice %c dim 1 [1, -3, -1] : !c -> !c
  %1 = arith.addi %x, %0 : !c
  return %1 : !c
}

// CHECK-LABEL: @selections
// CHECK-DAG: %[[COLUMNS:.*]] = arith.constant dense<{{\[}}[0, 0, 1], [0, 1, 1]]>
// CHECK-DAG: dense<{{\[}}[0, 0], [0, 1], [1, 1], [-1, -1]]>
// CHECK-DAG: dense<3> : tensor<i64>
// CHECK: td.permute %[[COLUMNS]] [1, 0]
// CHECK-NOT: td.
func.func @selections() -> (tensor<?x2xi64>, tensor<4x2xi64>, tensor<i64>) {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.nonzero %c : !c -> tensor<?x2xi64>
  %1:2 = td.nonzero_static %c size 4 : !c -> tensor<4x2xi64>, tensor<i64>
  return %0, %1#0, %1#1 : tensor<?x2xi64>, tensor<4x2xi64>, tensor<i64>
}

// CHECK-LABEL: @too_large
// CHECK: td.tile
func.func @too_large() -> tensor<256x258xi8> {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.tile %c [128, 129] : !c -> tensor<256x258xi8>
  return %0 : tensor<256x258xi8>
}

// CHECK-LABEL: @results_that_share
// CHECK: td.clone
func.func @results_that_share() -> (!c, !c) {
  %c = arith.constant dense<[[1, 2], [0, 4]]> : !c
  %0 = td.clone %c : !c
  return %0, %0 : !c, !c
}
