// RUN: tensor-opt %s --convert-to-td | FileCheck %s
// RUN: not tensor-compile %s --emit=llvm 2>&1 | FileCheck %s --check-prefix=LEFT

// LEFT: 'tm_tensor.scan' op cannot be lowered: --convert-to-td takes a scan that adds

!list = tensor<9xi64>
#each = affine_map<(i) -> (i)>
#none = {iterator_types = ["parallel"], indexing_maps = [#each]}
#one = {iterator_types = ["parallel"], indexing_maps = [#each, #each]}
#two = {iterator_types = ["parallel"], indexing_maps = [#each, #each, #each]}
#sum = {iterator_types = ["reduction"], indexing_maps = [#each, affine_map<(i) -> ()>]}

// CHECK-LABEL: @scan
// CHECK-NEXT: td.cumprod %arg0 dim 0
func.func @scan(%x: tensor<9xi64>, %start: tensor<i64>) -> tensor<9xi64> {
  %r:2 = "tm_tensor.scan"(%x, %x, %start) <{dimension = 0 : i64, inclusive = true}> ({
  ^bb0(%total: i64, %a: i64):
    %next = arith.muli %total, %a : i64
    "tm_tensor.yield"(%next) : (i64) -> ()
  }) : (tensor<9xi64>, tensor<9xi64>, tensor<i64>) -> (tensor<9xi64>, tensor<i64>)
  return %r#0 : tensor<9xi64>
}

// CHECK-LABEL: @another_scan_stays
// CHECK: tm_tensor.scan
func.func @another_scan_stays(%x: tensor<9xi64>, %start: tensor<i64>) -> tensor<9xi64> {
  %r:2 = "tm_tensor.scan"(%x, %x, %start) <{dimension = 0 : i64, inclusive = true}> ({
  ^bb0(%total: i64, %a: i64):
    %next = arith.xori %total, %a : i64
    "tm_tensor.yield"(%next) : (i64) -> ()
  }) : (tensor<9xi64>, tensor<9xi64>, tensor<i64>) -> (tensor<9xi64>, tensor<i64>)
  return %r#0 : tensor<9xi64>
}

// CHECK-LABEL: @scatter
// CHECK: td.scatter accumulate %{{.*}} into %arg2[%{{.*}}] dims [0]
func.func @scatter(%u: tensor<3x1x4xf32>, %i: tensor<3x1xi64>, %x: tensor<9x4xf32>) -> tensor<9x4xf32> {
  %r = "tm_tensor.scatter"(%u, %i, %x) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: f32, %old: f32):
    %next = arith.addf %old, %new : f32
    "tm_tensor.yield"(%next) : (f32) -> ()
  }) : (tensor<3x1x4xf32>, tensor<3x1xi64>, tensor<9x4xf32>) -> tensor<9x4xf32>
  return %r : tensor<9x4xf32>
}

// CHECK-LABEL: @parts_of_rows_stay
// CHECK: tm_tensor.scatter
func.func @parts_of_rows_stay(%u: tensor<3x1x3xf32>, %i: tensor<3x1xi64>, %x: tensor<9x4xf32>) -> tensor<9x4xf32> {
  %r = "tm_tensor.scatter"(%u, %i, %x) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: f32, %old: f32):
    %next = arith.addf %old, %new : f32
    "tm_tensor.yield"(%next) : (f32) -> ()
  }) : (tensor<3x1x3xf32>, tensor<3x1xi64>, tensor<9x4xf32>) -> tensor<9x4xf32>
  return %r : tensor<9x4xf32>
}

