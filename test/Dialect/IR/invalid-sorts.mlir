// The constraints of the ops that sort, and of those on ragged rows.
//
// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // sort.C1
  // expected-error @+1 {{has the dim 1, out of range for a tensor of rank 1}}
  %v, %o = td.sort %x dim 1 : tensor<4xf32> -> tensor<4xf32>, tensor<4xi64>
  return
}

// -----

func.func @f(%z: tensor<4xcomplex<f32>>) {
  // sort.C2
  // expected-error @+1 {{cannot compare elements of type 'complex<f32>'}}
  %v, %o = td.sort %z dim 0 : tensor<4xcomplex<f32>> -> tensor<4xcomplex<f32>>, tensor<4xi64>
  return
}

// -----

func.func @f(%x: tensor<2147483648xi8>) {
  // sort.C4
  // expected-error @+1 {{a row of 2147483648 elements is above the limit of 2147483647}}
  %v, %o = td.sort %x dim 0 : tensor<2147483648xi8> -> tensor<?xi8>, tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // sort.C5
  // expected-error @+1 {{all of {values, order} have same shape}}
  %v, %o = td.sort %x dim 0 : tensor<4xf32> -> tensor<4xf32>, tensor<3xi64>
  return
}

// -----

func.func @f(%z: tensor<4xcomplex<f32>>) {
  // searchsorted.C1
  // expected-error @+1 {{cannot compare elements}}
  %r = td.searchsorted %z, %z : tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>> -> tensor<4xi64>
  return
}

// -----

func.func @f(%a: tensor<2x4xf32>, %b: tensor<3x4xf32>) {
  // searchsorted.C2
  // expected-error @+1 {{the sorted sizes [2, 4] are neither of one row}}
  %r = td.searchsorted %a, %b : tensor<2x4xf32>, tensor<3x4xf32> -> tensor<3x4xi64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: tensor<4xi64>) {
  // searchsorted.C3
  // expected-error @+1 {{cannot search for the elements of}}
  %r = td.searchsorted %x, %i : tensor<4xf32>, tensor<4xi64> -> tensor<4xi64>
  return
}

// -----

func.func @f(%z: tensor<4xcomplex<f32>>) {
  // unique.C1
  // expected-error @+1 {{cannot compare elements}}
  %r:3 = td.unique %z : tensor<4xcomplex<f32>> -> tensor<?xcomplex<f32>>, tensor<4xi64>, tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unique.C2
  // expected-error @+1 {{but its operands give 'tensor<?xf32>'}}
  %r:3 = td.unique %x : tensor<4xf32> -> tensor<4xf32>, tensor<4xi64>, tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // unique.C3
  // expected-error @+1 {{all of {source, inverse} have same shape}}
  %r:3 = td.unique %x : tensor<4xf32> -> tensor<?xf32>, tensor<3xi64>, tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // bincount.C1
  // expected-error @+1 {{expected a signless i8 to i64, and rank 1}}
  %r = td.bincount %x : tensor<4xf32> -> tensor<?xi64>
  return
}

// -----

func.func @f(%i: tensor<4xi64>, %w: tensor<3xf32>) {
  // bincount.C2
  // expected-error @+1 {{has weights of type}}
  %r = td.bincount %i weights %w : tensor<4xi64>, tensor<3xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%i: tensor<4xi64>) {
  // bincount.C3
  // expected-error @+1 {{but its operands give 'tensor<?xi64>'}}
  %r = td.bincount %i : tensor<4xi64> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // total.C1
  // expected-error @+1 {{has counts of type}}
  %n = td.total %x : tensor<4xf32>
  return
}

// -----

func.func @f(%c: tensor<2x2xi64>, %n: index) {
  // repeat_interleave.C1
  // expected-error @+1 {{and rank 1}}
  %r = td.repeat_interleave %c size %n : tensor<2x2xi64> -> tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<f32>, %i: tensor<4xi64>) {
  // segment_reduce.C1
  // expected-error @+1 {{cannot combine the rows of}}
  %r = td.segment_reduce sum %x by %i : tensor<f32>, tensor<4xi64> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // segment_reduce.C2
  // expected-error @+1 {{has offsets of type}}
  %r = td.segment_reduce sum %x by %x : tensor<4xf32>, tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: tensor<0xi64>) {
  // segment_reduce.C3
  // expected-error @+1 {{needs at least one offset}}
  %r = td.segment_reduce sum %x by %i : tensor<4xf32>, tensor<0xi64> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: tensor<4xi64>) {
  // scatter.C11
  // expected-error @+1 {{has both 'accumulate' and 'reduce'}}
  %r = td.scatter accumulate reduce max %x into %x[%i] dims [0] : tensor<4xf32> into tensor<4xf32>, tensor<4xi64> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x4xf16>, %i: tensor<4xi64>, %t: f64) {
  // suppress.C1
  // expected-error @+1 {{needs boxes of rank 2 and of f32 or f64}}
  %r = td.suppress %x by %i above %t : tensor<4x4xf16>, tensor<4xi64> -> tensor<4xi1>
  return
}

// -----

func.func @f(%x: tensor<4x4xf32>, %t: f64) {
  // suppress.C2
  // expected-error @+1 {{has groups of type}}
  %r = td.suppress %x by %x above %t : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4xi1>
  return
}

// -----

func.func @f(%x: tensor<4x5xf32>, %i: tensor<4xi64>, %t: f64) {
  // suppress.C3
  // expected-error @+1 {{are not 4 coordinates for each of the 4 elements}}
  %r = td.suppress %x by %i above %t : tensor<4x5xf32>, tensor<4xi64> -> tensor<4xi1>
  return
}
