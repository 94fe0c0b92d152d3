// RUN: tensor-opt %s --td-to-nvvm --split-input-file --verify-diagnostics

// expected-error @+1 {{is recursive, which cannot be compiled}}
func.func @forever(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @forever(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @narrow(%x: tensor<4xi4>) -> tensor<4xi4> {
  // expected-error @+1 {{cannot be compiled for an operand of type 'memref<4xi4>'}}
  %0 = arith.addi %x, %x : tensor<4xi4>
  return %0 : tensor<4xi4>
}

// -----

func.func @remainder(%x: memref<2xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{an indexing map divides, or takes a remainder}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i mod 2)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]} ins(%x : memref<2xf32>) outs(%y : memref<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// -----

func.func private @effect()

func.func @call_in_a_kernel(%y: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%y : memref<4xf32>) {
  ^bb0(%out: f32):
    // expected-error @+1 {{cannot be compiled inside a kernel}}
    func.call @effect() : () -> ()
    linalg.yield %out : f32
  }
  return
}

// -----

func.func @host_access(%y: memref<4xf32>, %i: index) -> vector<4xf32> {
  // expected-error @+1 {{cannot access device memory from the host}}
  %0 = vector.load %y[%i] : memref<4xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}
