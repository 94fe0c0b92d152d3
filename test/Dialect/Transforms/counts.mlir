// RUN: tensor-opt %s --td-fuse | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --td-fuse --td-to-gpu | FileCheck %s --check-prefix=GPU
// RUN: tensor-opt %s --td-fuse --td-report -o /dev/null 2>&1 | FileCheck %s --check-prefix=REPORT

!m = tensor<100000xi1>
!x = tensor<100000xf32>
!r = tensor<?xf32>

// CHECK-LABEL: @one_mask
// CHECK: td.count
// CHECK-NOT: td.count
// CHECK: td.fusion
// CHECK-COUNT-2: td.masked_select rows
// No buffer holds the indices, or a byte for each flag.
// GPU-LABEL: @one_mask
// GPU-NOT: gpu.alloc {{.*}}xi1>
// GPU-NOT: gpu.alloc {{.*}}?xi64>
// GPU: return
// REPORT: @one_mask: kernels 2, host waits 1
func.func @one_mask(%x: !x, %y: !x, %m: !m) -> (!r, !r) {
  %0 = td.masked_select %x, %m : !x, !m -> !r
  %1 = td.masked_select %y, %m : !x, !m -> !r
  return %0, %1 : !r, !r
}

// CHECK-LABEL: @independent
// CHECK-NEXT: td.fusion
// CHECK-NEXT: td.count
// CHECK-NEXT: td.count
// REPORT: @independent: kernels 2, host waits 1
func.func @independent(%x: !x, %y: !x) -> (!r, !r) {
  %0 = td.masked_select %x, %x : !x, !x -> !r
  %1 = arith.negf %0 : !r
  %2 = td.masked_select %y, %y : !x, !x -> !r
  return %1, %2 : !r, !r
}

// CHECK-LABEL: @dependent
// REPORT: @dependent: kernels 4, host waits 2
func.func @dependent(%x: !x, %m: !m) -> !r {
  %0 = td.masked_select %x, %m : !x, !m -> !r
  %1 = td.masked_select %0, %0 : !r, !r -> !r
  return %1 : !r
}

// REPORT: @small: kernels 1, host waits 1
func.func @small(%m: tensor<64x64xi1>) -> tensor<?x2xi64> {
  %0 = td.nonzero %m : tensor<64x64xi1> -> tensor<?x2xi64>
  return %0 : tensor<?x2xi64>
}
