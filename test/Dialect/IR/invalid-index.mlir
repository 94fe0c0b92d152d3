// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @too_few_dims(%i: tensor<2x2xi64>) {
  // gather.C1
  // expected-error @+1 {{has 2 index tensors for 1 dims}}
  %0 = td.gather %i[%i, %i] dims [0] : tensor<2x2xi64>, tensor<2x2xi64>, tensor<2x2xi64> -> tensor<2x2xi64>
  return
}

// -----

func.func @dim_out_of_range(%i: tensor<2xi64>) {
  // gather.C2
  // expected-error @+1 {{has the dims [1], which must ascend within a tensor of rank 1}}
  %0 = td.gather %i[%i] dims [1] : tensor<2xi64>, tensor<2xi64> -> tensor<2xi64>
  return
}

// -----

func.func @descending_dims(%x: tensor<2x2xf32>, %i: tensor<2xi64>) {
  // gather.C2
  // expected-error @+1 {{has the dims [1, 0], which must ascend}}
  %0 = td.gather %x[%i, %i] dims [1, 0] : tensor<2x2xf32>, tensor<2xi64>, tensor<2xi64> -> tensor<2xf32>
  return
}

// -----

func.func @mask_as_index(%m: tensor<2xi1>) {
  // gather.C3
  // expected-error @+1 {{has indices of type 'tensor<2xi1>'}}
  %0 = td.gather %m[%m] dims [0] : tensor<2xi1>, tensor<2xi1> -> tensor<2xi1>
  return
}

// -----

func.func @no_broadcast(%x: tensor<2x2xf32>, %i: tensor<2xi64>, %j: tensor<3xi64>) {
  // gather.C4
  // expected-error @+1 {{the sizes [2] and [3] cannot be broadcast together}}
  %0 = td.gather %x[%i, %j] dims [0, 1] : tensor<2x2xf32>, tensor<2xi64>, tensor<3xi64> -> tensor<?xf32>
  return
}

// -----

func.func @nothing_to_index(%x: tensor<0xf32>, %i: tensor<2xi64>) {
  // gather.C5
  // expected-error @+1 {{every index is out of range for dimension 0, of size 0}}
  %0 = td.gather %x[%i] dims [0] : tensor<0xf32>, tensor<2xi64> -> tensor<2xf32>
  return
}

// -----

func.func @too_large(%x: tensor<1x4294967296xi8>, %i: tensor<4294967296xi8>) {
  // gather.C6
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.gather %x[%i] dims [0] : tensor<1x4294967296xi8>, tensor<4294967296xi8> -> tensor<?x?xi8>
  return
}

// -----

func.func @too_many_dims(%v: tensor<f32>, %x: tensor<2x2xf32>, %i: tensor<2xi64>) {
  // scatter.C1
  // expected-error @+1 {{has 1 index tensors for 2 dims}}
  %0 = td.scatter %v into %x[%i] dims [0, 1]
      : tensor<f32> into tensor<2x2xf32>, tensor<2xi64> -> tensor<2x2xf32>
  return
}

// -----

func.func @repeated_dim(%v: tensor<f32>, %x: tensor<2x2xf32>, %i: tensor<2xi64>, %j: tensor<2xi64>) {
  // scatter.C2
  // expected-error @+1 {{has the dims [0, 0], which must ascend}}
  %0 = td.scatter %v into %x[%i, %j] dims [0, 0]
      : tensor<f32> into tensor<2x2xf32>, tensor<2xi64>, tensor<2xi64> -> tensor<2x2xf32>
  return
}

// -----

func.func @unsigned_index(%v: tensor<f32>, %x: tensor<2xf32>, %i: tensor<2xui8>) {
  // scatter.C3
  // expected-error @+1 {{has indices of type 'tensor<2xui8>'}}
  %0 = td.scatter %v into %x[%i] dims [0]
      : tensor<f32> into tensor<2xf32>, tensor<2xui8> -> tensor<2xf32>
  return
}

// -----

