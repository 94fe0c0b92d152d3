// RUN: tensor-opt %s --convert-to-td | FileCheck %s
// RUN: tensor-run %s --entry scatter --input 2 | FileCheck %s --check-prefix=INSIDE
// RUN: tensor-run %s --entry scatter --input 4 | FileCheck %s --check-prefix=OUTSIDE
// RUN: tensor-run %s --entry control --input 1 | FileCheck %s --check-prefix=FIRST
// RUN: tensor-run %s --entry control --input=-7 | FileCheck %s --check-prefix=LAST
// RUN: tensor-run %s --entry sort | FileCheck %s --check-prefix=SORTED
// RUN: not tensor-run %s --entry two_keys_stay 2>&1 | FileCheck %s --check-prefix=LEFT

!one = tensor<i32>
!list = tensor<5xi32>

// CHECK-LABEL: @scatter
// CHECK: td.scatter accumulate
// INSIDE: [1, 2, 13, 24, 5]
// OUTSIDE: [1, 2, 3, 4, 5]
func.func @scatter(%start: !one) -> !list {
  %x = arith.constant dense<[1, 2, 3, 4, 5]> : !list
  %updates = arith.constant dense<[10, 20]> : tensor<2xi32>
  %r = "stablehlo.scatter"(%x, %start, %updates) <{scatter_dimension_numbers =
      #stablehlo.scatter<update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({
  ^bb0(%old: !one, %new: !one):
    %next = arith.addi %old, %new : !one
    "stablehlo.return"(%next) : (!one) -> ()
  }) : (!list, !one, tensor<2xi32>) -> !list
  return %r : !list
}

// CHECK-LABEL: @another_update_stays
// CHECK: stablehlo.scatter
func.func @another_update_stays(%start: !one) -> !list {
  %x = arith.constant dense<[1, 2, 3, 4, 5]> : !list
  %updates = arith.constant dense<[10, 20]> : tensor<2xi32>
  %r = "stablehlo.scatter"(%x, %start, %updates) <{scatter_dimension_numbers =
      #stablehlo.scatter<update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({
  ^bb0(%old: !one, %new: !one):
    %next = arith.xori %old, %new : !one
    "stablehlo.return"(%next) : (!one) -> ()
  }) : (!list, !one, tensor<2xi32>) -> !list
  return %r : !list
}

// CHECK-LABEL: @sort
// CHECK: td.sort {{.*}} descending
// SORTED: [-3, 2, -2, 1, 0]
func.func @sort() -> !list {
  %x = arith.constant dense<[2, -3, 1, -2, 0]> : !list
  %r = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: !one, %b: !one):
    %left = arith.muli %a, %a : !one
    %right = arith.muli %b, %b : !one
    %before = arith.cmpi sgt, %left, %right : !one
    "stablehlo.return"(%before) : (tensor<i1>) -> ()
  }) : (!list) -> !list
  return %r : !list
}

// CHECK-LABEL: @two_keys_stay
// CHECK: stablehlo.sort
// LEFT: 'stablehlo.sort' op cannot be lowered: {{.*}} a sort by one key
func.func @two_keys_stay() -> !list {
  %x = arith.constant dense<[2, -3, 1, -2, 0]> : !list
  %r = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: !one, %b: !one):
    %left = arith.muli %a, %a : !one
    %right = arith.muli %b, %a : !one
    %before = arith.cmpi sgt, %left, %right : !one
    "stablehlo.return"(%before) : (tensor<i1>) -> ()
  }) : (!list) -> !list
  return %r : !list
}

// CHECK-LABEL: @control
// CHECK: scf.index_switch
// CHECK: scf.while
// FIRST: 128
// LAST: 192
func.func @control(%which: !one) -> !one {
  %two = arith.constant dense<2> : !one
  %three = arith.constant dense<3> : !one
  %limit = arith.constant dense<100> : !one
  %first = "stablehlo.case"(%which) ({
    "stablehlo.return"(%limit) : (!one) -> ()
  }, {
    "stablehlo.return"(%two) : (!one) -> ()
  }, {
    "stablehlo.return"(%three) : (!one) -> ()
  }) : (!one) -> !one
  %r = "stablehlo.while"(%first) ({
  ^bb0(%n: !one):
    %below = arith.cmpi slt, %n, %limit : !one
    "stablehlo.return"(%below) : (tensor<i1>) -> ()
  }, {
  ^bb0(%n: !one):
    %next = arith.addi %n, %n : !one
    "stablehlo.return"(%next) : (!one) -> ()
  }) : (!one) -> !one
  return %r : !one
}
