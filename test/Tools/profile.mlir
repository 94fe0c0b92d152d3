// One warp reads a word every `step` words, and puts it in shared memory at the
// same distances. The counts below are worked out by hand.
//
// RUN: tensor-run %s --profile --input=1 | FileCheck %s --check-prefixes=CHECK,DENSE
// RUN: tensor-run %s --profile --input=8 | FileCheck %s --check-prefixes=CHECK,APART
// RUN: not tensor-run %s --profile --target=cpu --input=1 2>&1 | FileCheck %s --check-prefix=CPU

// CHECK: kernel blocks requested needed ratio conflict instr/byte registers spilled shared occupancy
// Four sectors are read, and four written. The second load asks for them again.
// DENSE-NEXT: gather 1 12 8 1.500 1 0.{{[0-9]+}} {{[1-9][0-9]*}} 0 1024 50%
// Each lane reads a sector of its own, and eight lanes share a bank.
// APART-NEXT: gather 1 68 36 1.889 8
// CPU: error: --profile needs --target=gpu-sim

module attributes {gpu.container_module} {
  gpu.module @own {
    gpu.func @gather(%in: memref<256xi32>, %out: memref<32xi32>, %step: index)
        workgroup(%shared: memref<256xi32, #gpu.address_space<workgroup>>) kernel {
      %thread = gpu.thread_id x
      %place = arith.muli %thread, %step : index
      %first = memref.load %in[%place] : memref<256xi32>
      memref.store %first, %shared[%place] : memref<256xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %kept = memref.load %shared[%place] : memref<256xi32, #gpu.address_space<workgroup>>
      %second = memref.load %in[%place] : memref<256xi32>
      %sum = arith.addi %kept, %second : i32
      memref.store %sum, %out[%thread] : memref<32xi32>
      gpu.return
    }
  }

  func.func @main(%step: index) -> memref<32xi32> {
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %in = memref.alloc() : memref<256xi32>
    %out = memref.alloc() : memref<32xi32>
    gpu.launch_func @own::@gather blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
        args(%in : memref<256xi32>, %out : memref<32xi32>, %step : index)
    return %out : memref<32xi32>
  }
}
