// The lowering gives the tdk ops, and they are found again in their plain form.
// RUN: tensor-opt %s --td-optimize --convert-td-to-linalg=kernel-ops --td-bufferize | FileCheck %s
// RUN: tensor-opt %s --td-optimize --convert-td-to-linalg=report-values --td-bufferize | FileCheck %s
// RUN: tensor-opt %s --td-optimize --convert-td-to-linalg=kernel-ops --td-bufferize \
// RUN:   --td-kernels-to-linalg --td-linalg-to-kernels | FileCheck %s

// CHECK-LABEL: @selection
// CHECK-NOT: linalg.fill
// CHECK: tdk.count
// CHECK: tdk.size
// CHECK-NOT: linalg.fill
// CHECK: tdk.group
// CHECK-NEXT: tdk.compact
// CHECK-NEXT: linalg.generic
func.func @selection(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = td.masked_select %x, %x : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @running_sum
// CHECK-NOT: linalg.fill
// CHECK: tdk.scan addf {{.*}} start(%{{.*}} : f64)
func.func @running_sum(%x: tensor<99xf32>) -> tensor<99xf32> {
  %r = td.cumsum %x dim 0 : tensor<99xf32>
  return %r : tensor<99xf32>
}

// CHECK-LABEL: @scatter
// CHECK: tdk.scatter {{.*}} distinct [1]
// CHECK: tdk.check %{{.*}}, "scatter: the index {} is out of range {{.*}}" (%{{.*}}, %{{.*}}) {code = 5 : i32, continues}
// CHECK: memref.store
func.func @scatter(%x: tensor<9x4xf32>, %i: tensor<3xi64>, %v: tensor<3x4xf32>) -> tensor<9x4xf32> {
  %r = td.scatter %v into %x[%i] dims [0] : tensor<3x4xf32> into tensor<9x4xf32>, tensor<3xi64> -> tensor<9x4xf32>
  return %r : tensor<9x4xf32>
}

// CHECK-LABEL: @reduction
// CHECK-NOT: linalg.fill
// CHECK: tdk.reduce maxs {{.*}} start(
func.func @reduction(%x: tensor<99xi32>) -> tensor<i32> {
  %start = arith.constant dense<0> : tensor<i32>
  %r = linalg.reduce { arith.maxsi } ins(%x : tensor<99xi32>) outs(%start : tensor<i32>) dimensions = [0]
  return %r : tensor<i32>
}

// Its order matters.
// CHECK-LABEL: @differences
// CHECK-NOT: tdk.reduce
// CHECK: return
func.func @differences(%x: tensor<99xi32>) -> tensor<i32> {
  %start = arith.constant dense<0> : tensor<i32>
  %r = linalg.reduce { arith.subi } ins(%x : tensor<99xi32>) outs(%start : tensor<i32>) dimensions = [0]
  return %r : tensor<i32>
}

// The second op reads what the first writes, whatever their marks say.
// CHECK-LABEL: @dependent_ops
// CHECK-NOT: tdk.group
// CHECK: return
func.func @dependent_ops(%x: memref<9xf32>, %y: memref<9xf32>, %z: memref<9xf32>) {
  linalg.copy {abi.batch = array<i64: 0, 2>} ins(%x : memref<9xf32>) outs(%y : memref<9xf32>)
  linalg.copy {abi.batch = array<i64: 1, 2>} ins(%y : memref<9xf32>) outs(%z : memref<9xf32>)
  return
}
