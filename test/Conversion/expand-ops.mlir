// RUN: tensor-opt %s --td-expand-ops | FileCheck %s

// CHECK-LABEL: @known_power
// CHECK-NOT: scf.while
// CHECK: arith.muli
// CHECK-NOT: math.ipowi
// CHECK: return
func.func @known_power(%x: vector<4xi32>) -> vector<4xi32> {
  %five = arith.constant dense<5> : vector<4xi32>
  %r = math.ipowi %x, %five : vector<4xi32>
  return %r : vector<4xi32>
}

// CHECK-LABEL: @unknown_power
// CHECK: scf.while
// CHECK-NOT: math.ipowi
// CHECK: return
func.func @unknown_power(%x: index, %n: index) -> index {
  %r = math.ipowi %x, %n : index
  return %r : index
}

// Bufferization and the schedules come first.
// CHECK-LABEL: @on_tensors
// CHECK-NEXT: math.absi
func.func @on_tensors(%x: tensor<4xi64>) -> tensor<4xi64> {
  %r = math.absi %x : tensor<4xi64>
  return %r : tensor<4xi64>
}
