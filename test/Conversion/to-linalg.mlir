// RUN: tensor-opt %s --convert-td-to-linalg --split-input-file --verify-diagnostics \
// RUN:   | mlir-opt --split-input-file | FileCheck %s --implicit-check-not=td.

// CHECK-LABEL: @views_move_nothing
// CHECK-SAME: bufferization.buffer_layout = strided<[1, 4], offset: ?>
// CHECK-NOT: memref.alloc
// CHECK: memref.reinterpret_cast {{.*}} sizes: [3, 4], strides: [-8, 1]
// CHECK-NOT: memref.alloc
func.func @views_move_nothing(%x: tensor<4x6xf32> {td.layout = #td.layout<order = [1, 0]>})
    -> (tensor<3x4xf32> {td.aliases = 0}) {
  %0 = td.permute %x [1, 0] : tensor<4x6xf32> -> tensor<6x4xf32>
  %1 = td.slice %0 dim 0 [5, 0, -2] : tensor<6x4xf32> -> tensor<3x4xf32>
  return %1 : tensor<3x4xf32>
}

// -----

// CHECK: affine_map<(d0, d1, d2, d3) -> (d1, d3)>
// CHECK-LABEL: @tile
// CHECK-NOT: cf.assert
// CHECK: memref.alloc() : memref<8x18xf32>
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : memref<2x4x3x6xf32, strided<[72, 18, 6, 1]>>)
func.func @tile(%x: tensor<4x6xf32>) -> tensor<8x18xf32> {
  %0 = td.tile %x [2, 3] : tensor<4x6xf32> -> tensor<8x18xf32>
  return %0 : tensor<8x18xf32>
}

// CHECK-LABEL: @decided_at_run_time
// CHECK: cf.assert %{{.*}}, "reshape: cannot reshape [?, ?] to [-1, 4]: 4 does not divide the ? elements"
// CHECK: scf.if
// CHECK-NEXT: scf.yield
// CHECK-NEXT: else
// CHECK: linalg.generic
func.func @decided_at_run_time(%x: tensor<?x?xf32> {td.layout = #td.layout<strides = [?, 1]>})
    -> tensor<?x4xf32> {
  %0 = td.reshape auto %x [-1, 4] : tensor<?x?xf32> -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @nonzero
// CHECK: linalg.generic
// CHECK: arith.cmpf une
// CHECK: %[[COUNT:.*]] = arith.index_cast
// CHECK: memref.alloc(%[[COUNT]]) : memref<2x?xi64>
// CHECK: linalg.generic
func.func @nonzero(%x: tensor<4x6xf32>) -> tensor<?x2xi64> {
  %0 = td.nonzero %x : tensor<4x6xf32> -> tensor<?x2xi64>
  return %0 : tensor<?x2xi64>
}

// -----

func.func @impossible_view(%x: tensor<4x6xf32>) {
  %0 = td.permute %x [1, 0] : tensor<4x6xf32> -> tensor<6x4xf32>
  // reshape.C9
  // expected-error @+1 {{cannot view sizes [6, 4] with strides [1, 6] as [24]}}
  %1 = td.reshape view %0 [24] : tensor<6x4xf32> -> tensor<24xf32>
  return
}

// -----

func.func @constant_operand(%x: tensor<4xf32>) {
  %c = arith.constant -2 : index
  // expected-error @+1 {{the repeat -2 is negative}}
  %0 = td.tile %x [%c] : tensor<4xf32> -> tensor<?xf32>
  return
}
