// RUN: tensor-compile %s --emit=linalg | FileCheck %s --check-prefix=VIEW
// RUN: tensor-compile %s --emit=linalg --no-optimize | FileCheck %s --check-prefix=LINALG
// RUN: tensor-compile %s --emit=gpu --no-optimize | FileCheck %s --check-prefix=GPU
// RUN: tensor-compile %s --emit=nvvm --no-optimize | FileCheck %s --check-prefix=NVVM
// RUN: tensor-compile %s --target=cpu --emit=llvm --no-optimize | FileCheck %s --check-prefix=CPU
// RUN: tensor-compile %s --emit=ptx --chip=sm_90 | FileCheck %s --check-prefix=EMPTY
// RUN: rm -f %t
// RUN: not tensor-compile %s --target=cpu --emit=ptx -o %t 2>&1 | FileCheck %s --check-prefix=WRONG
// RUN: not tensor-compile %s --emit=ptx --chip=gfx90a -o %t 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not tensor-compile %t.missing --emit=ptx -o %t 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not ls %t
// RUN: tensor-compile --help | FileCheck %s --check-prefix=HELP

// VIEW-NOT: linalg.generic
// VIEW: return
// LINALG: linalg.generic
// GPU: gpu.func
// NVVM: gpu.binary
// CPU: tdrt_parallel_for
// EMPTY: .target sm_90
// EMPTY-NOT: .entry
// WRONG: error: the target cpu has no GPU code
// CHIP: error: unknown chip 'gfx90a'
// MISSING: error: cannot open input file
// HELP: --emit=<value>
func.func @main(%x: tensor<4x6xf32>) -> tensor<24xf32> {
  %dead = td.tile %x [2, 2] : tensor<4x6xf32> -> tensor<8x12xf32>
  %copy = td.clone %dead : tensor<8x12xf32>
  %0 = td.reshape view %x [24] : tensor<4x6xf32> -> tensor<24xf32>
  return %0 : tensor<24xf32>
}
