// REQUIRES: plugin
// DEFINE: %{opt} = mlir-opt %with_plugin %s
// RUN: %{opt} -p 'builtin.module(convert-to-td,td-optimize)' | FileCheck %s
// RUN: %{opt} -p 'builtin.module(td-from-tosa,td-optimize,td-to-nvvm{chip=sm_90})' | FileCheck %s --check-prefix=PTX
// RUN: %{opt} -p 'builtin.module(td-from-tosa,td-to-cpu)' | FileCheck %s --check-prefix=CPU
// RUN: %{opt} -p 'builtin.module(td-from-tosa,td-optimize,convert-td-to-linalg)' \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:       --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// RUN:       --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner | FileCheck %s --check-prefix=RUNS

// CHECK-LABEL: @turn
// CHECK: td.permute
// CHECK-NOT: td.contiguous
// CHECK: td.tile
// PTX: gpu.binary {{.*}}sm_90
// CPU: llvm.func internal @stream
func.func @turn(%x: tensor<2x3xf32>) -> tensor<3x4xf32> {
  %turned = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %twice = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %tiled = tosa.tile %turned, %twice : (tensor<3x2xf32>, !tosa.shape<2>) -> tensor<3x4xf32>
  return %tiled : tensor<3x4xf32>
}

// RUNS: 5.000000e+00
func.func @main() -> f32 {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %x = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %y = call @turn(%x) : (tensor<2x3xf32>) -> tensor<3x4xf32>
  %element = tensor.extract %y[%c1, %c3] : tensor<3x4xf32>
  return %element : f32
}
