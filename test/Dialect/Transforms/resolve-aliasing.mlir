// RUN: tensor-opt %s --td-resolve-aliasing --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @static
// CHECK-SAME: -> (tensor<64xf32> {td.aliases = 0 : i64}, tensor<64xf32>)
// CHECK-NEXT: td.reshape view %arg0
// CHECK-NEXT: td.reshape copy %arg1
func.func @static(%stepped: tensor<4x16xf32> {td.layout = #td.layout<strides = [32, 2]>},
                  %padded: tensor<4x16xf32> {td.layout = #td.layout<strides = [32, 1]>})
    -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = td.reshape auto %stepped [64] : tensor<4x16xf32> -> tensor<64xf32>
  %1 = td.reshape auto %padded [64] : tensor<4x16xf32> -> tensor<64xf32>
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}

// CHECK-LABEL: @dynamic
// CHECK-SAME: {td.aliases = 1 : i64}, {{.*}} {td.aliases = 1 : i64}, {{.*}} {td.may_alias = 1 : i64}
// CHECK: td.reshape view
// CHECK: td.reshape view
// CHECK: td.reshape auto
func.func @dynamic(%n: index, %x: tensor<?x?x8xf32>)
    -> (tensor<?x?xf32>, tensor<8x?xf32>, tensor<?xf32>) {
  %0 = td.reshape auto %x [%n, -1] : tensor<?x?x8xf32> -> tensor<?x?xf32>
  %p = td.permute %x [2, 0, 1] : tensor<?x?x8xf32> -> tensor<8x?x?xf32>
  %1 = td.reshape auto %p [8, -1] : tensor<8x?x?xf32> -> tensor<8x?xf32>
  %2 = td.reshape auto %p [-1] : tensor<8x?x?xf32> -> tensor<?xf32>
  return %0, %1, %2 : tensor<?x?xf32>, tensor<8x?xf32>, tensor<?xf32>
}

// CHECK-LABEL: @result_layout_takes_a_copy
// CHECK-NOT: td.aliases
func.func @result_layout_takes_a_copy(%x: tensor<2x3xf32>)
    -> (tensor<2x3xf32> {td.layout = #td.layout<order = [1, 0]>}) {
  return %x : tensor<2x3xf32>
}

// -----

func.func @impossible_view(%x: tensor<4x16xf32> {td.layout = #td.layout<strides = [1, 4]>}) {
  // reshape.C9
  // expected-error @+1 {{cannot view sizes [4, 16] with strides [1, 4] as [64]; use 'auto' or 'copy'}}
  %0 = td.reshape view %x [64] : tensor<4x16xf32> -> tensor<64xf32>
  return
}

// -----

// aliases.C3
// expected-error @+1 {{result 0 is marked td.aliases = 0, but does not share that argument's storage}}
func.func @wrong_mark(%x: tensor<4xf32>) -> (tensor<4xf32> {td.aliases = 0}) {
  %0 = td.clone %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
