// RUN: tensor-opt %s --split-input-file --convert-to-td | FileCheck %s

// CHECK-LABEL: @transpose_and_reverse
// CHECK: %[[R:.*]] = td.slice %arg0 dim 1 [-1, {{.*}}, -1]
// CHECK: %[[P:.*]] = td.permute %[[R]] [1, 0]
// CHECK: td.clone %[[P]]
// CHECK-NOT: linalg
func.func @transpose_and_reverse(%x: tensor<4x6xf32>, %e: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (j, 5 - i)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x : tensor<4x6xf32>) outs(%e : tensor<6x4xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}

// CHECK-LABEL: @a_transposition_that_computes_stays
// CHECK-NOT: td.
func.func @a_transposition_that_computes_stays(%x: tensor<4x6xf32>, %e: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x : tensor<4x6xf32>) outs(%e : tensor<6x4xf32>) {
  ^bb0(%a: f32, %old: f32):
    %n = arith.negf %a : f32
    linalg.yield %n : f32
  } -> tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}

// -----

// CHECK-LABEL: @flip_of_any_size
// CHECK: td.slice %arg0 dim 0 [-1, {{.*}}, -1]
// CHECK-NOT: td.gather
func.func @flip_of_any_size(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %last = arith.subi %n, %c1 : index
    %j = arith.subi %last, %i : index
    %a = tensor.extract %x[%j] : tensor<?xf32>
    tensor.yield %a : f32
  } : tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @a_read_that_may_leave_its_tensor_is_checked
// CHECK-NOT: td.slice
// CHECK: td.gather %arg0
func.func @a_read_that_may_leave_its_tensor_is_checked(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %a = tensor.extract %x[%i] : tensor<?xf32>
    tensor.yield %a : f32
  } : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: @broadcast
