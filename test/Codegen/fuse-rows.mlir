// RUN: tensor-opt %s --td-optimize --convert-td-to-linalg=kernel-ops --td-bufferize --td-fuse-rows \
// RUN:   | tensor-opt | FileCheck %s

// CHECK-LABEL: @softmax
// CHECK-COUNT-1: memref.alloc
// CHECK-NOT: memref.alloc
// CHECK: tdk.rows {{.*}} reduced 1
// CHECK: tdk.total max
// CHECK: math.exp
// CHECK: tdk.total addf
// CHECK-NOT: linalg.
func.func @softmax(%x: tensor<4x99xf32>) -> tensor<4x99xf32> {
  %empty = tensor.empty() : tensor<4x99xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x99xf32>) outs(%empty : tensor<4x99xf32>) -> tensor<4x99xf32>
  return %y : tensor<4x99xf32>
}

// Each row needs the total of another.
// CHECK-LABEL: @other_row
// CHECK-NOT: tdk.rows
// CHECK: tdk.reduce
// CHECK: linalg.generic
func.func @other_row(%x: tensor<4x99xf32>) -> tensor<4x99xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<4x99xf32>) outs(%zeros : tensor<4xf32>) dimensions = [1]
  %back = td.slice %sums dim 0 [-1, -5, -1] : tensor<4xf32> -> tensor<4xf32>
  %column = td.reshape auto %back [4, 1] : tensor<4xf32> -> tensor<4x1xf32>
  %wide = td.expand %column [4, 99] : tensor<4x1xf32> -> tensor<4x99xf32>
  %y = arith.divf %x, %wide : tensor<4x99xf32>
  return %y : tensor<4x99xf32>
}

// The buffer changes between the reduction and the map.
// CHECK-LABEL: @store_between
// CHECK-NOT: tdk.rows
#each = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
func.func @store_between(%x: memref<99xf32>, %zero: f32, %i: index) -> memref<99xf32> {
  %sum = memref.alloc() : memref<f32>
  %y = memref.alloc() : memref<99xf32>
  tdk.reduce addf ins(%x : memref<99xf32>) totals(%sum : memref<f32>) start(%zero : f32) [#each, #all] {
  ^bb0(%element: f32):
    tdk.yield %element : f32
  }
  memref.store %zero, %x[%i] : memref<99xf32>
  linalg.generic {indexing_maps = [#each, #all, #each], iterator_types = ["parallel"]}
      ins(%x, %sum : memref<99xf32>, memref<f32>) outs(%y : memref<99xf32>) {
  ^bb0(%element: f32, %total: f32, %out: f32):
    %share = arith.divf %element, %total : f32
    linalg.yield %share : f32
  }
  return %y : memref<99xf32>
}
