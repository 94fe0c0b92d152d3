// RUN: tensor-opt %s --td-to-gpu --remarks-filter=td-schedule -o /dev/null 2>&1 | FileCheck %s
// RUN: tensor-opt %s --td-configure=schedule=stream_scalar --td-to-gpu --remarks-filter=td-schedule \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=OPTION
// RUN: tensor-compile %s --emit=llvm --remarks-filter=td-schedule -o /dev/null 2>&1 | FileCheck %s --check-prefix=CPU

// CHECK: Chosen="staged at cost {{[0-9]+}} if it applies at run time, else staged_narrow (loads=4) at cost
// CHECK-SAME: Lost="{{.*}}stream needs aligned rows of whole vectors{{.*}}stream_elements costs {{[0-9]+}}
// OPTION: Chosen="stream_scalar as requested", Lost="{{.*}}staged is overridden
// CPU: Chosen="staged (run_bytes=512, rows=256, prefetch_rows=8) at cost
func.func @by_cost(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %t = td.permute %x [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
  %r = td.clone %t : tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}

// The nearest attribute counts.
// CHECK: Chosen="stream_elements (loads=2) as requested"
// OPTION: Chosen="stream_elements (loads=2) as requested"
// CHECK: Chosen="stream_scalar as requested"
func.func @by_attribute(%x: memref<64xf32>, %a: memref<64xf32>, %b: memref<64xf32>)
    attributes {td.schedule = "stream_elements:loads=2"} {
  linalg.copy ins(%x : memref<64xf32>) outs(%a : memref<64xf32>)
  linalg.copy {td.schedule = "stream_scalar"} ins(%x : memref<64xf32>) outs(%b : memref<64xf32>)
  return
}

// CHECK: Chosen="stream (loads=4) at cost {{.*}} Lost="staged needs a transposed input
func.func @not_legal(%x: tensor<64xf32>) -> tensor<64xf32> attributes {td.schedule = "staged"} {
  %r = td.clone %x : tensor<64xf32>
  return %r : tensor<64xf32>
}