// CHECK: td.expand %arg0 [5, -1]
// CHECK-NOT: linalg
func.func @broadcast(%x: tensor<6xf32>, %e: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x : tensor<6xf32>) outs(%e : tensor<5x6xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

// CHECK-LABEL: @broadcast_if_the_size_is_one
// CHECK: td.expand
// CHECK-NOT: td.gather
func.func @broadcast_if_the_size_is_one(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %y, %c0 : tensor<?xf32>
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %size = tensor.dim %x, %c0 : tensor<?xf32>
    %one = arith.cmpi eq, %size, %c1 : index
    %j = arith.select %one, %c0, %i : index
    %a = tensor.extract %x[%j] : tensor<?xf32>
    tensor.yield %a : f32
  } : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

#first = affine_map<(i) -> (0)>
#each = affine_map<(i) -> (i)>

// CHECK-LABEL: @broadcast_by_a_branch
// CHECK-NOT: scf.if
// CHECK: td.expand %arg0
// CHECK-LABEL: @a_branch_on_another_size_stays
// CHECK: scf.if
func.func @broadcast_by_a_branch(%x: tensor<?xf32>, %e: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %one = arith.cmpi eq, %size, %c1 : index
  %r = scf.if %one -> tensor<?xf32> {
    %copy = linalg.generic {iterator_types = ["parallel"], indexing_maps = [#first, #each]}
        ins(%x : tensor<?xf32>) outs(%e : tensor<?xf32>) {
    ^bb0(%a: f32, %old: f32):
      linalg.yield %a : f32
    } -> tensor<?xf32>
    scf.yield %copy : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
func.func @a_branch_on_another_size_stays(%x: tensor<?xf32>, %e: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %two = arith.cmpi eq, %size, %c2 : index
  %r = scf.if %two -> tensor<?xf32> {
    %copy = linalg.generic {iterator_types = ["parallel"], indexing_maps = [#first, #each]}
        ins(%x : tensor<?xf32>) outs(%e : tensor<?xf32>) {
    ^bb0(%a: f32, %old: f32):
      linalg.yield %a : f32
    } -> tensor<?xf32>
    scf.yield %copy : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: @tile
// CHECK-NEXT: %[[T:.*]] = td.tile %arg0 [2, 3]
// CHECK-NEXT: return %[[T]]
func.func @tile(%x: tensor<4x6xf32>, %e: tensor<8x18xf32>) -> tensor<8x18xf32> {
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (i mod 4, j mod 6)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x : tensor<4x6xf32>) outs(%e : tensor<8x18xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<8x18xf32>
  return %r : tensor<8x18xf32>
}

// CHECK-LABEL: @repeats_that_end_early_are_no_tile
// CHECK-NOT: td.tile
// CHECK: td.gather %arg0
func.func @repeats_that_end_early_are_no_tile(%x: tensor<4xf32>, %e: tensor<31xf32>) -> tensor<31xf32> {
  %r = linalg.generic {iterator_types = ["parallel"], indexing_maps = [
      affine_map<(i) -> (i mod 4)>, affine_map<(i) -> (i)>]}
      ins(%x : tensor<4xf32>) outs(%e : tensor<31xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<31xf32>
  return %r : tensor<31xf32>
}

// CHECK-LABEL: @space_to_depth
// CHECK-NOT: td.gather
// CHECK: td.permute
// CHECK-NOT: linalg
func.func @space_to_depth(%x: tensor<4x6x3xf32>, %e: tensor<2x3x12xf32>) -> tensor<2x3x12xf32> {
  %r = linalg.generic {iterator_types = ["parallel", "parallel", "parallel"], indexing_maps = [
      affine_map<(h, w, c) -> (h * 2 + c floordiv 6, w * 2 + (c floordiv 3) mod 2, c mod 3)>,
      affine_map<(h, w, c) -> (h, w, c)>]}
      ins(%x : tensor<4x6x3xf32>) outs(%e : tensor<2x3x12xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<2x3x12xf32>
  return %r : tensor<2x3x12xf32>
}

// -----

// CHECK-LABEL: @roll
// CHECK: %[[A:.*]] = td.slice %arg0 dim 0 [3, 10, 1]
// CHECK: %[[B:.*]] = td.slice %arg0 dim 0 [0, 3, 1]
// CHECK: tensor.concat dim(0) %[[A]], %[[B]]
func.func @roll(%x: tensor<10xf32>) -> tensor<10xf32> {
  %r = tensor.generate {
  ^bb0(%i: index):
    %j = affine.apply affine_map<(i) -> ((i + 3) mod 10)>(%i)
    %a = tensor.extract %x[%j] : tensor<10xf32>
    tensor.yield %a : f32
  } : tensor<10xf32>
  return %r : tensor<10xf32>
}

// CHECK-LABEL: @a_roll_by_an_unknown_shift_gathers
// CHECK-NOT: tensor.concat
// CHECK: td.gather %arg0
func.func @a_roll_by_an_unknown_shift_gathers(%x: tensor<10xf32>, %shift: index) -> tensor<10xf32> {
  %r = tensor.generate {
  ^bb0(%i: index):
    %j = affine.apply affine_map<(i)[s] -> ((i + s) mod 10)>(%i)[%shift]
    %a = tensor.extract %x[%j] : tensor<10xf32>
    tensor.yield %a : f32
  } : tensor<10xf32>
  return %r : tensor<10xf32>
}

// CHECK-LABEL: @reflection
// CHECK: %[[E:.*]] = td.slice %arg0 dim 0 [1, 3, 1]
// CHECK: %[[R:.*]] = td.slice %[[E]] dim 0 [-1, {{.*}}, -1]
// CHECK: tensor.concat dim(0) %[[R]], %arg0
func.func @reflection(%x: tensor<10xf32>) -> tensor<12xf32> {
  %c2 = arith.constant 2 : index
  %r = tensor.generate {
  ^bb0(%i: index):
    %shifted = arith.subi %i, %c2 : index
    %j = math.absi %shifted : index
    %a = tensor.extract %x[%j] : tensor<10xf32>
    tensor.yield %a : f32
  } : tensor<12xf32>
  return %r : tensor<12xf32>
}

// CHECK-LABEL: @an_index_that_wraps_in_its_type_is_not_linear
// CHECK-NOT: td.slice
// CHECK: td.gather %arg0
func.func @an_index_that_wraps_in_its_type_is_not_linear(%x: tensor<400xf32>) -> tensor<300xf32> {
  %r = tensor.generate {
  ^bb0(%i: index):
    %byte = arith.index_cast %i : index to i8
    %j = arith.index_castui %byte : i8 to index
    %a = tensor.extract %x[%j] : tensor<400xf32>
    tensor.yield %a : f32
  } : tensor<300xf32>
  return %r : tensor<300xf32>
}

// CHECK-LABEL: @pad_by_a_branch
// CHECK: %[[F:.*]] = linalg.fill ins(%arg1
// CHECK: tensor.concat dim(0) %arg0, %[[F]]
func.func @pad_by_a_branch(%x: tensor<10xf32>, %padding: f32) -> tensor<12xf32> {
  %c10 = arith.constant 10 : index
  %r = tensor.generate {
  ^bb0(%i: index):
    %inside = arith.cmpi ult, %i, %c10 : index
    %a = scf.if %inside -> f32 {
      %read = tensor.extract %x[%i] : tensor<10xf32>
      scf.yield %read : f32
    } else {
      scf.yield %padding : f32
    }
    tensor.yield %a : f32
  } : tensor<12xf32>
  return %r : tensor<12xf32>
}

// CHECK-LABEL: @a_read_under_an_unknown_condition_stays_there
// CHECK: scf.if
// CHECK-NEXT: tensor.extract
func.func @a_read_under_an_unknown_condition_stays_there(%x: tensor<10xf32>, %n: index, %padding: f32) -> tensor<12xf32> {
  %r = tensor.generate {
  ^bb0(%i: index):
    %inside = arith.cmpi ult, %i, %n : index
    %a = scf.if %inside -> f32 {
      %read = tensor.extract %x[%i] : tensor<10xf32>
      scf.yield %read : f32
    } else {
      scf.yield %padding : f32
    }
    tensor.yield %a : f32
  } : tensor<12xf32>
  return %r : tensor<12xf32>
}

// -----

// CHECK-LABEL: @pad_that_crops
// CHECK: %[[S:.*]] = td.slice %arg0 dim 0 [2, 10, 1]
// CHECK: tensor.pad %[[S]] low[0] high[3]
func.func @pad_that_crops(%x: tensor<10xf32>, %padding: f32) -> tensor<11xf32> {
  %r = tensor.pad %x low[-2] high[3] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<10xf32> to tensor<11xf32>
  return %r : tensor<11xf32>
}

// CHECK-LABEL: @a_plain_pad_stays
// CHECK-NOT: td.
func.func @a_plain_pad_stays(%x: tensor<10xf32>, %padding: f32) -> tensor<15xf32> {
  %r = tensor.pad %x low[2] high[3] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<10xf32> to tensor<15xf32>
  return %r : tensor<15xf32>
}

// CHECK-LABEL: @pack_and_unpack
// CHECK: td.reshape auto %arg0 [2, 4, 3, 2]
// CHECK: td.permute %{{.*}} [0, 2, 1, 3]
// CHECK: td.reshape auto %{{.*}} [8, 6]
// CHECK-NOT: linalg
func.func @pack_and_unpack(%x: tensor<8x6xf32>, %e: tensor<2x3x4x2xf32>) -> tensor<8x6xf32> {
  %p = linalg.pack %x inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %e : tensor<8x6xf32> -> tensor<2x3x4x2xf32>
  %r = linalg.unpack %p inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %x : tensor<2x3x4x2xf32> -> tensor<8x6xf32>
  return %r : tensor<8x6xf32>
}

// CHECK-LABEL: @a_pack_of_a_type_that_td_lacks_stays
// CHECK: linalg.pack
func.func @a_pack_of_a_type_that_td_lacks_stays(%x: tensor<8xi4>, %e: tensor<2x4xi4>) -> tensor<2x4xi4> {
  %p = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<8xi4> -> tensor<2x4xi4>
  return %p : tensor<2x4xi4>
}

// -----

// CHECK-LABEL: @calls
// CHECK-NEXT: arith.negf
// CHECK-NEXT: call @with_a_layout
// CHECK-NEXT: call @recursive
// CHECK-NOT: @plain
func.func @calls(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = call @plain(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %b = call @with_a_layout(%a) : (tensor<4xf32>) -> tensor<4xf32>
  %c = call @recursive(%b) : (tensor<4xf32>) -> tensor<4xf32>
  return %c : tensor<4xf32>
}
func.func private @plain(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.negf %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @with_a_layout(%x: tensor<4xf32> {td.layout = #td.layout<order = [0]>}) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func private @recursive(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = call @recursive(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @a_slice_must_still_fit
// CHECK: cf.assert %{{.*}}, "extract_slice: ? elements from 0 on do not fit in 9"
// CHECK: td.slice
func.func @a_slice_must_still_fit(%x: tensor<9xf32>, %n: index) -> tensor<?xf32> {
  %r = tensor.extract_slice %x[0] [%n] [1] : tensor<9xf32> to tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @a_slice_of_what_a_loop_carries_stays
// CHECK: tensor.extract_slice
func.func @a_slice_of_what_a_loop_carries_stays(%x: tensor<9xf32>, %n: index) -> tensor<9xf32> {
  %r = scf.for %i = %n to %n step %n iter_args(%t = %x) -> tensor<9xf32> {
    %part = tensor.extract_slice %t[%i] [1] [1] : tensor<9xf32> to tensor<1xf32>
    %next = tensor.insert_slice %part into %t[0] [1] [1] : tensor<1xf32> into tensor<9xf32>
    scf.yield %next : tensor<9xf32>
  }
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @tosa_concat
// CHECK: tensor.concat dim(0) %arg0, %arg0
func.func @tosa_concat(%x: tensor<9xf32>) -> tensor<18xf32> {
  %r = tosa.concat %x, %x {axis = 0 : i32} : (tensor<9xf32>, tensor<9xf32>) -> tensor<18xf32>
  return %r : tensor<18xf32>
}
