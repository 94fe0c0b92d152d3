// RUN: tensor-run %s --entry in_a_region --input 9223372036854775807 | FileCheck %s
// RUN: not tensor-run %s --entry on_the_host --input 9223372036854775807 2>&1 | FileCheck %s --check-prefix=HOST

// CHECK: [true, true, true]
func.func @in_a_region(%n: index) -> tensor<3xi1> {
  %t = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %r = tensor.generate {
  ^bb0(%i: index):
    %s = arith.addi %i, %n : index
    %w = arith.cmpi slt, %s, %n : index
    %a = tensor.extract %t[%i] : tensor<3xi32>
    %p = arith.trunci %a : i32 to i1
    %o = arith.ori %w, %p : i1
    tensor.yield %o : i1
  } : tensor<3xi1>
  return %r : tensor<3xi1>
}

// HOST: error: it wraps
func.func @on_the_host(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %s = arith.addi %n, %c1 : index
  %w = arith.cmpi slt, %n, %s : index
  cf.assert %w, "it wraps"
  return %s : index
}
