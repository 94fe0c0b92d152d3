// What the conversion leaves, upstream's tools can finish and run.
//
// RUN: tensor-opt %s --convert-td-to-linalg \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:       --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// RUN:       --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void --shared-libs=%runner_utils | FileCheck %s

func.func private @printMemrefI64(tensor<*xi64>)

func.func @find(%x: tensor<?x2xi64>, %n: index) -> tensor<?x2xi64> {
  %0 = td.permute %x [1, 0] : tensor<?x2xi64> -> tensor<2x?xi64>
  %1 = td.tile %0 [%n] : tensor<2x?xi64> -> tensor<2x?xi64>
  %2 = td.nonzero %1 : tensor<2x?xi64> -> tensor<?x2xi64>
  return %2 : tensor<?x2xi64>
}

func.func @index(%x: tensor<?x2xi64>, %i: tensor<3xi64>) -> tensor<?xi64> {
  %0 = td.gather %x[%i] dims [0] : tensor<?x2xi64>, tensor<3xi64> -> tensor<3x2xi64>
  %1 = td.scatter accumulate %0 into %x[%i] dims [0]
      : tensor<3x2xi64> into tensor<?x2xi64>, tensor<3xi64> -> tensor<?x2xi64>
  %2 = td.masked_scatter %1, %1, %0 : tensor<?x2xi64>, tensor<?x2xi64>, tensor<3x2xi64> -> tensor<?x2xi64>
  %3 = td.masked_select %1, %2 : tensor<?x2xi64>, tensor<?x2xi64> -> tensor<?xi64>
  %4 = td.cumsum %3 dim 0 : tensor<?xi64>
  return %4 : tensor<?xi64>
}

// CHECK: sizes = [4, 2] strides = [1, 4]
// CHECK-NEXT: [0, 2],
// CHECK-NEXT: [0, 5],
// CHECK-NEXT: [1, 0],
// CHECK-NEXT: [1, 3]]
func.func @main() {
  %c2 = arith.constant 2 : index
  %x = arith.constant dense<[[0, 7], [0, 0], [9, 0]]> : tensor<3x2xi64>
  %0 = tensor.cast %x : tensor<3x2xi64> to tensor<?x2xi64>
  %1 = call @find(%0, %c2) : (tensor<?x2xi64>, index) -> tensor<?x2xi64>
  %2 = tensor.cast %1 : tensor<?x2xi64> to tensor<*xi64>
  call @printMemrefI64(%2) : (tensor<*xi64>) -> ()

  // CHECK: sizes = [1]
  // CHECK-NEXT: [14]
  %i = arith.constant dense<[-1, 2, 0]> : tensor<3xi64>
  %3 = call @index(%0, %i) : (tensor<?x2xi64>, tensor<3xi64>) -> tensor<?xi64>
  %4 = tensor.cast %3 : tensor<?xi64> to tensor<*xi64>
  call @printMemrefI64(%4) : (tensor<*xi64>) -> ()
  return
}
