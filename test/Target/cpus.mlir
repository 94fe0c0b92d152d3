// A result that exceeds the caches is stored around them.
// RUN: tensor-opt %s --td-to-cpu --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: llvm.func @small_cache
// CHECK: nontemporal
module attributes {td.cpu = {name = "generic", far_cache_bytes = 4096}} {
  func.func @small_cache(%x: tensor<65536xf32>) -> tensor<65536xf32> {
    %r = td.clone %x : tensor<65536xf32>
    return %r : tensor<65536xf32>
  }
}

// -----

// CHECK-LABEL: llvm.func @large_cache
// CHECK-NOT: nontemporal
module attributes {td.cpu = {name = "generic"}} {
  func.func @large_cache(%x: tensor<65536xf32>) -> tensor<65536xf32> {
    %r = td.clone %x : tensor<65536xf32>
    return %r : tensor<65536xf32>
  }
}

// -----

// expected-error @+1 {{unknown CPU 'zen'; expected host or generic}}
module attributes {td.cpu = {name = "zen"}} {}