// CHECK-LABEL: @sort
// CHECK-NEXT: td.sort %arg0 dim 0 descending
func.func @sort(%x: tensor<9xf32>) -> tensor<9xf32> {
  %r = "tm_tensor.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: f32, %b: f32):
    %ordered = arith.cmpf oge, %a, %b : f32
    "tm_tensor.yield"(%ordered) : (i1) -> ()
  }) : (tensor<9xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @a_test_that_is_no_order_stays
// CHECK: tm_tensor.sort
func.func @a_test_that_is_no_order_stays(%x: tensor<9xf32>) -> tensor<9xf32> {
  %r = "tm_tensor.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: f32, %b: f32):
    %ordered = arith.cmpf one, %a, %b : f32
    "tm_tensor.yield"(%ordered) : (i1) -> ()
  }) : (tensor<9xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @nonzero
// CHECK-NOT: td.scatter
// CHECK: td.nonzero %arg0
func.func @nonzero(%mask: tensor<9xi1>) -> tensor<?xi64> {
  %zero = arith.constant 0 : i64
  %shift = arith.constant 1 : i64
  %zeros = arith.constant dense<0> : !list
  %start = arith.constant dense<0> : tensor<i64>
  %flags = linalg.generic #one ins(%mask : tensor<9xi1>) outs(%zeros : !list) {
  ^bb0(%a: i1, %old: i64):
    %n = arith.extui %a : i1 to i64
    linalg.yield %n : i64
  } -> !list
  %sums:2 = "tm_tensor.scan"(%flags, %zeros, %start) <{dimension = 0 : i64, inclusive = true}> ({
  ^bb0(%total: i64, %a: i64):
    %n = arith.addi %total, %a : i64
    "tm_tensor.yield"(%n) : (i64) -> ()
  }) : (!list, !list, tensor<i64>) -> (!list, tensor<i64>)
  %before = linalg.generic #one ins(%sums#0 : !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %old: i64):
    %n = arith.subi %a, %shift : i64
    linalg.yield %n : i64
  } -> !list
  %rows = linalg.generic #one ins(%before : !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %old: i64):
    %n = arith.maxsi %a, %zero : i64
    linalg.yield %n : i64
  } -> !list
  %iota = linalg.generic #none outs(%zeros : !list) {
  ^bb0(%old: i64):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    linalg.yield %n : i64
  } -> !list
  %kept = linalg.generic #two ins(%iota, %flags : !list, !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %b: i64, %old: i64):
    %n = arith.muli %a, %b : i64
    linalg.yield %n : i64
  } -> !list
  %column = tensor.expand_shape %rows [[0, 1]] output_shape [9, 1] : !list into tensor<9x1xi64>
  %packed = "tm_tensor.scatter"(%kept, %column, %zeros) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: i64, %old: i64):
    %n = arith.addi %old, %new : i64
    "tm_tensor.yield"(%n) : (i64) -> ()
  }) : (!list, tensor<9x1xi64>, !list) -> !list
  %sum = linalg.generic #sum ins(%flags : !list) outs(%start : tensor<i64>) {
  ^bb0(%a: i64, %total: i64):
    %n = arith.addi %a, %total : i64
    linalg.yield %n : i64
  } -> tensor<i64>
  %total = tensor.extract %sum[] : tensor<i64>
  %count = arith.index_cast %total : i64 to index
  %r = tensor.extract_slice %packed[0] [%count] [1] : !list to tensor<?xi64>
  return %r : tensor<?xi64>
}

// CHECK-LABEL: @other_places_are_no_nonzero
// CHECK-NOT: td.nonzero
// CHECK: td.scatter
func.func @other_places_are_no_nonzero(%mask: tensor<9xi1>) -> tensor<?xi64> {
  %zero = arith.constant 0 : i64
  %shift = arith.constant 2 : i64
  %zeros = arith.constant dense<0> : !list
  %start = arith.constant dense<0> : tensor<i64>
  %flags = linalg.generic #one ins(%mask : tensor<9xi1>) outs(%zeros : !list) {
  ^bb0(%a: i1, %old: i64):
    %n = arith.extui %a : i1 to i64
    linalg.yield %n : i64
  } -> !list
  %sums:2 = "tm_tensor.scan"(%flags, %zeros, %start) <{dimension = 0 : i64, inclusive = true}> ({
  ^bb0(%total: i64, %a: i64):
    %n = arith.addi %total, %a : i64
    "tm_tensor.yield"(%n) : (i64) -> ()
  }) : (!list, !list, tensor<i64>) -> (!list, tensor<i64>)
  %before = linalg.generic #one ins(%sums#0 : !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %old: i64):
    %n = arith.subi %a, %shift : i64
    linalg.yield %n : i64
  } -> !list
  %rows = linalg.generic #one ins(%before : !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %old: i64):
    %n = arith.maxsi %a, %zero : i64
    linalg.yield %n : i64
  } -> !list
  %iota = linalg.generic #none outs(%zeros : !list) {
  ^bb0(%old: i64):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    linalg.yield %n : i64
  } -> !list
  %kept = linalg.generic #two ins(%iota, %flags : !list, !list) outs(%zeros : !list) {
  ^bb0(%a: i64, %b: i64, %old: i64):
    %n = arith.muli %a, %b : i64
    linalg.yield %n : i64
  } -> !list
  %column = tensor.expand_shape %rows [[0, 1]] output_shape [9, 1] : !list into tensor<9x1xi64>
  %packed = "tm_tensor.scatter"(%kept, %column, %zeros) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: i64, %old: i64):
    %n = arith.addi %old, %new : i64
    "tm_tensor.yield"(%n) : (i64) -> ()
  }) : (!list, tensor<9x1xi64>, !list) -> !list
  %sum = linalg.generic #sum ins(%flags : !list) outs(%start : tensor<i64>) {
  ^bb0(%a: i64, %total: i64):
    %n = arith.addi %a, %total : i64
    linalg.yield %n : i64
  } -> tensor<i64>
  %total = tensor.extract %sum[] : tensor<i64>
  %count = arith.index_cast %total : i64 to index
  %r = tensor.extract_slice %packed[0] [%count] [1] : !list to tensor<?xi64>
  return %r : tensor<?xi64>
}
