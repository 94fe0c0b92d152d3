// RUN: tensor-opt %s | tensor-opt --emit-bytecode | tensor-opt | FileCheck %s

#each = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>

// CHECK-LABEL: @selection
// CHECK: tdk.count ins(%{{.*}} : memref<8xf32>) flags(%{{.*}}) counter(%{{.*}} : memref<i64>)
// CHECK: tdk.size bounded %{{.*}}[] : memref<i64>
// CHECK: tdk.wait
// CHECK: tdk.check %{{.*}}, "{} are too many" (%{{.*}}) {code = 5 : i32}
// CHECK: tdk.oversized %{{.*}} if %{{.*}} : memref<?xi64>
// CHECK: tdk.group if
// CHECK-NEXT: tdk.compact %{{.*}} into %{{.*}} capacity %{{.*}} : memref<8xi1> into memref<?xi64>
func.func @selection(%x: memref<8xf32>, %limit: f32, %fits: i1, %out: memref<?xi64>) {
  %flags = memref.alloc() : memref<8xi1>
  %counter = memref.alloc() : memref<i64>
  tdk.count ins(%x : memref<8xf32>) flags(%flags : memref<8xi1>) counter(%counter : memref<i64>) [#each, #each] {
  ^bb0(%element: f32):
    %holds = arith.cmpf ogt, %element, %limit : f32
    tdk.yield %holds : i1
  }
  %size = tdk.size bounded %counter[] : memref<i64>
  %known = tdk.wait %size
  %n = arith.index_cast %known : i64 to index
  tdk.check %fits, "{} are too many" (%n) {code = 5 : i32}
  %rows = memref.alloc(%n) : memref<?xi64>
  tdk.oversized %rows if %fits : memref<?xi64>
  tdk.group if %fits {
    tdk.compact %flags into %rows capacity %n : memref<8xi1> into memref<?xi64>
    linalg.copy ins(%rows : memref<?xi64>) outs(%out : memref<?xi64>)
  }
  return
}

// CHECK-LABEL: @loops
// CHECK: tdk.reduce maxs ins(%{{.*}}) totals(%{{.*}} : memref<i64>) [
// CHECK: tdk.scan addi ins(%{{.*}}) totals(%{{.*}}) outs(%{{.*}}) start(%{{.*}} : i64)
// CHECK: tdk.scatter ins(%{{.*}}) distinct [0]
// CHECK: tdk.index 0
func.func @loops(%x: memref<99xi64>, %total: memref<i64>, %out: memref<99xi64>, %zero: i64) {
  tdk.reduce maxs ins(%x : memref<99xi64>) totals(%total : memref<i64>) [#each, #all] {
  ^bb0(%element: i64):
    tdk.yield %element : i64
  }
  tdk.scan addi ins(%x : memref<99xi64>) totals(%total : memref<i64>) outs(%out : memref<99xi64>)
      start(%zero : i64) [#each, #all, #each] {
  ^bb0(%element: i64, %before: i64):
    tdk.yield %element, %before : i64, i64
  }
  tdk.scatter ins(%x : memref<99xi64>) distinct [0] [#each] {
  ^bb0(%element: i64):
    %place = tdk.index 0
    memref.store %element, %out[%place] : memref<99xi64>
    tdk.yield
  }
  return
}
