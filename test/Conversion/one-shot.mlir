// Upstream's bufferization takes td ops as they are.
//
// RUN: tensor-opt %s --one-shot-bufferize=bufferize-function-boundaries -o %t
// RUN: FileCheck %s < %t
// RUN: mlir-opt %t --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// RUN:       --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void --shared-libs=%runner_utils \
// RUN:   | FileCheck %s --check-prefix=RUNS

func.func private @printMemrefI64(tensor<*xi64> {bufferization.access = "read"})

// CHECK-LABEL: @write_through_view
// CHECK-NOT: memref.alloc
// CHECK: %[[VIEW:.*]] = memref.reinterpret_cast
// CHECK-NOT: memref.alloc
// CHECK: memref.store %{{.*}}, %[[VIEW]]
func.func @write_through_view(%x: tensor<2x3xi64>, %v: i64, %i: index) -> tensor<6xi64> {
  %flat = td.reshape view %x [6] : tensor<2x3xi64> -> tensor<6xi64>
  %written = tensor.insert %v into %flat[%i] : tensor<6xi64>
  return %written : tensor<6xi64>
}

// CHECK-LABEL: @source_is_read_later
// CHECK: memref.alloc
func.func @source_is_read_later(%x: tensor<2x3xi64>, %v: i64, %i: index) -> tensor<2x3xi64> {
  %turned = td.permute %x [1, 0] : tensor<2x3xi64> -> tensor<3x2xi64>
  %written = tensor.insert %v into %turned[%i, %i] : tensor<3x2xi64>
  %back = td.permute %written [1, 0] : tensor<3x2xi64> -> tensor<2x3xi64>
  %old = td.clone %x : tensor<2x3xi64>
  %both = tensor.insert_slice %back into %old[0, 0] [2, 3] [1, 1] : tensor<2x3xi64> into tensor<2x3xi64>
  %sum = linalg.add ins(%back, %x : tensor<2x3xi64>, tensor<2x3xi64>) outs(%both : tensor<2x3xi64>) -> tensor<2x3xi64>
  return %sum : tensor<2x3xi64>
}

func.func @print(%x: tensor<?xi64>) {
  %any = tensor.cast %x : tensor<?xi64> to tensor<*xi64>
  call @printMemrefI64(%any) : (tensor<*xi64>) -> ()
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %v = arith.constant 70 : i64
  %x = arith.constant dense<[[1, 0, 3], [4, 5, 0]]> : tensor<2x3xi64>

  // RUNS: [1, 70, 3, 4, 5, 0]
  %a = call @write_through_view(%x, %v, %c1) : (tensor<2x3xi64>, i64, index) -> tensor<6xi64>
  %a1 = tensor.cast %a : tensor<6xi64> to tensor<?xi64>
  call @print(%a1) : (tensor<?xi64>) -> ()

  // RUNS: [2, 6, 8, 75]
  %b = call @source_is_read_later(%x, %v, %c1) : (tensor<2x3xi64>, i64, index) -> tensor<2x3xi64>
  %b1 = td.masked_select %b, %x : tensor<2x3xi64>, tensor<2x3xi64> -> tensor<?xi64>
  call @print(%b1) : (tensor<?xi64>) -> ()

  // One element of a broadcast is written, and not all that share its memory.
  // RUNS: [1, 1, 1, 70, 0, 0]
  %found = td.nonzero %x : tensor<2x3xi64> -> tensor<?x2xi64>
  %column = td.slice %found dim 0 [2, 3, 1] : tensor<?x2xi64> -> tensor<1x2xi64>
  %upright = td.permute %column [1, 0] : tensor<1x2xi64> -> tensor<2x1xi64>
  %wide = td.expand %upright [2, 3] : tensor<2x1xi64> -> tensor<2x3xi64>
  %c0 = arith.constant 0 : index
  %c = tensor.insert %v into %wide[%c1, %c0] : tensor<2x3xi64>
  %c2 = td.reshape auto %c [-1] : tensor<2x3xi64> -> tensor<?xi64>
  call @print(%c2) : (tensor<?xi64>) -> ()
  return
}