func.func @no_broadcast(%v: tensor<f32>, %x: tensor<2x2xf32>, %i: tensor<2xi64>, %j: tensor<3xi64>) {
  // scatter.C4
  // expected-error @+1 {{the sizes [2] and [3] cannot be broadcast together}}
  %0 = td.scatter %v into %x[%i, %j] dims [0, 1]
      : tensor<f32> into tensor<2x2xf32>, tensor<2xi64>, tensor<3xi64> -> tensor<2x2xf32>
  return
}

// -----

func.func @nothing_to_index(%v: tensor<f32>, %x: tensor<0xf32>, %i: tensor<2xi64>) {
  // scatter.C5
  // expected-error @+1 {{every index is out of range for dimension 0, of size 0}}
  %0 = td.scatter %v into %x[%i] dims [0]
      : tensor<f32> into tensor<0xf32>, tensor<2xi64> -> tensor<0xf32>
  return
}

// -----

func.func @too_many_writes(%v: tensor<i8>, %x: tensor<1x4294967296xi8>, %i: tensor<4294967296xi8>) {
  // scatter.C6
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.scatter %v into %x[%i] dims [0]
      : tensor<i8> into tensor<1x4294967296xi8>, tensor<4294967296xi8> -> tensor<1x4294967296xi8>
  return
}

// -----

func.func @other_values(%x: tensor<2xf32>, %i: tensor<2xi64>) {
  // scatter.C8
  // expected-error @+1 {{cannot put the elements of 'tensor<2xi64>' in 'tensor<2xf32>'}}
  %0 = td.scatter %i into %x[%i] dims [0] : tensor<2xi64> into tensor<2xf32>, tensor<2xi64> -> tensor<2xf32>
  return
}

// -----

func.func @too_many_values(%x: tensor<5xi64>, %i: tensor<2xi64>) {
  // scatter.C9
  // expected-error @+1 {{the sizes [5] of the values cannot be broadcast to [2]}}
  %0 = td.scatter %x into %x[%i] dims [0] : tensor<5xi64> into tensor<5xi64>, tensor<2xi64> -> tensor<5xi64>
  return
}

// -----

func.func @sum_of_flags(%v: tensor<i1>, %x: tensor<2xi1>, %i: tensor<2xi64>) {
  // scatter.C10
  // expected-error @+1 {{cannot add elements of type 'i1'}}
  %0 = td.scatter accumulate %v into %x[%i] dims [0]
      : tensor<i1> into tensor<2xi1>, tensor<2xi64> -> tensor<2xi1>
  return
}

// -----

func.func @no_such_dim(%x: tensor<2xf32>) {
  // cumsum.C1
  // expected-error @+1 {{has the dim -2, out of range for a tensor of rank 1}}
  %0 = td.cumsum %x dim -2 : tensor<2xf32>
  return
}

// -----

func.func @sum_of_flags(%m: tensor<2xi1>) {
  // cumsum.C2
  // expected-error @+1 {{cannot add elements of type 'i1'}}
  %0 = td.cumsum %m dim 0 : tensor<2xi1>
  return
}

// -----

func.func @other_type(%x: tensor<2xf32>) {
  // cumsum.C3
  // expected-error @+1 {{all of {source, result} have same type}}
  %0 = "td.cumsum"(%x) <{dim = 0}> : (tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @no_such_dim(%x: tensor<2xf32>) {
  // cumprod.C1
  // expected-error @+1 {{has the dim -2, out of range for a tensor of rank 1}}
  %0 = td.cumprod %x dim -2 : tensor<2xf32>
  return
}

// -----

func.func @product_of_flags(%m: tensor<2xi1>) {
  // cumprod.C2
  // expected-error @+1 {{cannot multiply elements of type 'i1'}}
  %0 = td.cumprod %m dim 0 : tensor<2xi1>
  return
}

// -----

func.func @other_type(%x: tensor<2xf32>) {
  // cumprod.C3
  // expected-error @+1 {{all of {source, result} have same type}}
  %0 = "td.cumprod"(%x) <{dim = 0}> : (tensor<2xf32>) -> tensor<?xf32>
  return
}
