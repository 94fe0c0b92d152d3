// RUN: tensor-opt %s --td-fuse | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --td-fuse="singleton=true" | FileCheck %s --check-prefix=SINGLETON
// RUN: tensor-opt %s --td-fuse="horizontal=false" | FileCheck %s --check-prefix=VERTICAL
// RUN: tensor-opt %s --td-fuse="skip=arith.negf,math.tan" | FileCheck %s --check-prefix=SKIP
// RUN: not tensor-opt %s --td-fuse="skip=arith.nothing" 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: tensor-opt %s --td-fuse --td-inline-fusions | FileCheck %s --check-prefix=INLINED
// RUN: tensor-opt %s --td-fuse --remarks-filter=td-fuse -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK

// UNKNOWN: error: cannot skip 'arith.nothing'
// INLINED-NOT: td.fusion
// INLINED: td.tile
// INLINED-NOT: td.fusion

!t = tensor<8x8xf32>

// CHECK-LABEL: @vertical
// CHECK-NEXT: td.fusion -> tensor<16x8xf32> {
// CHECK-NEXT: arith.negf
// CHECK-NEXT: td.permute
// CHECK-NEXT: %[[TILE:.*]] = td.tile
// CHECK-NEXT: td.yield %[[TILE]]
// SKIP-LABEL: @vertical
// SKIP-NOT: td.fusion
// SKIP: return
// REMARK-DAG: Fused{{.*}}it is computed by its consumers
func.func @vertical(%x: !t) -> tensor<16x8xf32> {
  %0 = arith.negf %x : !t
  %1 = td.permute %0 [1, 0] : !t -> !t
  %2 = td.tile %1 [2, 1] : !t -> tensor<16x8xf32>
  return %2 : tensor<16x8xf32>
}

// CHECK-LABEL: @alone
// CHECK-NEXT: td.clone
// SINGLETON-LABEL: @alone
// SINGLETON-NEXT: td.fusion
func.func @alone(%x: !t) -> !t {
  %0 = td.clone %x : !t
  return %0 : !t
}

// CHECK-LABEL: @siblings
// CHECK-NEXT: td.fusion -> tensor<8x8xf32>, tensor<8x8xf32>
// VERTICAL-LABEL: @siblings
// VERTICAL-NEXT: math.sin
// REMARK-DAG: Merged{{.*}}another reader of its input
func.func @siblings(%x: !t) -> (!t, !t) {
  %0 = math.sin %x : !t
  %1 = math.cos %x : !t
  return %0, %1 : !t, !t
}

// The second reader of %x needs the first, through an op that stays outside.
// CHECK-LABEL: @no_cycle
// CHECK-NOT: td.fusion
// REMARK-DAG: NotFused{{.*}}it does not work element by element
// REMARK-DAG: Stored{{.*}}it is used by an op that is not fused
func.func @no_cycle(%x: !t) -> !t {
  %0 = math.sin %x : !t
  %1 = call @alone(%0) : (!t) -> !t
  %2 = arith.addf %x, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: @costly_and_repeated
// CHECK-NOT: td.fusion
// REMARK-DAG: Stored{{.*}}it is costly, and would be computed more than once
func.func @costly_and_repeated(%x: !t) -> tensor<64x8xf32> {
  %0 = math.exp %x : !t
  %1 = td.tile %0 [8, 1] : !t -> tensor<64x8xf32>
  return %1 : tensor<64x8xf32>
}

// CHECK-LABEL: @smaller_than_its_inputs
// CHECK-NEXT: arith.cmpf
// REMARK-DAG: Stored{{.*}}storing it moves fewer bytes
func.func @smaller_than_its_inputs(%x: !t, %y: !t) -> tensor<8x8xi1> {
  %0 = arith.cmpf olt, %x, %y : !t
  %1 = td.permute %0 [1, 0] : tensor<8x8xi1> -> tensor<8x8xi1>
  %2 = arith.andi %0, %1 : tensor<8x8xi1>
  return %2 : tensor<8x8xi1>
}

// CHECK-LABEL: @unrelated_sizes
// CHECK-NOT: td.fusion
// REMARK-DAG: Stored{{.*}}sizes that are known only at run time
func.func @unrelated_sizes(%x: !t, %n: index) -> tensor<?x?xf32> {
  %0 = arith.negf %x : !t
  %1 = td.reshape view %0 [%n, %n] : !t -> tensor<?x?xf32>
  %2 = td.tile %1 [2] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %2 : tensor<?x?xf32>
}

// CHECK-LABEL: @predicate
// CHECK-NEXT: td.fusion
// CHECK-NEXT: arith.cmpf
// CHECK-NEXT: td.count
// CHECK-NEXT: td.yield
// CHECK: td.fusion
// CHECK-NEXT: td.nonzero
// CHECK-NEXT: td.clone
func.func @predicate(%x: !t, %y: !t) -> tensor<?x2xi64> {
  %0 = arith.cmpf olt, %x, %y : !t
  %1 = td.nonzero %0 : tensor<8x8xi1> -> tensor<?x2xi64>
  %2 = td.clone %1 : tensor<?x2xi64>
  return %2 : tensor<?x2xi64>
}
