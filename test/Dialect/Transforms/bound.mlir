// RUN: tensor-opt %s --split-input-file --td-bound=capacity=10 --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @padded
// CHECK-SAME: -> (tensor<?x4xf32> {abi.true_sizes = array<i64: 0, -1>}, tensor<1xi64>)
// CHECK: %[[TEN:.*]] = arith.constant 10 : index
// CHECK: td.count %arg1 capacity %[[TEN]]
// CHECK: tensor.insert_slice
func.func @padded(%x: tensor<99x4xf32>, %m: tensor<99xi1>) -> tensor<?x4xf32> {
  %0 = td.masked_select rows %x, %m : tensor<99x4xf32>, tensor<99xi1> -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// -----

func.func @number(%m: tensor<99xi1>) -> index {
  %n, %flags = td.count %m : tensor<99xi1> -> tensor<99xi1>
  // expected-error @+1 {{result 0 is a number that follows from a count}}
  return %n : index
}

// -----

func.func @item(%x: tensor<f32>) -> f32 {
  // expected-error @+1 {{makes the host wait, which bounded mode forbids}}
  %0 = tensor.extract %x[] : tensor<f32>
  return %0 : f32
}

// -----

// expected-error @+1 {{it must have one block and no callers}}
func.func private @called(%m: tensor<9xi1>) -> tensor<?x1xi64> {
  %0 = td.nonzero %m : tensor<9xi1> -> tensor<?x1xi64>
  return %0 : tensor<?x1xi64>
}
func.func @caller(%m: tensor<9xi1>) {
  %0 = call @called(%m) : (tensor<9xi1>) -> tensor<?x1xi64>
  return
}

// -----

func.func @unknown_arithmetic(%m: tensor<9xi1>, %x: tensor<1xf32>) -> tensor<?xf32> {
  %n, %flags = td.count %m : tensor<9xi1> -> tensor<9xi1>
  %size = arith.shli %n, %n : index
  %0 = td.tile %x [%size] : tensor<1xf32> -> tensor<?xf32>
  // expected-error @+1 {{bounded mode cannot tell how large a size here can be}}
  return %0 : tensor<?xf32>
}
