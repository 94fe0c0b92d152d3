// Where upstream's bufferization needs a dense buffer, it copies a view of other strides.
//
// RUN: tensor-opt %s --convert-td-to-linalg | mlir-opt \
// RUN:     --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" \
// RUN:   | FileCheck %s

// CHECK-LABEL: @columns
// CHECK: %[[DENSE:.*]] = memref.alloc
// CHECK: memref.copy %{{.*}}, %[[DENSE]]
// CHECK: return %[[DENSE]]
func.func @columns(%x: tensor<?x?xi32>, %n: index) -> tensor<?x?xi32> {
  %0 = td.slice %x dim 1 [0, %n, 1] : tensor<?x?xi32> -> tensor<?x?xi32>
  return %0 : tensor<?x?xi32>
}

// CHECK-LABEL: @rows
// CHECK-NOT: memref.alloc
// CHECK: return
func.func @rows(%x: tensor<?x?xi32>, %n: index) -> tensor<?x?xi32> {
  %0 = td.slice %x dim 0 [0, %n, 1] : tensor<?x?xi32> -> tensor<?x?xi32>
  return %0 : tensor<?x?xi32>
}
