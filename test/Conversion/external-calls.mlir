// A function that is only declared gets its arguments in the layouts that it declares.
//
// RUN: tensor-opt %s --convert-td-to-linalg --td-bufferize | FileCheck %s

func.func private @dense(tensor<?x?xi32>)
func.func private @turned(tensor<2x3xi32> {td.layout = #td.layout<order = [1, 0]>})

// CHECK-LABEL: @passes_a_slice
// CHECK: memref.alloc
// CHECK: linalg.generic
// CHECK: call @dense
func.func @passes_a_slice(%x: tensor<?x?xi32>, %n: index) {
  %0 = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1] : tensor<?x?xi32> to tensor<?x?xi32>
  call @dense(%0) : (tensor<?x?xi32>) -> ()
  return
}

// CHECK-LABEL: @passes_another_order
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : memref<2x3xi32, strided<[1, 2]>>)
// CHECK: call @turned
func.func @passes_another_order(%x: tensor<2x3xi32>) {
  call @turned(%x) : (tensor<2x3xi32>) -> ()
  return
}
