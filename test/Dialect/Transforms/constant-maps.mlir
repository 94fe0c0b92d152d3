// RUN: tensor-opt %s --td-optimize | FileCheck %s

#two = {iterator_types = ["parallel", "parallel"], indexing_maps = [
    affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}

// CHECK-LABEL: @folds
// CHECK: arith.constant dense<{{\[}}[6, 3, 2], [12, 6, 4]]>
// CHECK-NOT: linalg
func.func @folds(%e: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %a = arith.constant dense<[6, 12]> : tensor<2xi32>
  %b = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %r = linalg.generic #two ins(%a, %b : tensor<2xi32>, tensor<3xi32>) outs(%e : tensor<2x3xi32>) {
  ^bb0(%x: i32, %y: i32, %old: i32):
    %q = arith.divsi %x, %y : i32
    linalg.yield %q : i32
  } -> tensor<2x3xi32>
  return %r : tensor<2x3xi32>
}

// CHECK-LABEL: @a_division_by_zero_stays
// CHECK: arith.divsi
func.func @a_division_by_zero_stays(%e: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %a = arith.constant dense<[6, 12]> : tensor<2xi32>
  %b = arith.constant dense<[1, 0, 3]> : tensor<3xi32>
  %r = linalg.generic #two ins(%a, %b : tensor<2xi32>, tensor<3xi32>) outs(%e : tensor<2x3xi32>) {
  ^bb0(%x: i32, %y: i32, %old: i32):
    %q = arith.divsi %x, %y : i32
    linalg.yield %q : i32
  } -> tensor<2x3xi32>
  return %r : tensor<2x3xi32>
}

// CHECK-LABEL: @a_concat_sees_the_sizes_of_its_parts
// CHECK: tensor.concat {{.*}} (tensor<2xf32>, tensor<3xf32>)
func.func @a_concat_sees_the_sizes_of_its_parts(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<5xf32> {
  %a = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
  %r = tensor.concat dim(0) %a, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}
