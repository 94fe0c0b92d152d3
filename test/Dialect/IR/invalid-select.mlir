// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // nonzero.C1
  // expected-error @+1 {{the number of rows depends on the data}}
  %0 = td.nonzero %x : tensor<2x3xf32> -> tensor<6x2xi64>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // nonzero_static.C1
  // expected-error @+1 {{needs one size, but has 0}}
  %0:2 = "td.nonzero_static"(%x) <{static_size = array<i64>}> : (tensor<2x3xf32>) -> (tensor<?x2xi64>, tensor<i64>)
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // nonzero_static.C2
  // expected-error @+1 {{the size -2 is negative}}
  %0:2 = td.nonzero_static %x size -2 : tensor<2x3xf32> -> tensor<?x2xi64>, tensor<i64>
  return
}

// -----

func.func @too_large(%x: tensor<2xf32>) {
  // nonzero_static.C3
  // expected-error @+1 {{the result's size overflows}}
  %0:2 = td.nonzero_static %x size 1152921504606846976 : tensor<2xf32> -> tensor<?x1xi64>, tensor<i64>
  return
}

// -----

func.func @narrow_count(%x: tensor<2xf32>) {
  // nonzero_static.C4
  // expected-error @+1 {{result #1 must be 0D tensor of 64-bit signless integer values}}
  %0:2 = td.nonzero_static %x size 2 : tensor<2xf32> -> tensor<2x1xi64>, tensor<i32>
  return
}

// -----

func.func @flags_of_other_shape(%x: tensor<2xf32>) {
  // count.C1
  // expected-error @+1 {{all of {source, flags} have same shape}}
  %n, %flags = td.count %x : tensor<2xf32> -> tensor<?xi1>
  return
}

// -----

func.func @wide_flags(%x: tensor<2xf32>) {
  // count.C1
  // expected-error @+1 {{result #1 must be ranked tensor of 1-bit}}
  %n, %flags = td.count %x : tensor<2xf32> -> tensor<2xi8>
  return
}

// -----

func.func @encoded_flags(%x: tensor<2xf32>) {
  // count.C1
  // expected-error @+1 {{has flags with an encoding}}
  %n, %flags = td.count %x : tensor<2xf32> -> tensor<2xi1, "encoded">
  return
}

// -----

func.func @no_broadcast(%x: tensor<5xf32>, %m: tensor<3xi1>) {
  // masked_select.C1
  // expected-error @+1 {{the sizes [5] and [3] cannot be broadcast together}}
  %0 = td.masked_select %x, %m : tensor<5xf32>, tensor<3xi1> -> tensor<?xf32>
  return
}

// -----

func.func @mask_of_other_rows(%x: tensor<5xf32>, %m: tensor<3xi1>) {
  // masked_select.C2
  // expected-error @+1 {{the mask's sizes [3] are not the leading sizes of the source's, [5]}}
  %0 = td.masked_select rows %x, %m : tensor<5xf32>, tensor<3xi1> -> tensor<?xf32>
  return
}

// -----

func.func @static_count(%x: tensor<5xf32>) {
  // masked_select.C3
  // expected-error @+1 {{its first size depends on the data}}
  %0 = td.masked_select %x, %x : tensor<5xf32>, tensor<5xf32> -> tensor<2xf32>
  return
}

// -----

func.func @other_source(%x: tensor<5xf32>, %m: tensor<5xi1>) {
  // masked_scatter.C1
  // expected-error @+1 {{cannot put the elements of 'tensor<5xi1>' in 'tensor<5xf32>'}}
  %0 = td.masked_scatter %x, %m, %m : tensor<5xf32>, tensor<5xi1>, tensor<5xi1> -> tensor<5xf32>
  return
}

// -----

func.func @large_mask(%x: tensor<5xf32>, %m: tensor<2x5xi1>) {
  // masked_scatter.C2
  // expected-error @+1 {{the sizes [2, 5] of the mask cannot be broadcast to [5]}}
  %0 = td.masked_scatter %x, %m, %x : tensor<5xf32>, tensor<2x5xi1>, tensor<5xf32> -> tensor<5xf32>
  return
}
