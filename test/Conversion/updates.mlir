// RUN: tensor-opt %s --split-input-file --verify-diagnostics --td-optimize \
// RUN:   --convert-td-to-linalg=kernel-ops --td-bufferize --td-update-in-place | FileCheck %s

// CHECK-LABEL: @two_scatters(%arg0: memref<9x8xf32> {abi.updated}
// CHECK-NOT: linalg.generic
// CHECK-COUNT-2: tdk.scatter
// CHECK-NOT: linalg.generic
func.func @two_scatters(%x: tensor<9x8xf32>, %i: tensor<2xi64>, %j: tensor<2xi64>, %v: tensor<2x8xf32>)
    -> (tensor<9x8xf32> {td.updates = 0}) {
  %a = td.scatter %v into %x[%i] dims [0] : tensor<2x8xf32> into tensor<9x8xf32>, tensor<2xi64> -> tensor<9x8xf32>
  %b = td.scatter accumulate %v into %a[%j] dims [0] : tensor<2x8xf32> into tensor<9x8xf32>, tensor<2xi64> -> tensor<9x8xf32>
  return %b : tensor<9x8xf32>
}

// -----

// Only the new row is copied.
// CHECK-LABEL: @slice
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
func.func @slice(%x: tensor<9x8xf32>, %v: tensor<1x8xf32>) -> (tensor<9x8xf32> {td.updates = 0}) {
  %new = tensor.insert_slice %v into %x[4, 0] [1, 8] [1, 1] : tensor<1x8xf32> into tensor<9x8xf32>
  return %new : tensor<9x8xf32>
}

// -----

// A point reads what another writes.
// CHECK-LABEL: @transposed
// CHECK: linalg.generic
// CHECK: linalg.generic {{.*}} outs(%arg0
func.func @transposed(%x: tensor<8x8xf32>) -> (tensor<8x8xf32> {td.updates = 0}) {
  %t = td.permute %x [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  %sum = arith.addf %x, %t : tensor<8x8xf32>
  return %sum : tensor<8x8xf32>
}

// -----

// updates.C4
// expected-error @+1 {{no other function can call it}}
func.func @callee(%x: tensor<8xf32>) -> (tensor<8xf32> {td.updates = 0}) {
  return %x : tensor<8xf32>
}
func.func @caller(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = call @callee(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
