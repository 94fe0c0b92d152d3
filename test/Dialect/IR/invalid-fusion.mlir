// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @scalar_result(%x: f32) {
  // fusion.C1
  // expected-error @+1 {{result #0 must be variadic of ranked tensor}}
  %0 = td.fusion -> f32 {
    td.yield %x : f32
  }
  return
}

// -----

func.func @block_argument() {
  // fusion.C2
  // expected-error @+1 {{region should have no arguments}}
  td.fusion {
  ^bb0(%i: index):
    td.yield
  }
  return
}

// -----

func.func @other_terminator() {
  // fusion.C3
  // expected-error @+1 {{must end in td.yield}}
  td.fusion {
    llvm.unreachable
  }
  return
}

// -----

func.func @other_types(%x: tensor<4xf32>) {
  // fusion.C4
  // expected-error @+1 {{has the result types ('tensor<?xf32>'), but yields ('tensor<4xf32>')}}
  %0 = td.fusion -> tensor<?xf32> {
    td.yield %x : tensor<4xf32>
  }
  return
}

// -----

func.func @nested() {
  td.fusion {
    // fusion.C5
    // expected-error @+1 {{cannot lie within another group}}
    td.fusion {
      td.yield
    }
    td.yield
  }
  return
}

// -----

func.func @other_parent() {
  scf.execute_region {
    // yield.C1
    // expected-error @+1 {{expects parent op 'td.fusion'}}
    td.yield
  }
  return
}

// -----

func.func @scalar_operand(%x: f32) {
  td.fusion {
    // yield.C2
    // expected-error @+1 {{operand #0 must be variadic of ranked tensor}}
    td.yield %x : f32
  }
  return
}
