// RUN: split-file %s %t
// RUN: not tensor-run %t/hlo.mlir 2>&1 | FileCheck %s --check-prefix=HLO
// RUN: not tensor-opt %t/torch.mlir 2>&1 | FileCheck %s --check-prefix=TORCH
// RUN: not tensor-compile %t/custom.mlir --emit=ptx 2>&1 | FileCheck %s --check-prefix=CUSTOM
// RUN: not tensor-opt %t/pack.mlir --td-to-cpu 2>&1 | FileCheck %s --check-prefix=PACK
// RUN: not tensor-run %t/cycle.mlir --input 0 2>&1 | FileCheck %s --check-prefix=CYCLE

// CYCLE: 'arith.addi' op uses a value before its definition
// HLO: 'stablehlo.abs' cannot be read; lower it with --stablehlo-legalize-to-linalg
// TORCH: '!torch.vtensor' cannot be read; export with output_type="linalg-on-tensors"
// CUSTOM: 'tm_tensor.sort' cannot be read; print the module in the generic syntax
// PACK: 'linalg.pack' op cannot be lowered: run --convert-to-td first

//--- hlo.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = stablehlo.abs %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
//--- torch.mlir
func.func private @main(!torch.vtensor<[4],f32>)
//--- custom.mlir
func.func @main(%x: tensor<4xf32>) {
  %r = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>)
  return
}
//--- pack.mlir
func.func @main(%x: tensor<8xf32>, %e: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %p = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<8xf32> -> tensor<2x4xf32>
  return %p : tensor<2x4xf32>
}
//--- cycle.mlir
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %r = "stablehlo.case"(%x) ({
    %a = arith.addi %a, %a : tensor<i32>
    "stablehlo.return"(%a) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return %r : tensor<i32>
}
