// RUN: tensor-compile %s --emit=ptx -o /dev/null --mlir-print-ir-after=td-place-waits 2>&1 | FileCheck %s --check-prefix=IR
// RUN: tensor-run %s --target=gpu-sim --input=1 --mlir-print-ir-after=td-place-waits 2>&1 | FileCheck %s --check-prefix=IR
// IR: IR Dump After PlaceWaitsPass
// IR: tdk.count

// RUN: tensor-compile %s --emit=llvm -o /dev/null --mlir-timing 2>&1 | FileCheck %s --check-prefix=TIME
// RUN: tensor-run %s --target=cpu --input=1 --mlir-timing 2>&1 | FileCheck %s --check-prefix=TIME
// TIME: OptimizePass
// TIME: ConvertLinalgToCPUPass

// RUN: not tensor-run %s --input=1 '--remarks-filter=(' 2>&1 | FileCheck %s --check-prefix=FILTER
// FILTER: error: --remarks-filter is not a regular expression

func.func @main(%x: tensor<f32>) -> tensor<?x1xi64> {
  %row = td.tile %x [3] : tensor<f32> -> tensor<3xf32>
  %r = td.nonzero %row : tensor<3xf32> -> tensor<?x1xi64>
  return %r : tensor<?x1xi64>
}
