// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // attributes.C1
  // expected-error @+1 {{belong on a function's arguments and results}}
  %0 = td.clone %x {td.aliases = 0} : tensor<2x3xf32>
  return
}

// -----

// attributes.C2
// expected-error @+1 {{is not an argument attribute}}
func.func private @f(tensor<2x3xf32> {td.aliases = 0})

// -----

// attributes.C3
// expected-error @+1 {{is not a result attribute}}
func.func private @f() -> (tensor<2x3xf32> {td.alias = 0})

// -----

// layout.C1
// expected-error @+1 {{expected 'strides' or 'order'}}
func.func private @f(tensor<2x3xf32> {td.layout = #td.layout<sizes = [1]>})

// -----

// layout.C1
// expected-error @+1 {{must be a #td.layout attribute}}
func.func private @f(tensor<2x3xf32> {td.layout = [3, 1]})

// -----

// layout.C2
// expected-error @+1 {{needs a ranked tensor of numbers}}
func.func private @f(index {td.layout = #td.layout<order = []>})

// -----

// layout.C3
// expected-error @+1 {{has 1 entries, but the tensor has rank 2}}
func.func private @f(tensor<2x3xf32> {td.layout = #td.layout<strides = [1]>})

// -----

// layout.C4
// expected-error @+1 {{the order [0, 0] must list each dimension once}}
func.func private @f(tensor<2x3xf32> {td.layout = #td.layout<order = [0, 0]>})

// -----

// layout.C5
// expected-error @+1 {{has strides that overflow}}
func.func private @f(tensor<2x3xf32> {td.layout = #td.layout<strides = [4611686018427387904, 1]>})

// -----

// layout.C6
// expected-error @+1 {{has strides under which elements may overlap}}
func.func private @f() -> (tensor<2x3xf32> {td.layout = #td.layout<strides = [2, 1]>})

// -----

// aliases.C1
// expected-error @+1 {{must be the number of one of the 1 arguments}}
func.func private @f(tensor<2x3xf32>) -> (tensor<2x3xf32> {td.aliases = 1})

// -----

// aliases.C2
// expected-error @+1 {{whose storage a 'tensor<2x3xf32>' cannot share}}
func.func private @f(tensor<6xi8>) -> (tensor<2x3xf32> {td.aliases = 0})

// -----

// updates.C1
// expected-error @+1 {{which cannot hold a 'tensor<3x2xf32>'}}
func.func private @f(tensor<2x3xf32>) -> (tensor<3x2xf32> {td.updates = 0})

// -----

// updates.C2
// expected-error @+1 {{names the same argument as result 0}}
func.func private @f(tensor<2xf32>) -> (tensor<2xf32> {td.updates = 0}, tensor<2xf32> {td.updates = 0})

// -----

// updates.C3
// expected-error @+1 {{so it can have no td.layout}}
func.func private @f(tensor<2xf32>) -> (tensor<2xf32> {td.updates = 0, td.layout = #td.layout<strides = [2]>})
