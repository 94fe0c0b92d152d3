// RUN: tensor-opt %s | tensor-opt | FileCheck %s --strict-whitespace
// RUN: tensor-opt %s --mlir-print-op-generic | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --emit-bytecode | tensor-opt | FileCheck %s

// CHECK-LABEL: @every_op
// CHECK-SAME: {td.layout = #td.layout<strides = [1, ?]>}
func.func @every_op(%x: tensor<?x8xf32> {td.layout = #td.layout<strides = [1, ?]>}, %n: index) {
  // CHECK: td.tile %arg0 [2, %arg1] : tensor<?x8xf32> -> tensor<?x?xf32>
  %t = td.tile %x [2, %n] : tensor<?x8xf32> -> tensor<?x?xf32>
  // CHECK: td.permute %0 [1, 0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %p = td.permute %t [1, 0] : tensor<?x?xf32> -> tensor<?x?xf32>
  // CHECK: td.contiguous %1 : tensor<?x?xf32>{{$}}
  %c = td.contiguous %p : tensor<?x?xf32>
  // CHECK: td.clone %2 : tensor<?x?xf32>{{$}}
  %k = td.clone %c : tensor<?x?xf32>
  // CHECK: td.reshape auto %3 [-1, 4] : tensor<?x?xf32> -> tensor<?x4xf32>
  %r = td.reshape auto %k [-1, 4] : tensor<?x?xf32> -> tensor<?x4xf32>
  // CHECK: td.slice %4 dim 1 [3, -100, -2] : tensor<?x4xf32> -> tensor<?x2xf32>
  %s = td.slice %r dim 1 [3, -100, -2] : tensor<?x4xf32> -> tensor<?x2xf32>
  // CHECK: td.expand %5 [5, -1, -1] : tensor<?x2xf32> -> tensor<5x?x2xf32>
  %e = td.expand %s [5, -1, -1] : tensor<?x2xf32> -> tensor<5x?x2xf32>
  // CHECK: td.nonzero %6 : tensor<5x?x2xf32> -> tensor<?x3xi64>
  %i = td.nonzero %e : tensor<5x?x2xf32> -> tensor<?x3xi64>
  // CHECK: td.nonzero_static %6 size 128 fill 7 : tensor<5x?x2xf32> -> tensor<128x3xi64>, tensor<i64>
  %j, %count = td.nonzero_static %e size 128 fill 7
      : tensor<5x?x2xf32> -> tensor<128x3xi64>, tensor<i64>
  return
}

// CHECK-LABEL: @other_forms
func.func @other_forms(%x: tensor<2x3xi1>, %n: index) {
  // CHECK: td.reshape view %arg0 [0, -1] {zero_keeps_dim} : tensor<2x3xi1> -> tensor<2x3xi1>
  %0 = td.reshape view %x [0, -1] {zero_keeps_dim} : tensor<2x3xi1> -> tensor<2x3xi1>
  // CHECK: td.reshape copy %arg0 [%arg1] : tensor<2x3xi1> -> tensor<6xi1>
  %1 = td.reshape copy %x [%n] : tensor<2x3xi1> -> tensor<6xi1>
  // CHECK: td.tile %arg0 [] : tensor<2x3xi1> -> tensor<?x3xi1>
  %2 = td.tile %x [] : tensor<2x3xi1> -> tensor<?x3xi1>
  // The lowest integer marks an operand, so its neighbour stands in for it.
  // CHECK: td.slice %arg0 dim 0 [%arg1, -9223372036854775807, -1]
  %3 = td.slice %x dim 0 [%n, -9223372036854775808, -1] : tensor<2x3xi1> -> tensor<?x3xi1>
  // CHECK: td.nonzero_static %arg0 size %arg1 fill -1
  %4:2 = td.nonzero_static %x size %n : tensor<2x3xi1> -> tensor<?x2xi64>, tensor<i64>
  return
}

// CHECK-LABEL: @attributes
// CHECK-SAME: {td.layout = #td.layout<order = [1, 0]>}
// CHECK-SAME: {td.aliases = 0 : i64, td.layout = #td.layout<strides = [1, 2]>}
func.func private @attributes(tensor<2x3xf32> {td.layout = #td.layout<order = [1, 0]>})
    -> (tensor<2x3xf32> {td.aliases = 0, td.layout = #td.layout<strides = [1, 2]>})
