// RUN: tensor-opt %s --split-input-file --convert-to-td | FileCheck %s

#rows = {iterator_types = ["parallel", "parallel"],
         indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}

// CHECK-LABEL: @embedding
// CHECK-NEXT: %[[G:.*]] = td.gather %arg0[%arg1] dims [0] nonnegative
// CHECK-NEXT: return %[[G]]
func.func @embedding(%table: tensor<50x8xf32>, %ids: tensor<?xi64>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %c50 = arith.constant 50 : index
  %zero = arith.constant 0 : i64
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %e = tensor.empty(%n) : tensor<?x8xf32>
  %r = linalg.generic #rows ins(%ids : tensor<?xi64>) outs(%e : tensor<?x8xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %below = arith.cmpi slt, %row, %c50 : index
    cf.assert %below, "too large"
    %above = arith.cmpi sge, %id, %zero : i64
    cf.assert %above, "negative"
    %a = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %a : f32
  } -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

// CHECK-LABEL: @a_stricter_assert_stays
// CHECK: td.gather
// CHECK: cf.assert %{{.*}}, "too large"
func.func @a_stricter_assert_stays(%table: tensor<50x8xf32>, %ids: tensor<3xi64>, %e: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %c40 = arith.constant 40 : index
  %r = linalg.generic #rows ins(%ids : tensor<3xi64>) outs(%e : tensor<3x8xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %below = arith.cmpi slt, %row, %c40 : index
    cf.assert %below, "too large"
    %a = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %a : f32
  } -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// CHECK-LABEL: @wrapping
// CHECK-NEXT: td.gather %arg0[%arg1] dims [0] :
func.func @wrapping(%table: tensor<50x8xf32>, %ids: tensor<3xi64>, %e: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %r = linalg.generic #rows ins(%ids : tensor<3xi64>) outs(%e : tensor<3x8xf32>) {
  ^bb0(%id: i64, %old: f32):
    %zero = arith.constant 0 : i64
    %size = arith.constant 50 : i64
    %negative = arith.cmpi slt, %id, %zero : i64
    %sum = arith.addi %id, %size : i64
    %wrapped = arith.select %negative, %sum, %id : i64
    %row = arith.index_cast %wrapped : i64 to index
    %column = linalg.index 1 : index
    %a = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %a : f32
  } -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// CHECK-LABEL: @wrapping_by_another_size_is_computed
// CHECK: arith.select
// CHECK: td.gather {{.*}} nonnegative
func.func @wrapping_by_another_size_is_computed(%table: tensor<50x8xf32>, %ids: tensor<3xi64>, %e: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %r = linalg.generic #rows ins(%ids : tensor<3xi64>) outs(%e : tensor<3x8xf32>) {
  ^bb0(%id: i64, %old: f32):
    %zero = arith.constant 0 : i64
    %size = arith.constant 49 : i64
    %negative = arith.cmpi slt, %id, %zero : i64
    %sum = arith.addi %id, %size : i64
    %wrapped = arith.select %negative, %sum, %id : i64
    %row = arith.index_cast %wrapped : i64 to index
    %column = linalg.index 1 : index
    %a = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %a : f32
  } -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// -----

// CHECK-LABEL: @a_read_at_the_total_stays
// CHECK-NOT: td.
func.func @a_read_at_the_total_stays(%next: tensor<9xindex>, %steps: tensor<5xi1>, %start: tensor<index>) -> tensor<index> {
  %r = linalg.generic {iterator_types = ["reduction"],
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}
      ins(%steps : tensor<5xi1>) outs(%start : tensor<index>) {
  ^bb0(%step: i1, %place: index):
    %a = tensor.extract %next[%place] : tensor<9xindex>
    linalg.yield %a : index
  } -> tensor<index>
  return %r : tensor<index>
}

// CHECK-LABEL: @tosa
// CHECK: td.gather %arg0[%{{.*}}] dims [1] nonnegative
// CHECK: td.scatter %{{.*}} into %arg0[%{{.*}}] dims [1] nonnegative
func.func @tosa(%x: tensor<1x9x4xf32>, %i: tensor<1x3xi32>) -> tensor<1x9x4xf32> {
  %g = tosa.gather %x, %i : (tensor<1x9x4xf32>, tensor<1x3xi32>) -> tensor<1x3x4xf32>
  %s = tosa.scatter %x, %i, %g : (tensor<1x9x4xf32>, tensor<1x3xi32>, tensor<1x3x4xf32>) -> tensor<1x9x4xf32>
  return %s : tensor<1x9x4xf32>
}

// CHECK-LABEL: @tensor
// CHECK: td.gather %arg0[%{{.*}}] dims [0] nonnegative
// CHECK: td.scatter %{{.*}} into %arg0[%{{.*}}] dims [0] nonnegative
func.func @tensor(%x: tensor<9x4xf32>, %i: tensor<3x1xindex>) -> tensor<9x4xf32> {
  %g = tensor.gather %x[%i] gather_dims([0]) : (tensor<9x4xf32>, tensor<3x1xindex>) -> tensor<3x4xf32>
  %s = tensor.scatter %g into %x[%i] scatter_dims([0]) unique
      : (tensor<3x4xf32>, tensor<9x4xf32>, tensor<3x1xindex>) -> tensor<9x4xf32>
  return %s : tensor<9x4xf32>
}

// CHECK-LABEL: @indices_of_a_type_that_td_lacks_stay
// CHECK-NOT: td.
func.func @indices_of_a_type_that_td_lacks_stay(%x: tensor<9x4xf32>, %i: tensor<3x1xi4>) -> tensor<9x4xf32> {
  %g = tensor.gather %x[%i] gather_dims([0]) : (tensor<9x4xf32>, tensor<3x1xi4>) -> tensor<3x4xf32>
  %s = tensor.scatter %g into %x[%i] scatter_dims([0]) unique
      : (tensor<3x4xf32>, tensor<9x4xf32>, tensor<3x1xi4>) -> tensor<9x4xf32>
  return %s : tensor<9x4xf32>
}
