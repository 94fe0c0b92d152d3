// Among the ops, attributes and modules of another compiler.
//
// DEFINE: %{opt} = tensor-opt %s --allow-unregistered-dialect --mlir-print-debuginfo --mlir-print-local-scope
// RUN: %{opt} --convert-to-td --td-optimize | FileCheck %s
// RUN: %{opt} -p 'builtin.module(builtin.module(func.func(convert-to-td,td-optimize)))' | FileCheck %s
// RUN: %{opt} --convert-to-td --td-optimize --convert-td-to-linalg | FileCheck %s --check-prefix=LOWERED

// CHECK: module @inner attributes {their.mark}
// LOWERED: module @inner attributes {their.mark}
// LOWERED-NOT: {{ td\.[a-z]+ %}}
module {
module @inner attributes {their.mark} {
  // Their op may look at strides, so the copy stays.
  // CHECK-LABEL: @unknown_consumer(%arg0: tensor<2x3xf32> {their.name = "x"}
  // CHECK: td.permute {{.*}} loc("turn")
  // CHECK: td.{{clone|contiguous}} {{.*}}{their.cost = 3 : i64} {{.*}} loc("turn")
  // CHECK: "their.use"
  // LOWERED: @unknown_consumer({{.*}}their.name = "x"
  // LOWERED: } loc("turn")
  // LOWERED: "their.use"
  func.func @unknown_consumer(%x: tensor<2x3xf32> {their.name = "x"}) {
    %empty = tensor.empty() : tensor<3x2xf32>
    %turned = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>)
        permutation = [1, 0] {their.cost = 3} loc("turn")
    "their.use"(%turned) : (tensor<3x2xf32>) -> ()
    return
  }

  // CHECK-LABEL: @within_their_region
  // CHECK: "their.region"
  // CHECK-NOT: td.contiguous
  // CHECK: td.tile {{.*}}{their.cost = 1 : i64}
  // LOWERED: "their.region"
  // LOWERED: linalg.generic
  func.func @within_their_region(%x: tensor<2x3xf32>) {
    "their.region"() ({
      %turned = td.permute %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
      %dense = td.contiguous %turned : tensor<3x2xf32>
      %tiled = td.tile %dense [2] {their.cost = 1} : tensor<3x2xf32> -> tensor<3x4xf32>
      "their.yield"(%tiled) : (tensor<3x4xf32>) -> ()
    }) : () -> ()
    return
  }

  // CHECK-LABEL: @carried_and_passed
  // CHECK: scf.for
  // CHECK: td.{{clone|contiguous}}
  // CHECK: scf.yield
  // CHECK: td.{{clone|contiguous}}
  // CHECK: call @external
  func.func private @external(tensor<3x3xf32>)
  func.func @carried_and_passed(%x: tensor<3x3xf32>, %n: index) {
    %c1 = arith.constant 1 : index
    %last = scf.for %i = %c1 to %n step %c1 iter_args(%y = %x) -> tensor<3x3xf32> {
      %turned = td.permute %y [1, 0] : tensor<3x3xf32> -> tensor<3x3xf32>
      %dense = td.contiguous %turned : tensor<3x3xf32>
      scf.yield %dense : tensor<3x3xf32>
    }
    %turned = td.permute %last [1, 0] : tensor<3x3xf32> -> tensor<3x3xf32>
    %dense = td.contiguous %turned : tensor<3x3xf32>
    call @external(%dense) : (tensor<3x3xf32>) -> ()
    return
  }
}
}
