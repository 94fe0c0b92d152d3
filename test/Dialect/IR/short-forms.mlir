// RUN: tensor-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @result_types
func.func @result_types(%x: tensor<4x?xf32>, %i: tensor<7xi64>, %n: index) {
  // CHECK: td.tile {{.*}} -> tensor<8x?xf32>
  %0 = td.tile %x [2, %n] : tensor<4x?xf32>
  // CHECK: td.reshape {{.*}} -> tensor<4x1x?xf32>
  %1 = td.reshape auto %x [0, 1, -1] {zero_keeps_dim} : tensor<4x?xf32>
  // CHECK: td.nonzero_static {{.*}} -> tensor<5x2xi64>, tensor<i64>
  %2:2 = td.nonzero_static %x size 5 : tensor<4x?xf32>
  // CHECK: td.gather {{.*}} -> tensor<4x7xf32>
  %3 = td.gather %x[%i] dims [1] : tensor<4x?xf32>, tensor<7xi64>
  // CHECK: td.scatter {{.*}} -> tensor<4x?xf32>
  %4 = td.scatter %3 into %x[%i] dims [1] : tensor<4x7xf32> into tensor<4x?xf32>, tensor<7xi64>
  // CHECK: td.sort {{.*}} -> tensor<?x?xf32>, tensor<?x?xi64>
  %5:2 = td.sort %x dim 0 take %n : tensor<4x?xf32>
  // CHECK: td.count {{.*}} -> tensor<4x?xi1>
  %6:2 = td.count %x : tensor<4x?xf32>
  // CHECK: td.masked_select {{.*}} -> tensor<?xf32>
  %7 = td.masked_select %x, %6#1 : tensor<4x?xf32>, tensor<4x?xi1>
  // CHECK: td.unique {{.*}} -> tensor<?xf32>, tensor<4x?xi64>, tensor<?xi64>
  %8:3 = td.unique %x : tensor<4x?xf32>
  // CHECK: td.bincount {{.*}} -> tensor<?xf32>
  %9 = td.bincount %i weights %7 : tensor<7xi64>, tensor<?xf32>
  // CHECK: td.segment_reduce {{.*}} -> tensor<6x?xf32>
  %10 = td.segment_reduce sum %x by %i : tensor<4x?xf32>, tensor<7xi64>
  return
}

// CHECK-LABEL: @ends
func.func @ends(%x: tensor<9xf32>, %n: index) {
  // CHECK: [2, 9223372036854775807, 1] {{.*}} -> tensor<7xf32>
  %0 = td.slice %x dim 0 [2:] : tensor<9xf32>
  // CHECK: [0, -1, 1] {{.*}} -> tensor<8xf32>
  %1 = td.slice %x dim 0 [:-1] : tensor<9xf32>
  // CHECK: [-1, -9223372036854775807, -2] {{.*}} -> tensor<5xf32>
  %2 = td.slice %x dim 0 [::-2] : tensor<9xf32>
  // CHECK: [%arg1, 9223372036854775807, 3]
  %3 = td.slice %x dim 0 [%n::3] : tensor<9xf32>
  // CHECK: [1, 5, %arg1]
  %4 = td.slice %x dim 0 [1:5:%n] : tensor<9xf32>
  return
}

// CHECK-LABEL: @dimensions
func.func @dimensions(%x: tensor<2x3x4xf32>, %i: tensor<7xi64>) {
  // CHECK: td.permute %arg0 [0, 2, 1]
  %0 = td.permute %x [0, -1, -2] : tensor<2x3x4xf32>
  // CHECK: td.unfold %arg0 dim 2
  %1 = td.unfold %x dim -1 [2, 1] : tensor<2x3x4xf32> -> tensor<2x3x3x2xf32>
  // CHECK: td.cumsum %arg0 dim 0
  %2 = td.cumsum %x dim -3 : tensor<2x3x4xf32>
  // CHECK: dims [0, 2]
  %3 = td.gather %x[%i, %i] dims [0, -1] : tensor<2x3x4xf32>, tensor<7xi64>, tensor<7xi64>
  return
}

// -----

func.func @f(%x: tensor<9xf32>, %n: index) {
  // expected-error @+1 {{needs both ends unless its step is a constant}}
  %0 = td.slice %x dim 0 [1::%n] : tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<9xf32>) {
  // expected-error @+1 {{expected [start:stop:step]}}
  %0 = td.slice %x dim 0 [1:2, 3] : tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<9xf32>) {
  // expected-error @+1 {{has the dim -2, out of range for a tensor of rank 1}}
  %0:2 = td.sort %x dim -2 : tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<9xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{has the dims [3]}}
  %0 = td.gather %x[%i] dims [3] : tensor<9xf32>, tensor<2xi64>
  return
}

// -----

func.func @f(%x: tensor<9xf32>, %i: index) {
  // expected-error @+1 {{operand #1 must be variadic of ranked tensor}}
  %0 = td.gather %x[%i] dims [0] : tensor<9xf32>, index
  return
}

// -----

func.func @f(%x: tensor<4xi4>) {
  // expected-error @+1 {{cannot infer the result of 'td.nonzero'}}
  %0 = td.nonzero %x : tensor<4xi4>
  return
}
