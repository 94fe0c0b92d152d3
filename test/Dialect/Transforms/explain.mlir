// RUN: tensor-opt %s --td-optimize --remarks-filter=td-copies -o /dev/null 2>&1 | FileCheck %s
// RUN: tensor-opt %s --td-report -o /dev/null 2>&1 | FileCheck %s --check-prefix=BEFORE
// RUN: tensor-opt %s --td-optimize --td-report -o /dev/null 2>&1 | FileCheck %s --check-prefix=AFTER

!t = tensor<8x8xf32>

// BEFORE: remark: @copies: kernels 3, host waits 0, bytes 1536{{$}}
// AFTER: remark: @copies: kernels 1, host waits 0, bytes 512{{$}}
func.func @copies(%x: !t) -> !t {
  // CHECK-DAG: explain.mlir:[[@LINE+1]]:{{.*}}Removed{{.*}}nobody can observe this copy
  %0 = td.clone %x : !t
  %1 = arith.negf %0 : !t
  %2 = td.permute %1 [1, 0] : !t -> !t
  // CHECK-DAG: explain.mlir:[[@LINE+1]]:{{.*}}Kept{{.*}}can be seen from outside
  %3 = td.contiguous %2 : !t
  return %3 : !t
}

// AFTER: remark: @selection: kernels 2, host waits 1, bytes {{[0-9]+}} (not counting tensors of dynamic size)
func.func @selection(%x: tensor<?xf32>) -> tensor<?x1xi64> {
  %0 = td.nonzero %x : tensor<?xf32> -> tensor<?x1xi64>
  return %0 : tensor<?x1xi64>
}
