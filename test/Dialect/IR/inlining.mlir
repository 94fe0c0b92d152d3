// RUN: tensor-opt %s --inline | FileCheck %s

!x = tensor<3x3xf32>

func.func private @flatten(%x: !x) -> tensor<9xf32> {
  %r = td.reshape view %x [9] : !x -> tensor<9xf32>
  return %r : tensor<9xf32>
}
func.func private @repeat(%x: !x) -> tensor<3x6xf32> {
  %r = td.tile %x [2] : !x -> tensor<3x6xf32>
  return %r : tensor<3x6xf32>
}
func.func private @turn(%x: !x) -> (!x {td.layout = #td.layout<order = [0, 1]>}) {
  %r = td.permute %x [1, 0] : !x -> !x
  return %r : !x
}

// CHECK-LABEL: @operand_has_the_layout
// CHECK-NOT: call
func.func @operand_has_the_layout(%x: !x) -> tensor<9xf32> {
  %r = call @flatten(%x) : (!x) -> tensor<9xf32>
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @callee_reads_any_layout
// CHECK-NOT: call
func.func @callee_reads_any_layout(%x: !x) -> tensor<3x6xf32> {
  %p = td.permute %x [1, 0] : !x -> !x
  %r = call @repeat(%p) : (!x) -> tensor<3x6xf32>
  return %r : tensor<3x6xf32>
}

// CHECK-LABEL: @call_copies_its_operand
// CHECK: call @flatten
func.func @call_copies_its_operand(%x: !x) -> tensor<9xf32> {
  %p = td.permute %x [1, 0] : !x -> !x
  %r = call @flatten(%p) : (!x) -> tensor<9xf32>
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @callee_copies_its_result
// CHECK: call @turn
func.func @callee_copies_its_result(%x: !x) -> !x {
  %r = call @turn(%x) : (!x) -> !x
  return %r : !x
}
