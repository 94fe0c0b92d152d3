// RUN: tensor-opt %s --split-input-file --verify-diagnostics | tensor-opt --split-input-file | FileCheck %s

!x = tensor<4x8xf32>
!i = tensor<3xi64>
// CHECK-LABEL: @syntax
func.func @syntax(%x: !x, %m: tensor<4xi1>, %i: !i, %v: tensor<8xf32>, %n: index) {
  // CHECK: td.count %arg1 capacity %arg4 : tensor<4xi1> -> tensor<4xi1>
  %count, %flags = td.count %m capacity %n : tensor<4xi1> -> tensor<4xi1>
  // CHECK: td.masked_select %arg0, %arg3 :
  %0 = td.masked_select %x, %v : !x, tensor<8xf32> -> tensor<?xf32>
  // CHECK: td.masked_select rows %arg0, %flags :
  %1 = td.masked_select rows %x, %flags : !x, tensor<4xi1> -> tensor<?x8xf32>
  // CHECK: td.masked_scatter %arg0, %arg3, %arg0 :
  %2 = td.masked_scatter %x, %v, %x : !x, tensor<8xf32>, !x -> !x
  // CHECK: td.gather %arg0[%arg2, %arg2] dims [0, 1] :
  %3 = td.gather %x[%i, %i] dims [0, 1] : !x, !i, !i -> tensor<3xf32>
  // CHECK: td.scatter accumulate %arg3 into %arg0[%arg2] dims [0] :
  %4 = td.scatter accumulate %v into %x[%i] dims [0] : tensor<8xf32> into !x, !i -> !x
  // CHECK: td.cumsum %arg0 dim 1 :
  %5 = td.cumsum %x dim 1 : !x
  return
}

// -----

func.func @mask_of_other_rows(%x: tensor<5xf32>, %m: tensor<3xi1>) {
  // expected-error @+1 {{the mask's sizes [3] are not the leading sizes of the source's, [5]}}
  %0 = td.masked_select rows %x, %m : tensor<5xf32>, tensor<3xi1> -> tensor<?xf32>
  return
}

// -----

func.func @no_broadcast(%x: tensor<5xf32>, %m: tensor<3xi1>) {
  // expected-error @+1 {{the sizes [5] and [3] cannot be broadcast together}}
  %0 = td.masked_select %x, %m : tensor<5xf32>, tensor<3xi1> -> tensor<?xf32>
  return
}

// -----

func.func @static_count(%x: tensor<5xf32>) {
  // expected-error @+1 {{its first size depends on the data}}
  %0 = td.masked_select %x, %x : tensor<5xf32>, tensor<5xf32> -> tensor<2xf32>
  return
}

// -----

func.func @large_mask(%x: tensor<5xf32>, %m: tensor<2x5xi1>) {
  // expected-error @+1 {{the sizes [2, 5] of the mask cannot be broadcast to [5]}}
  %0 = td.masked_scatter %x, %m, %x : tensor<5xf32>, tensor<2x5xi1>, tensor<5xf32> -> tensor<5xf32>
  return
}

// -----

func.func @other_source(%x: tensor<5xf32>, %m: tensor<5xi1>) {
  // expected-error @+1 {{cannot put the elements of 'tensor<5xi1>' in 'tensor<5xf32>'}}
  %0 = td.masked_scatter %x, %m, %m : tensor<5xf32>, tensor<5xi1>, tensor<5xi1> -> tensor<5xf32>
  return
}

// -----

func.func @too_few_dims(%i: tensor<2x2xi64>) {
  // expected-error @+1 {{has 2 index tensors for 1 dims}}
  %0 = td.gather %i[%i, %i] dims [0] : tensor<2x2xi64>, tensor<2x2xi64>, tensor<2x2xi64> -> tensor<2x2xi64>
  return
}

// -----

func.func @dim_out_of_range(%i: tensor<2xi64>) {
  // expected-error @+1 {{has the dims [1], which must ascend within a tensor of rank 1}}
  %0 = td.gather %i[%i] dims [1] : tensor<2xi64>, tensor<2xi64> -> tensor<2xi64>
  return
}

// -----

func.func @mask_as_index(%m: tensor<2xi1>) {
  // expected-error @+1 {{has indices of type 'tensor<2xi1>'}}
  %0 = td.gather %m[%m] dims [0] : tensor<2xi1>, tensor<2xi1> -> tensor<2xi1>
  return
}

// -----

func.func @nothing_to_index(%x: tensor<0xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{every index is out of range for dimension 0, of size 0}}
  %0 = td.gather %x[%i] dims [0] : tensor<0xf32>, tensor<2xi64> -> tensor<2xf32>
  return
}

// -----

func.func @wrong_result(%i: tensor<2xi64>) {
  // expected-error @+1 {{has the result type 'tensor<3xi64>', but its operands give 'tensor<2xi64>'}}
  %0 = td.gather %i[%i] dims [0] : tensor<2xi64>, tensor<2xi64> -> tensor<3xi64>
  return
}

// -----

func.func @too_many_values(%x: tensor<5xi64>, %i: tensor<2xi64>) {
  // expected-error @+1 {{the sizes [5] of the values cannot be broadcast to [2]}}
  %0 = td.scatter %x into %x[%i] dims [0] : tensor<5xi64> into tensor<5xi64>, tensor<2xi64> -> tensor<5xi64>
  return
}

// -----

func.func @other_values(%x: tensor<2xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{cannot put the elements of 'tensor<2xi64>' in 'tensor<2xf32>'}}
  %0 = td.scatter %i into %x[%i] dims [0] : tensor<2xi64> into tensor<2xf32>, tensor<2xi64> -> tensor<2xf32>
  return
}

// -----

func.func @sum_of_flags(%m: tensor<2xi1>) {
  // expected-error @+1 {{cannot add elements of type 'i1'}}
  %0 = td.cumsum %m dim 0 : tensor<2xi1>
  return
}

// -----

func.func @no_such_dim(%x: tensor<2xf32>) {
  // expected-error @+1 {{has the dim -1, out of range for a tensor of rank 1}}
  %0 = td.cumsum %x dim -1 : tensor<2xf32>
  return
}
