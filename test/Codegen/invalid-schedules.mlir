// RUN: tensor-opt %s --td-to-gpu --split-input-file --verify-diagnostics
// RUN: tensor-opt %s --td-to-cpu --split-input-file --verify-diagnostics

// expected-error @+1 {{there is no schedule 'fast'; the schedules are stream, }}
module attributes {td.schedule = "stream, fast"} {}

// -----

// expected-error @+1 {{the schedule staged_narrow has no parameter 'rows'; it has loads}}
module attributes {td.schedule = "staged_narrow:rows=4"} {}

// -----

// expected-error @+1 {{the parameter loads of stream must be a power of two from 1 to 16, but is '3'}}
module attributes {td.schedule = "stream:loads=3"} {}

// -----

func.func @on_a_tensor(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{td.schedule on a module, a function or a kernel on buffers}}
  %r = td.clone %x {td.schedule = "stream"} : tensor<4xf32>
  return %r : tensor<4xf32>
}
