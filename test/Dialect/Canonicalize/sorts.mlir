// RUN: tensor-opt %s --td-optimize=fuse=false | FileCheck %s

!list = tensor<?xi64>

// CHECK-LABEL: @gather_by_order
// CHECK-NEXT: %[[VALUES:.*]], %{{.*}} = td.sort
// CHECK-NEXT: return %[[VALUES]]
func.func @gather_by_order(%x: !list) -> !list {
  %values, %order = td.sort %x dim 0 : !list -> !list, !list
  %r = td.gather %x[%order] dims [0] : !list, !list -> !list
  return %r : !list
}

// CHECK-LABEL: @gather_of_another
// CHECK: td.gather
func.func @gather_of_another(%x: !list, %y: !list) -> !list {
  %values, %order = td.sort %x dim 0 : !list -> !list, !list
  %r = td.gather %y[%order] dims [0] : !list, !list -> !list
  return %r : !list
}

// CHECK-LABEL: @inverse
// CHECK: td.sort
// CHECK-NOT: td.sort
// CHECK: td.scatter
// CHECK-NOT: td.sort
// CHECK: return
func.func @inverse(%x: !list) -> !list {
  %values, %order = td.sort %x dim 0 : !list -> !list, !list
  %ranks, %inverse = td.sort %order dim 0 : !list -> !list, !list
  return %inverse : !list
}

// CHECK-LABEL: @some_ranks_are_no_permutation
// CHECK-COUNT-2: td.sort
func.func @some_ranks_are_no_permutation(%x: !list, %k: index) -> !list {
  %values, %order = td.sort %x dim 0 take %k : !list -> !list, !list
  %ranks, %places = td.sort %order dim 0 : !list -> !list, !list
  return %places : !list
}

// CHECK-LABEL: @bins_of_sorted_keys
// CHECK-NOT: td.scatter
// CHECK-COUNT-2: td.searchsorted
// CHECK-NOT: td.scatter
// CHECK: return
func.func @bins_of_sorted_keys(%x: !list) -> (!list, !list) {
  %counts = td.bincount %x : !list -> !list
  %values, %order = td.sort %x dim 0 : !list -> !list, !list
  return %order, %counts : !list, !list
}

// CHECK-LABEL: @bins_alone
// CHECK-NOT: td.sort
// CHECK: td.scatter accumulate
func.func @bins_alone(%x: !list) -> !list {
  %counts = td.bincount %x : !list -> !list
  return %counts : !list
}
