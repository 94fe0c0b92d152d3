// RUN: tensor-opt %s --convert-to-td | FileCheck %s
// RUN: tensor-opt %s --convert-to-td --td-optimize --td-report -o /dev/null 2>&1 | FileCheck %s --check-prefix=COST

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#kept = affine_map<(i, j) -> (i, 0)>
#search = {iterator_types = ["parallel", "reduction"], indexing_maps = [#all, #row, #row]}
#windows = {iterator_types = ["parallel", "reduction"], indexing_maps = [
    affine_map<(i, j) -> (i + j)>, affine_map<(i, j) -> (j)>, #row]}

// CHECK-LABEL: @argmax
// CHECK: arith.maximumf
// CHECK: arith.minsi
// COST: @argmax: kernels 1,
func.func @argmax(%x: tensor<4x99xf32>) -> tensor<4xi32> {
  %least = arith.constant dense<0xFF800000> : tensor<4xf32>
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %best, %places = linalg.generic #search ins(%x : tensor<4x99xf32>)
      outs(%least, %zeros : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%a: f32, %most: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %a, %most : f32
    %value = arith.select %wins, %a, %most : f32
    %next = arith.select %wins, %here, %place : i32
    linalg.yield %value, %next : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  return %places : tensor<4xi32>
}

// CHECK-LABEL: @the_last_of_equals_stays
// CHECK: %{{.*}}:2 = linalg.generic
func.func @the_last_of_equals_stays(%x: tensor<4x99xf32>) -> tensor<4xi32> {
  %least = arith.constant dense<0xFF800000> : tensor<4xf32>
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %best, %places = linalg.generic #search ins(%x : tensor<4x99xf32>)
      outs(%least, %zeros : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%a: f32, %most: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf oge, %a, %most : f32
    %value = arith.select %wins, %a, %most : f32
    %next = arith.select %wins, %here, %place : i32
    linalg.yield %value, %next : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  return %places : tensor<4xi32>
}

// CHECK-LABEL: @running_sum
// CHECK-NEXT: td.cumsum %arg0 dim 0
func.func @running_sum(%x: tensor<40xf32>) -> tensor<40xf32> {
  %padding = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<40xf32>
  %padded = tensor.pad %x low[39] high[0] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<40xf32> to tensor<79xf32>
  %window = tensor.empty() : tensor<40xf32>
  %r = linalg.generic #windows ins(%padded, %window : tensor<79xf32>, tensor<40xf32>)
      outs(%zeros : tensor<40xf32>) {
  ^bb0(%a: f32, %unused: f32, %sum: f32):
    %next = arith.addf %sum, %a : f32
    linalg.yield %next : f32
  } -> tensor<40xf32>
  return %r : tensor<40xf32>
}

// CHECK-LABEL: @other_windows_are_views
// CHECK-NOT: td.cumsum
// CHECK: td.unfold %{{.*}} dim 0 [40, 1]
func.func @other_windows_are_views(%x: tensor<40xf32>) -> tensor<40xf32> {
  %padding = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<40xf32>
  %padded = tensor.pad %x low[39] high[0] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<40xf32> to tensor<79xf32>
  %window = tensor.empty() : tensor<40xf32>
  %r = linalg.generic #windows ins(%padded, %window : tensor<79xf32>, tensor<40xf32>)
      outs(%zeros : tensor<40xf32>) {
  ^bb0(%a: f32, %unused: f32, %sum: f32):
    %next = arith.addf %sum, %a : f32
    linalg.yield %next : f32
  } -> tensor<40xf32>
  return %r : tensor<40xf32>
}

// CHECK-LABEL: @a_convolution_stays
// CHECK-NOT: td.
func.func @a_convolution_stays(%x: tensor<2x4x9xf32>, %w: tensor<5x4x3xf32>, %e: tensor<2x5x7xf32>) -> tensor<2x5x7xf32> {
  %r = linalg.conv_1d_ncw_fcw ins(%x, %w : tensor<2x4x9xf32>, tensor<5x4x3xf32>)
      outs(%e : tensor<2x5x7xf32>) -> tensor<2x5x7xf32>
  return %r : tensor<2x5x7xf32>
}

// A maximum beside an argmax that nobody reads, and sums that keep their dimension.
// CHECK-LABEL: @softmax
// CHECK-NOT: i64
// CHECK: td.reshape auto %{{.*}} [4, 1]
// COST: @softmax: kernels 1,
func.func @softmax(%x: tensor<4x99xf32>) -> tensor<4x99xf32> {
  %least = arith.constant dense<0xFF800000> : tensor<4xf32>
  %first = arith.constant dense<0> : tensor<4xi64>
  %zeros = arith.constant dense<0.0> : tensor<4x1xf32>
  %e = tensor.empty() : tensor<4x99xf32>
  %most, %places = linalg.generic #search ins(%x : tensor<4x99xf32>)
      outs(%least, %first : tensor<4xf32>, tensor<4xi64>) {
  ^bb0(%a: f32, %best: f32, %place: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %value = arith.maximumf %a, %best : f32
    %wins = arith.cmpf ogt, %a, %best : f32
    %next = arith.select %wins, %here, %place : i64
    linalg.yield %value, %next : f32, i64
  } -> (tensor<4xf32>, tensor<4xi64>)
  %powers = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#all, #row, #all]}
      ins(%x, %most : tensor<4x99xf32>, tensor<4xf32>) outs(%e : tensor<4x99xf32>) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %difference = arith.subf %a, %b : f32
    %power = math.exp %difference : f32
    linalg.yield %power : f32
  } -> tensor<4x99xf32>
  %sums = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [#all, #kept]}
      ins(%powers : tensor<4x99xf32>) outs(%zeros : tensor<4x1xf32>) {
  ^bb0(%a: f32, %sum: f32):
    %next = arith.addf %a, %sum : f32
    linalg.yield %next : f32
  } -> tensor<4x1xf32>
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#all, #kept, #all]}
      ins(%powers, %sums : tensor<4x99xf32>, tensor<4x1xf32>) outs(%e : tensor<4x99xf32>) {
  ^bb0(%a: f32, %sum: f32, %old: f32):
    %share = arith.divf %a, %sum : f32
    linalg.yield %share : f32
  } -> tensor<4x99xf32>
  return %r : tensor<4x99xf32>
}
