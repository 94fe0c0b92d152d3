// DEFINE: %{place} = --td-fuse --convert-td-to-linalg=kernel-ops --td-bufferize --td-insert-checks --td-place-waits
// RUN: tensor-opt %s %{place} | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: tensor-opt %s --td-bound %{place} | FileCheck %s --check-prefixes=CHECK,BOUNDED

// The result can be stored, and the lowering resumed.
// RUN: tensor-opt %s %{place} | tensor-opt --td-to-nvvm | FileCheck %s --check-prefix=RESUMED
// RUN: tensor-opt %s --td-bound %{place} | tensor-opt --td-to-nvvm | FileCheck %s --check-prefix=RESUMED
// RUN: tensor-opt %s %{place} | tensor-opt --canonicalize --td-to-nvvm | FileCheck %s --check-prefix=RESUMED
// RESUMED: gpu.binary

// CHECK-LABEL: @large_mask
// CHECK: %[[SIZE:.*]] = tdk.size
// EXACT-NEXT: tdk.wait %[[SIZE]]
// BOUNDED-NOT: tdk.wait
// CHECK: tdk.compact
// CHECK-NOT: tdk.wait
func.func @large_mask(%x: tensor<99999xi1>) -> tensor<?x1xi64> {
  %r = td.nonzero %x : tensor<99999xi1> -> tensor<?x1xi64>
  return %r : tensor<?x1xi64>
}

// CHECK-LABEL: @small_mask
// EXACT: deferred_up_to = 16384
// CHECK-NOT: tdk.wait
// EXACT: tdk.oversized
// CHECK: tdk.compact
// EXACT: tdk.wait
// BOUNDED-NOT: tdk.wait
func.func @small_mask(%x: tensor<99xi1>) -> tensor<?x1xi64> {
  %r = td.nonzero %x : tensor<99xi1> -> tensor<?x1xi64>
  return %r : tensor<?x1xi64>
}

// CHECK-LABEL: @tested_values
// BOUNDED: single_pass
// EXACT-NOT: single_pass
// CHECK: tdk.compact
func.func @tested_values(%x: tensor<99999xf32>) -> tensor<?xf32> {
  %r = td.masked_select %x, %x : tensor<99999xf32>, tensor<99999xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// The device tests a check on a bounded size, last, and it guards the launches before.
// CHECK-LABEL: @check_on_the_count
// EXACT-NOT: tdk.group if
// BOUNDED: tdk.group if
// BOUNDED: tdk.group {
// BOUNDED-NEXT: tdk.check
// CHECK: return
func.func @check_on_the_count(%x: tensor<99999xi1>) -> tensor<6xi64> {
  %found = td.nonzero %x : tensor<99999xi1> -> tensor<?x1xi64>
  %three = td.reshape auto %found [3] : tensor<?x1xi64> -> tensor<3xi64>
  %r = td.tile %three [2] : tensor<3xi64> -> tensor<6xi64>
  return %r : tensor<6xi64>
}
