// What the conversion leaves, upstream's tools can finish and run.
//
// DEFINE: %{finish} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// DEFINE:     --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void --shared-libs=%runner_utils
// RUN: tensor-opt %s --convert-td-to-linalg | %{finish} | FileCheck %s
// RUN: tensor-opt %s --convert-td-to-linalg | mlir-opt --canonicalize --cse | %{finish} | FileCheck %s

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

// The last two ops could both write to the view's buffer.
func.func @reuse(%x: tensor<3xi64>) -> (tensor<3xi64>, tensor<3xi64>) {
  %e = tensor.empty() : tensor<3xi64>
  %0 = linalg.add ins(%x, %x : tensor<3xi64>, tensor<3xi64>) outs(%e : tensor<3xi64>) -> tensor<3xi64>
  %1 = td.slice %0 dim 0 [-1, -4, -1] : tensor<3xi64> -> tensor<3xi64>
  %2 = linalg.mul ins(%x, %x : tensor<3xi64>, tensor<3xi64>) outs(%e : tensor<3xi64>) -> tensor<3xi64>
  %3 = linalg.sub ins(%2, %x : tensor<3xi64>, tensor<3xi64>) outs(%0 : tensor<3xi64>) -> tensor<3xi64>
  return %1, %3 : tensor<3xi64>, tensor<3xi64>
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

  // CHECK: sizes = [3]
  // CHECK-NEXT: [0, 4, -2]
  %5:2 = call @reuse(%i) : (tensor<3xi64>) -> (tensor<3xi64>, tensor<3xi64>)
  %6 = tensor.cast %5#0 : tensor<3xi64> to tensor<*xi64>
  call @printMemrefI64(%6) : (tensor<*xi64>) -> ()
  return
}
