// RUN: tensor-opt %s --td-to-gpu | FileCheck %s --implicit-check-not=gpu.func

!t = tensor<4100xi32>
!shorter = tensor<4000xi32>

// CHECK-LABEL: func.func @layers
// CHECK: gpu.launch_func @kernels::@[[ADD:[a-z_0-9]+]] blocks
// CHECK: gpu.launch_func @kernels::@[[MULTIPLY:[a-z_0-9]+]] blocks
// CHECK: gpu.launch_func @kernels::@[[ADD]] blocks
// CHECK: gpu.launch_func @kernels::@[[SHORTER:[a-z_0-9]+]] blocks
// CHECK: gpu.func @[[ADD]](
// CHECK: gpu.func @[[MULTIPLY]](
// CHECK: gpu.func @[[SHORTER]](
func.func @layers(%x: !t, %y: !t, %z: !shorter) -> (!t, !t, !t, !shorter) {
  %a = arith.addi %x, %x : !t
  %b = arith.muli %x, %x : !t
  %c = arith.addi %y, %y : !t
  %d = arith.addi %z, %z : !shorter
  return %a, %b, %c, %d : !t, !t, !t, !shorter
}
