// RUN: tensor-opt %s | tensor-opt | FileCheck %s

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
