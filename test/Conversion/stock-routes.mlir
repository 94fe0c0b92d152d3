// Upstream's tools can finish and run the sorts and the ragged ops too, and ours
// read the same text.
//
// DEFINE: %{finish} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// DEFINE:     --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void --shared-libs=%runner_utils
// RUN: tensor-opt %s --convert-td-to-linalg | %{finish} | FileCheck %s
// RUN: tensor-opt %s --convert-td-to-linalg | mlir-opt --canonicalize --cse | %{finish} | FileCheck %s
// RUN: tensor-opt %s --convert-td-to-linalg | tensor-opt --td-bufferize --td-linalg-to-kernels \
// RUN:   | FileCheck %s --check-prefix=KERNELS

// KERNELS: tdk.sort
// KERNELS: memref.atomic_rmw mulf
// KERNELS: tdk.suppress

!list = tensor<?xi64>
!floats = tensor<?xf32>

func.func private @printMemrefI64(tensor<*xi64>)
func.func private @printMemrefF32(tensor<*xf32>)

func.func private @show(%x: !list) {
  %any = tensor.cast %x : !list to tensor<*xi64>
  call @printMemrefI64(%any) : (tensor<*xi64>) -> ()
  return
}

func.func @main() {
  %two = arith.constant 2 : index
  %constant = arith.constant dense<[3, 0, 3, 1, 2]> : tensor<5xi64>
  %x = tensor.cast %constant : tensor<5xi64> to !list

  // CHECK: [1, 3, 4, 0, 2]
  %sorted, %order = td.sort %x dim 0 : !list -> !list, !list
  call @show(%order) : (!list) -> ()
  // CHECK: [0, 2]
  %best, %places = td.sort %x dim 0 descending take %two : !list -> !list, !list
  call @show(%places) : (!list) -> ()
  // CHECK: [5, 1, 5, 2, 3]
  %ends = td.searchsorted right %sorted, %x : !list, !list -> !list
  call @show(%ends) : (!list) -> ()
  // CHECK: [3, 0, 3, 1, 2]
  // CHECK: [1, 1, 1, 2]
  %values, %inverse, %counts = td.unique %x : !list -> !list, !list, !list
  call @show(%inverse) : (!list) -> ()
  call @show(%counts) : (!list) -> ()
  // CHECK: [0, 1, 1, 1, 0, 2]
  %bins = td.bincount %ends : !list -> !list
  call @show(%bins) : (!list) -> ()
  // CHECK: [0, 0, 0, 2, 2, 2, 3, 4, 4]
  %total = td.total %x : !list
  %rows = td.repeat_interleave %x size %total : !list -> !list
  call @show(%rows) : (!list) -> ()
  // CHECK: [3, 0, 3, 0]
  %sums = td.segment_reduce sum %x by %sorted : !list, !list -> !list
  call @show(%sums) : (!list) -> ()
  // CHECK: [3, 0, 2, 1, 2]
  %highest = td.scatter reduce max %order into %x[%x] dims [0] : !list into !list, !list -> !list
  %lowest = td.scatter reduce min %order into %highest[%x] dims [0] : !list into !list, !list -> !list
  call @show(%lowest) : (!list) -> ()
  // CHECK: [0, 0, 6, 9, 2]
  %same = arith.constant dense<[3.0, 0.0, 3.0, 1.0, 2.0]> : tensor<5xf32>
  %numbers = tensor.cast %same : tensor<5xf32> to !floats
  %products = td.scatter reduce product %numbers into %numbers[%x] dims [0] : !floats into !floats, !list -> !floats
  %any = tensor.cast %products : !floats to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  // The third box overlaps only one that is suppressed, and the last is of another group.
  // CHECK: [1, 0, 1, 1]
  %boxes = arith.constant dense<[[0.0, 0.0, 4.0, 1.0], [1.0, 0.0, 5.0, 1.0], [2.0, 0.0, 6.0, 1.0],
                                 [2.0, 0.0, 6.0, 1.0]]> : tensor<4x4xf32>
  %groups = arith.constant dense<[7, 7, 7, 2]> : tensor<4xi64>
  %half = arith.constant 0.5 : f64
  %kept = td.suppress %boxes by %groups above %half : tensor<4x4xf32>, tensor<4xi64> -> tensor<4xi1>
  %nothing = arith.constant dense<0> : tensor<4xi64>
  %ones = linalg.map ins(%kept : tensor<4xi1>) outs(%nothing : tensor<4xi64>) (%flag: i1, %old: i64) {
    %one = arith.extui %flag : i1 to i64
    linalg.yield %one : i64
  }
  %flags = tensor.cast %ones : tensor<4xi64> to !list
  call @show(%flags) : (!list) -> ()
  return
}
