// RUN: tensor-opt %s --td-fuse --td-outline-fusions -o %t && FileCheck %s < %t
// RUN: tensor-run %t --target=cpu --input 3 | FileCheck %s --check-prefix=WHOLE
// RUN: tensor-run %t --target=gpu-sim --entry main_fusion_0 --input 3 | FileCheck %s --check-prefix=ALONE
// RUN: tensor-opt %t --inline | FileCheck %s --check-prefix=INLINED

// CHECK-LABEL: func.func @main(
// CHECK: call @main_fusion_0(%arg0)
// CHECK: call @main_fusion_1(
// CHECK-LABEL: func.func @main_fusion_0(
// CHECK: td.count
// CHECK-LABEL: func.func @main_fusion_1(
// CHECK: td.masked_select

// WHOLE: [-4, -9]
// ALONE: [false, true, false, true]
// INLINED-NOT: call
!t = tensor<4xi32>
func.func @main(%limit: i32) -> tensor<?xi32> {
  %x = arith.constant dense<[1, 4, 3, 9]> : !t
  %limits = tensor.splat %limit : !t
  %mask = arith.cmpi sgt, %x, %limits : !t
  %zeros = arith.constant dense<0> : !t
  %negated = arith.subi %zeros, %x : !t
  %r = td.masked_select %negated, %mask : !t, tensor<4xi1> -> tensor<?xi32>
  return %r : tensor<?xi32>
}
