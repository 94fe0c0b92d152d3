// RUN: tensor-opt %s --td-optimize --td-to-nvvm | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: tensor-opt %s --td-optimize --td-to-cpu | FileCheck %s --check-prefixes=CHECK,CPU

// CHECK: module @a
// GPU: gpu.binary {{.*}}.entry select
// CPU: llvm.func internal @select_count
// CHECK: module @b
// GPU: gpu.binary {{.*}}.entry stream
// CPU: llvm.func internal @stream
module {
  module @a {
    func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %r = td.masked_select %x, %x : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
      return %r : tensor<?xf32>
    }
  }
  module @b {
    func.func @f(%x: tensor<?x8xf32>) -> tensor<?x16xf32> {
      %r = td.tile %x [2] : tensor<?x8xf32> -> tensor<?x16xf32>
      return %r : tensor<?x16xf32>
    }
  }
}
