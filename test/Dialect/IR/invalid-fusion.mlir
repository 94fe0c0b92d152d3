// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @other_types(%x: tensor<4xf32>) {
  // expected-error @+1 {{has the result types ('tensor<?xf32>'), but yields ('tensor<4xf32>')}}
  %0 = td.fusion -> tensor<?xf32> {
    td.yield %x : tensor<4xf32>
  }
  return
}

// -----

func.func @other_terminator() {
  // expected-error @+1 {{must end in td.yield}}
  td.fusion {
    llvm.unreachable
  }
  return
}

// -----

func.func @nested() {
  td.fusion {
    // expected-error @+1 {{cannot lie within another group}}
    td.fusion {
      td.yield
    }
    td.yield
  }
  return
}
