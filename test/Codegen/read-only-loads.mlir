// RUN: tensor-opt %s --split-input-file --td-to-gpu | FileCheck %s

// CHECK-LABEL: func.func @fresh_result
// CHECK-NOT: llvm.load %{{[0-9]+}} {
// CHECK: llvm.load %{{[0-9]+}} invariant
// CHECK-NOT: llvm.load %{{[0-9]+}} {
func.func @fresh_result(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %r = arith.negf %x : tensor<4096xf32>
  return %r : tensor<4096xf32>
}

// -----

// CHECK-LABEL: func.func @arguments_may_overlap
// CHECK-NOT: invariant
// CHECK: llvm.load %{{[0-9]+}} {
// CHECK-NOT: invariant
func.func @arguments_may_overlap(%x: memref<4096xf32>, %y: memref<4096xf32>) {
  linalg.negf ins(%x : memref<4096xf32>) outs(%y : memref<4096xf32>)
  return
}

// -----

// CHECK-LABEL: func.func @in_place
// CHECK-NOT: invariant
// CHECK: llvm.load %{{[0-9]+}} {
// CHECK-NOT: invariant
func.func @in_place() -> memref<4096xf32> {
  %x = memref.alloc() : memref<4096xf32>
  linalg.negf ins(%x : memref<4096xf32>) outs(%x : memref<4096xf32>)
  return %x : memref<4096xf32>
}
