// LLVM's loop vectorizer does not run, so a schedule that emits no vectors is scalar.
// RUN: tensor-opt %s --split-input-file --td-to-cpu | FileCheck %s

// CHECK-LABEL: llvm.func internal @reduce
// CHECK: llvm.fadd {{.*}} : vector<32xf64>
// CHECK: llvm.fadd {{.*}} : vector<16xf64>
// CHECK: llvm.fadd {{.*}} : vector<8xf64>
func.func @along_rows(%x: tensor<8x500xf32>, %start: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<8x500xf32>) outs(%start : tensor<8xf32>) dimensions = [1]
  return %r : tensor<8xf32>
}

// -----

// CHECK-LABEL: llvm.func internal @scan
// CHECK: llvm.add {{.*}} : vector<16xi32>
func.func @across_rows(%x: tensor<50x500xi32>) -> tensor<50x500xi32> {
  %r = td.cumsum %x dim 0 : tensor<50x500xi32>
  return %r : tensor<50x500xi32>
}

// -----

// CHECK-LABEL: llvm.func internal @select_write
// CHECK: llvm.udiv {{.*}} : vector<8xi32>
// CHECK: llvm.store {{.*}} : vector<8xi64>
func.func @coordinates(%x: tensor<50x50x50xi1>) -> tensor<?x3xi64> {
  %r = td.nonzero %x : tensor<50x50x50xi1> -> tensor<?x3xi64>
  return %r : tensor<?x3xi64>
}
