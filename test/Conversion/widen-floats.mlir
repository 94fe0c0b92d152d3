// RUN: tensor-opt %s --td-widen-floats | FileCheck %s

// CHECK-LABEL: @branch
// CHECK: %[[BITS:.*]]:2 = scf.if %{{.*}} -> (i16, f32)
// CHECK: %[[NUMBER:.*]] = arith.bitcast %[[BITS]]#0 : i16 to bf16
// CHECK: return %[[NUMBER]], %[[BITS]]#1
func.func @branch(%flag: i1, %a: bf16, %b: bf16, %c: f32) -> (bf16, f32) {
  %0:2 = scf.if %flag -> (bf16, f32) {
    scf.yield %a, %c : bf16, f32
  } else {
    scf.yield %b, %c : bf16, f32
  }
  return %0#0, %0#1 : bf16, f32
}
