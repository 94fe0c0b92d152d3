// RUN: tensor-opt %s --td-insert-checks | FileCheck %s

// CHECK-LABEL: @unknown_divisor
// CHECK: tdk.check {{.*}}division by zero
// CHECK: arith.divui
func.func @unknown_divisor(%a: i32, %b: i32) -> i32 {
  %r = arith.divui %a, %b : i32
  return %r : i32
}

// CHECK-LABEL: @positive_divisor
// CHECK-NOT: tdk.check
// CHECK: return
func.func @positive_divisor(%a: i32, %b: i32) -> i32 {
  %one = arith.constant 1 : i32
  %positive = arith.maxsi %b, %one : i32
  %r = arith.divsi %a, %positive : i32
  return %r : i32
}

// CHECK-LABEL: @unknown_index
// CHECK: tdk.check {{.*}}out of range
// CHECK: memref.load
func.func @unknown_index(%x: memref<8xf32>, %i: index) -> f32 {
  %r = memref.load %x[%i] : memref<8xf32>
  return %r : f32
}

// CHECK-LABEL: @masked_index
// CHECK-NOT: tdk.check
// CHECK: return
func.func @masked_index(%x: memref<8xf32>, %i: index) -> f32 {
  %seven = arith.constant 7 : index
  %low = arith.andi %i, %seven : index
  %r = memref.load %x[%low] : memref<8xf32>
  return %r : f32
}

// The host checks an index that follows the loop, and the kernel does not.
// CHECK-LABEL: @linear_index
// CHECK: tdk.check {{.*}}out of range
// CHECK: linalg.generic
// CHECK-NOT: tdk.check
// CHECK: return
func.func @linear_index(%x: memref<?xf32>, %out: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]}
      outs(%out : memref<?xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %element = memref.load %x[%i] : memref<?xf32>
    linalg.yield %element : f32
  }
  return
}

// CHECK-LABEL: @overflow_flags
// CHECK: arith.addi %{{.*}}, %{{.*}} : i32
// CHECK-NOT: overflow
func.func @overflow_flags(%a: i32) -> i32 {
  %r = arith.addi %a, %a overflow<nsw> : i32
  return %r : i32
}
