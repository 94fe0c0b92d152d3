// RUN: tensor-opt %s --canonicalize | FileCheck %s

!d = tensor<?x?xf32>

// CHECK-LABEL: @constants_and_casts
// CHECK-NEXT: td.tile %arg0 [2, 3] : tensor<4x6xf32> -> tensor<8x18xf32>
// CHECK-NEXT: td.reshape auto %{{.*}} [8, 2, -1] : tensor<8x18xf32> -> tensor<8x2x9xf32>
// CHECK-NEXT: tensor.cast
func.func @constants_and_casts(%x: tensor<4x6xf32>) -> tensor<?x?x?xf32> {
  %c2 = arith.constant 2 : index
  %0 = tensor.cast %x : tensor<4x6xf32> to !d
  %1 = td.tile %0 [%c2, 3] : !d -> !d
  %2 = td.reshape auto %1 [0, %c2, -1] {zero_keeps_dim} : !d -> tensor<?x?x?xf32>
  return %2 : tensor<?x?x?xf32>
}

// CHECK-LABEL: @nonzero_of_nothing
// CHECK-NEXT: td.nonzero %arg0 : tensor<2x0x3xf32> -> tensor<0x3xi64>
func.func @nonzero_of_nothing(%x: tensor<2x0x3xf32>) -> tensor<?x?xi64> {
  %0 = td.nonzero %x : tensor<2x0x3xf32> -> tensor<?x?xi64>
  return %0 : tensor<?x?xi64>
}

// A rewrite never makes an op that does not verify.
// CHECK-LABEL: @certain_failure
// CHECK: td.tile %arg0 [%c-1]
// CHECK: tensor.cast
// CHECK: td.reshape
func.func @certain_failure(%x: tensor<4xf32>) -> (tensor<?xf32>, tensor<5xf32>) {
  %c = arith.constant -1 : index
  %0 = td.tile %x [%c] : tensor<4xf32> -> tensor<?xf32>
  %1 = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %2 = td.reshape auto %1 [5] : tensor<?xf32> -> tensor<5xf32>
  return %0, %2 : tensor<?xf32>, tensor<5xf32>
}
