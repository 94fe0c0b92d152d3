// RUN: tensor-opt %S/../../examples/demo.mlir --td-optimize | FileCheck %s --implicit-check-not=td.

// CHECK: td.permute
// CHECK: td.tile %{{.*}} [%arg1, 2]
// CHECK: td.reshape view
// CHECK: td.count
// CHECK: td.nonzero
