// RUN: tensor-opt %s --td-scf-to-cf -o %t.ours
// RUN: tensor-opt %s --convert-scf-to-cf -o %t.upstream
// RUN: diff %t.ours %t.upstream
// RUN: FileCheck %s --input-file=%t.ours --implicit-check-not=scf.

// CHECK-LABEL: @in_a_row_and_nested
// CHECK: cf.cond_br
func.func @in_a_row_and_nested(%n: index, %flag: i1) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%total = %c0) -> index {
    %step = scf.if %flag -> index {
      scf.yield %i : index
    } else {
      scf.yield %c1 : index
    }
    %next = arith.addi %total, %step : index
    scf.yield %next : index
  }
  %grown = scf.while (%x = %sum) : (index) -> index {
    %twice = scf.execute_region -> index {
      %both = arith.addi %x, %x : index
      scf.yield %both : index
    }
    %goes_on = arith.cmpi slt, %twice, %n : index
    scf.condition(%goes_on) %twice : index
  } do {
  ^bb0(%x: index):
    scf.yield %x : index
  }
  %chosen = scf.index_switch %grown -> index
  case 2 {
    scf.yield %sum : index
  }
  default {
    scf.yield %grown : index
  }
  return %chosen : index
}

// CHECK-LABEL: @parallel
// CHECK: memref.store
func.func @parallel(%n: index, %flag: i1, %out: memref<?xindex>) {
  scf.forall (%i) in (%n) {
    scf.if %flag {
      memref.store %i, %out[%i] : memref<?xindex>
    }
  }
  return
}
