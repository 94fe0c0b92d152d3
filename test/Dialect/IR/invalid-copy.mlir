// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // tile.C1
  // expected-error @+1 {{'td.tile' op the repeat -1 is negative}}
  %0 = td.tile %x [2, -1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // tile.C1
  // expected-error @+1 {{the repeat -1 is negative}}
  %0 = td.tile %x [-1, 1] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // tile.C2
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.tile %x [4611686018427387904, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // reshape.C1
  // expected-error @+1 {{expected 'view', 'copy' or 'auto'}}
  %0 = td.reshape lazy %x [6] : tensor<2x3xf32> -> tensor<6xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // reshape.C2
  // expected-error @+1 {{the 0 at position 2 has no size to keep}}
  %0 = td.reshape auto %x [2, 3, 0] {zero_keeps_dim} : tensor<2x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // reshape.C3
  // expected-error @+1 {{the shape [-2, -3] has a negative size}}
  %0 = td.reshape auto %x [-2, -3] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // reshape.C4
  // expected-error @+1 {{the shape [1, 3, -1, -1] has more than one -1}}
  %0 = td.reshape auto %x [1, 3, -1, -1] : tensor<24x1x1x1xf32> -> tensor<?x?x?x?xf32>
  return
}

// -----

func.func @too_large(%x: tensor<?xf32>) {
  // reshape.C5
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.reshape auto %x [4611686018427387904, 4] : tensor<?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<3x0xf32>) {
  // reshape.C6
  // expected-error @+1 {{the -1 in [-1, 0] is ambiguous}}
  %0 = td.reshape auto %x [-1, 0] : tensor<3x0xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // reshape.C7
  // expected-error @+1 {{4 does not divide the 6 elements}}
  %0 = td.reshape auto %x [-1, 4] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // reshape.C8
  // expected-error @+1 {{the element counts 24 and 3 differ}}
  %0 = td.reshape auto %x [3, 0] {zero_keeps_dim} : tensor<24x1x1x1xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // reshape.C8
  // expected-error @+1 {{cannot reshape [24, 1, 1, 1] to [3, 2]: the element counts 24 and 6 differ}}
  %0 = td.reshape auto %x [3, 2] : tensor<24x1x1x1xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // reshape.C8
  // expected-error @+1 {{cannot reshape [?, 3] to [2, 4]}}
  %0 = td.reshape auto %x [2, 4] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @other_type(%x: tensor<2xf32>) {
  // contiguous.C1
  // expected-error @+1 {{the result has the source's type}}
  %0 = "td.contiguous"(%x) : (tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // clone.C1
  // expected-error @+1 {{the result has the source's type}}
  %0 = "td.clone"(%x) : (tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}
