// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // permute.C1
  // expected-error @+1 {{[0, 0] is not a permutation of the source's 2 dimensions}}
  %0 = td.permute %x [0, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // permute.C1
  // expected-error @+1 {{[0] is not a permutation}}
  %0 = td.permute %x [0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // permute.C1
  // expected-error @+1 {{[-3, 0] is not a permutation}}
  %0 = td.permute %x [-3, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // slice.C1
  // expected-error @+1 {{needs the three numbers start, stop and step, but has 2}}
  %0 = td.slice %x dim 0 [0, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // slice.C2
  // expected-error @+1 {{dimension 2 is out of range for a source of rank 2}}
  %0 = td.slice %x dim 2 [0, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // slice.C2
  // expected-error @+1 {{dimension -3 is out of range}}
  %0 = td.slice %x dim -3 [0, 1, 1] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // slice.C3
  // expected-error @+1 {{the step must not be 0}}
  %0 = td.slice %x dim 0 [0, 1, 0] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expand.C1
  // expected-error @+1 {{the shape [3] is shorter than the source's rank, 2}}
  %0 = td.expand %x [3] : tensor<2x3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expand.C2
  // expected-error @+1 {{the size -1 of a new dimension is negative}}
  %0 = td.expand %x [-1, 2, 3] : tensor<2x3xf32> -> tensor<?x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %n: index) {
  // expand.C3
  // expected-error @+1 {{the size -2 is negative, and not -1}}
  %0 = td.expand %x [-2, 3] : tensor<?x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expand.C4
  // expected-error @+1 {{cannot expand dimension 0 from size 2 to 4}}
  %0 = td.expand %x [4, 3] : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @too_large(%x: tensor<1xf32>) {
  // expand.C5
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.expand %x [4611686018427387904] : tensor<1xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unfold.C1
  // expected-error @+1 {{needs the two numbers size and step, but has 1}}
  %0 = td.unfold %x dim 0 [2] : tensor<4xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unfold.C2
  // expected-error @+1 {{dimension 1 is out of range for a source of rank 1}}
  %0 = td.unfold %x dim 1 [2, 1] : tensor<4xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unfold.C3
  // expected-error @+1 {{the step -1 is not positive}}
  %0 = td.unfold %x dim 0 [2, -1] : tensor<4xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unfold.C4
  // expected-error @+1 {{a window of size 5 does not fit in a dimension of size 4}}
  %0 = td.unfold %x dim 0 [5, 1] : tensor<4xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<8589934592xf32>) {
  // unfold.C5
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.unfold %x dim 0 [4294967296, 1] : tensor<8589934592xf32> -> tensor<?x?xf32>
  return
}
