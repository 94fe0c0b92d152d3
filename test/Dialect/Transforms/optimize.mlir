// RUN: tensor-opt %s --td-optimize -o %t
// RUN: FileCheck %s < %t
// RUN: tensor-opt %t --td-optimize | diff %t -

!x = tensor<4x6xi32>
!p = tensor<6x4xi32>

// Each step opens the way for the next.
// CHECK-LABEL: @fixed_point
// CHECK-NEXT: td.tile %arg0 [2, 6]
// CHECK-NEXT: return
func.func @fixed_point(%x: !x) -> tensor<8x36xi32> {
  %0 = td.permute %x [1, 0] : !x -> !p
  %1 = td.contiguous %0 : !p
  %2 = td.permute %1 [1, 0] : !p -> !x
  %3 = td.tile %2 [2, 2] : !x -> tensor<8x12xi32>
  %4 = td.reshape copy %3 [96] : tensor<8x12xi32> -> tensor<96xi32>
  %5 = td.reshape auto %4 [8, 12] : tensor<96xi32> -> tensor<8x12xi32>
  %6 = td.tile %5 [3] : tensor<8x12xi32> -> tensor<8x36xi32>
  return %6 : tensor<8x36xi32>
}

// CHECK-LABEL: @upstream_fold_stays_fresh
// CHECK-NOT: td.aliases
// CHECK-NEXT: td.clone %arg0
func.func @upstream_fold_stays_fresh(%x: !x) -> !x {
  %zero = arith.constant dense<0> : !x
  %0 = arith.addi %x, %zero : !x
  return %0 : !x
}

// Upstream would fold both to constants that have no sizes.
// CHECK-LABEL: @dynamic_sizes_survive
// CHECK-NOT: arith.constant
// CHECK: return
func.func @dynamic_sizes_survive(%x: tensor<?xi32>, %y: tensor<?xi32>) -> (tensor<?xi1>, tensor<?xi32>) {
  %0 = td.clone %x : tensor<?xi32>
  %1 = arith.cmpi slt, %0, %x : tensor<?xi32>
  %2 = arith.subi %x, %y : tensor<?xi32>
  %3 = arith.subi %2, %x : tensor<?xi32>
  return %1, %3 : tensor<?xi1>, tensor<?xi32>
}

// CHECK-LABEL: @static_sizes_fold
// CHECK-NEXT: arith.constant dense<0>
// CHECK-NEXT: return
func.func @static_sizes_fold(%x: !x) -> !x {
  %0 = arith.subi %x, %x : !x
  return %0 : !x
}

// A reduction must see the value that it starts with.
// CHECK-LABEL: @a_splat_learns_its_sizes
// CHECK: %[[START:.*]] = tensor.splat %{{.*}} : tensor<4xf32>
// CHECK: outs(%[[START]] :
func.func @a_splat_learns_its_sizes(%x: tensor<4x9xf32>, %start: f32) -> tensor<?xf32> {
  %c4 = arith.constant 4 : index
  %0 = tensor.splat %start[%c4] : tensor<?xf32>
  %1 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x9xf32>) outs(%0 : tensor<?xf32>) {
  ^bb0(%term: f32, %sum: f32):
    %2 = arith.addf %term, %sum : f32
    linalg.yield %2 : f32
  } -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
