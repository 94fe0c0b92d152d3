// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{'td.tile' op the repeat -1 is negative}}
  %0 = td.tile %x [2, -1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // expected-error @+1 {{the repeat -1 is negative}}
  %0 = td.tile %x [-1, 1] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{has the result type 'tensor<4x3xf32>', but its operands give 'tensor<2x6xf32>'}}
  %0 = td.tile %x [2] : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{but its operands give 'tensor<2x6xf32>'}}
  %0 = td.tile %x [2] : tensor<2x3xf32> -> tensor<2x6xi32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.tile %x [4611686018427387904, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the number overflows a signed 64-bit integer}}
  %0 = td.tile %x [9223372036854775808] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{gives rank 33, above the limit of 32}}
  %0 = td.tile %x [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expects 1 index operands, but has 0}}
  %0 = "td.tile"(%x) <{static_repeats = array<i64: -9223372036854775808>}> : (tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>) {
  // expected-error @+1 {{has a tensor of rank 33, above the limit of 32}}
  %0 = td.clone %x : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>
  return
}

// -----

func.func @f(%x: tensor<4294967296x4294967296xi8>) {
  // expected-error @+1 {{whose size overflows}}
  %0 = td.clone %x : tensor<4294967296x4294967296xi8>
  return
}

// -----

func.func @f(%x: tensor<*xf32>) {
  // expected-error @+1 {{must be ranked tensor}}
  %0 = td.clone %x : tensor<*xf32>
  return
}

// -----

func.func @f(%x: tensor<2xi4>) {
  // expected-error @+1 {{must be ranked tensor}}
  %0 = td.clone %x : tensor<2xi4>
  return
}

// -----

func.func @f(%x: tensor<2xf32, "encoded">) {
  // expected-error @+1 {{with no encoding}}
  %0 = td.clone %x : tensor<2xf32, "encoded">
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the result has the source's type}}
  %0 = "td.clone"(%x) : (tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected 'view', 'copy' or 'auto'}}
  %0 = td.reshape lazy %x [6] : tensor<2x3xf32> -> tensor<6xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // expected-error @+1 {{the element counts 24 and 3 differ}}
  %0 = td.reshape auto %x [3, 0] {zero_keeps_dim} : tensor<24x1x1x1xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // expected-error @+1 {{cannot reshape [24, 1, 1, 1] to [3, 2]: the element counts 24 and 6 differ}}
  %0 = td.reshape auto %x [3, 2] : tensor<24x1x1x1xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<24x1x1x1xf32>) {
  // expected-error @+1 {{the shape [1, 3, -1, -1] has more than one -1}}
  %0 = td.reshape auto %x [1, 3, -1, -1] : tensor<24x1x1x1xf32> -> tensor<?x?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{4 does not divide the 6 elements}}
  %0 = td.reshape auto %x [-1, 4] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the shape [-2, -3] has a negative size}}
  %0 = td.reshape auto %x [-2, -3] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<3x0xf32>) {
  // expected-error @+1 {{the -1 in [-1, 0] is ambiguous}}
  %0 = td.reshape auto %x [-1, 0] : tensor<3x0xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the 0 at position 2 has no size to keep}}
  %0 = td.reshape auto %x [2, 3, 0] {zero_keeps_dim} : tensor<2x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // expected-error @+1 {{cannot reshape [?, 3] to [2, 4]}}
  %0 = td.reshape auto %x [2, 4] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{[0, 0] is not a permutation of the source's 2 dimensions}}
  %0 = td.permute %x [0, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{[0] is not a permutation}}
  %0 = td.permute %x [0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{[-1, 0] is not a permutation}}
  %0 = td.permute %x [-1, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{dimension 2 is out of range for a source of rank 2}}
  %0 = td.slice %x dim 2 [0, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{dimension -1 is out of range}}
  %0 = td.slice %x dim -1 [0, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs the three numbers start, stop and step, but has 2}}
  %0 = td.slice %x dim 0 [0, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the step must not be 0}}
  %0 = td.slice %x dim 0 [0, 1, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the shape [3] is shorter than the source's rank, 2}}
  %0 = td.expand %x [3] : tensor<2x3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot expand dimension 0 from size 2 to 4}}
  %0 = td.expand %x [4, 3] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the size -1 of a new dimension is negative}}
  %0 = td.expand %x [-1, 2, 3] : tensor<2x3xf32> -> tensor<?x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // expected-error @+1 {{the size -2 is negative, and not -1}}
  %0 = td.expand %x [-2, 3] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the number of rows depends on the data}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<6x2xi64>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{but its operands give 'tensor<?x2xi64>'}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<?x3xi64>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{but its operands give 'tensor<?x2xi64>'}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<?x2xi32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the size -2 is negative}}
  %0:2 = td.nonzero_static %x size -2 : tensor<2x3xf32> -> tensor<?x2xi64>, tensor<i64>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs one size, but has 0}}
  %0:2 = "td.nonzero_static"(%x) <{static_size = array<i64>}> : (tensor<2x3xf32>) -> (tensor<?x2xi64>, tensor<i64>)
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{belong on a function's arguments and results}}
  %0 = td.clone %x {td.aliases = 0} : tensor<2x3xf32>
  return
}
