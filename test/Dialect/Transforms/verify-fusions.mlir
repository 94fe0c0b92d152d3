// RUN: tensor-opt %s --td-verify-fusions --split-input-file --verify-diagnostics

func.func @valid(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = td.fusion -> tensor<8xf32> {
    %sums = td.cumsum %x dim 0 : tensor<8xf32>
    %twice = arith.addf %sums, %sums : tensor<8xf32>
    td.yield %twice : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// -----

func.func @move_after_a_scan(%x: tensor<8xf32>) -> tensor<16xf32> {
  %r = td.fusion -> tensor<16xf32> {
    // expected-error @+1 {{cannot be computed within its group: only pointwise ops can follow a running sum}}
    %sums = td.cumsum %x dim 0 : tensor<8xf32>
    %tiled = td.tile %sums [2] : tensor<8xf32> -> tensor<16xf32>
    td.yield %tiled : tensor<16xf32>
  }
  return %r : tensor<16xf32>
}
