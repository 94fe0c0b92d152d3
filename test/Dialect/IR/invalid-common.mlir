// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<*xf32>) {
  // common.C1
  // expected-error @+1 {{must be ranked tensor}}
  %0 = td.clone %x : tensor<*xf32>
  return
}

// -----

func.func @f(%x: tensor<2xi4>) {
  // common.C1
  // expected-error @+1 {{must be ranked tensor}}
  %0 = td.clone %x : tensor<2xi4>
  return
}

// -----

func.func @f(%x: tensor<2xf32, "encoded">) {
  // common.C1
  // expected-error @+1 {{with no encoding}}
  %0 = td.clone %x : tensor<2xf32, "encoded">
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C2
  // expected-error @+1 {{gives rank 33, above the limit of 32}}
  %0 = td.tile %x [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>) {
  // common.C2
  // expected-error @+1 {{has a tensor of rank 33, above the limit of 32}}
  %0 = td.clone %x : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>
  return
}

// -----

func.func @f(%x: tensor<4294967296x4294967296xi8>) {
  // common.C3
  // expected-error @+1 {{whose size overflows}}
  %0 = td.clone %x : tensor<4294967296x4294967296xi8>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C4
  // expected-error @+1 {{the number overflows a signed 64-bit integer}}
  %0 = td.tile %x [9223372036854775808] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C5
  // expected-error @+1 {{expects 1 index operands, but has 0}}
  %0 = "td.tile"(%x) <{static_repeats = array<i64: -9223372036854775808>}> : (tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C6
  // expected-error @+1 {{has the result type 'tensor<4x3xf32>', but its operands give 'tensor<2x6xf32>'}}
  %0 = td.tile %x [2] : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C6
  // expected-error @+1 {{but its operands give 'tensor<2x6xf32>'}}
  %0 = td.tile %x [2] : tensor<2x3xf32> -> tensor<2x6xi32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C6
  // expected-error @+1 {{but its operands give 'tensor<?x2xi64>'}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<?x3xi64>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // common.C6
  // expected-error @+1 {{but its operands give 'tensor<?x2xi64>'}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<?x2xi32>
  return
}

// -----

func.func @wrong_result(%i: tensor<2xi64>) {
  // common.C6
  // expected-error @+1 {{has the result type 'tensor<3xi64>', but its operands give 'tensor<2xi64>'}}
  %0 = td.gather %i[%i] dims [0] : tensor<2xi64>, tensor<2xi64> -> tensor<3xi64>
  return
}
