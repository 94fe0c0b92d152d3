// RUN: tensor-opt %s | tensor-opt --canonicalize | FileCheck %s

// CHECK-LABEL: @split
// CHECK: return %c3, %c5, %c35, %c7
func.func @split(%x: tensor<15xf32> {td.layout = #td.layout<strides = [7]>}) -> (index, index, index, index) {
  %size, %stride, %a:4 = td.metadata %x [split 0 inner 5] : tensor<15xf32>
  return %a#0, %a#1, %a#2, %a#3 : index, index, index, index
}

// A blocked tensor's channels, from its allocation. The batch is not known.
// CHECK-LABEL: @backwards
// CHECK: %[[M:.*]]:10 = td.metadata inverse %arg0 [split 1 outer 2]
// CHECK: return %[[M]]#0, %c8, %c1
func.func @backwards(%x: tensor<?x2x4xf32>) -> (index, index, index) {
  %m:10 = td.metadata inverse %x [split 1 outer 2] : tensor<?x2x4xf32>
  return %m#0, %m#1, %m#3 : index, index, index
}

// It stays, since its check may fail.
// CHECK-LABEL: @unproved
// CHECK: td.metadata contiguous %arg0 [merge 0 inner 4, permute [0]]
func.func @unproved(%x: tensor<2x4xf32> {td.layout = #td.layout<strides = [?, 1]>}) -> index {
  %m:6 = td.metadata contiguous %x [merge 0 inner 4, permute [0]] : tensor<2x4xf32>
  return %m#4 : index
}
