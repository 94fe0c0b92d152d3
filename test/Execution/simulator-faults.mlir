// One kernel reverses 64 numbers through shared memory. Its inputs choose a
// fault: threads, how many of them reach the barrier, a shift of the wide load,
// and a shift of the store to shared memory.
//
// DEFINE: %{run} = tensor-run %s --target=gpu-sim
// RUN: %{run} --input=64 --input=64 --input=0 --input=0 | FileCheck %s --check-prefix=RIGHT
// RUN: not %{run} --input=64 --input=0 --input=0 --input=0 2>&1 | FileCheck %s --check-prefix=RACE
// RUN: not %{run} --input=64 --input=40 --input=0 --input=0 2>&1 | FileCheck %s --check-prefix=DIVERGENT
// RUN: not %{run} --input=64 --input=64 --input=4 --input=0 2>&1 | FileCheck %s --check-prefix=PAST
// RUN: not %{run} --input=64 --input=64 --input=-4 --input=0 2>&1 | FileCheck %s --check-prefix=BEFORE
// RUN: not %{run} --input=64 --input=64 --input=1 --input=0 2>&1 | FileCheck %s --check-prefix=MISALIGNED
// RUN: not %{run} --input=64 --input=64 --input=0 --input=1 2>&1 | FileCheck %s --check-prefix=SHARED
// RUN: not %{run} --input=1025 --input=64 --input=0 --input=0 2>&1 | FileCheck %s --check-prefix=LAUNCH
// RUN: not %{run} --input=0 --input=64 --input=0 --input=0 2>&1 | FileCheck %s --check-prefix=LAUNCH
// RUN: %{run} --input=32 --input=32 --input=0 --input=0 | FileCheck %s --check-prefix=POISON
// RUN: tensor-compile %s --emit=cubin --chip=sm_80 -o %t
// RUN: tensor-compile %s --emit=cubin --chip=sm_90 -o %t

// RIGHT: [504, 496, 488, {{.*}}, 16, 8, 0]
// RACE: simulator-faults.mlir:{{[0-9]+}}:5: error: cannot run the kernel reverse: racing {{load|store}} of 4 bytes in shared memory, {{.*}} a barrier is missing
// DIVERGENT: error: {{.*}} {{divergent barrier|a barrier is missing}}
// PAST: error: {{.*}} out-of-bounds load of 16 bytes in global memory, at offset 1024 of an allocation of 1024 bytes (thread 63 of block 0
// BEFORE: error: {{.*}} out-of-bounds load of 16 bytes in global memory, at offset -16
// MISALIGNED: error: {{.*}} misaligned load of 16 bytes in global memory
// SHARED: error: {{.*}} out-of-bounds store of 4 bytes in shared memory, at offset 256
// LAUNCH: error: {{.*}} illegal launch size
// POISON: [-842150451, {{.*}}, -842150451]

module attributes {gpu.container_module} {
  gpu.module @own {
    gpu.func @reverse(%in: memref<256xi32>, %out: memref<64xi32>, %waiting: index,
                      %loadShift: index, %storeShift: index)
        workgroup(%shared: memref<64xi32, #gpu.address_space<workgroup>>) kernel {
      %c4 = arith.constant 4 : index
      %c63 = arith.constant 63 : index
      %thread = gpu.thread_id x
      %first = arith.muli %thread, %c4 : index
      %from = arith.addi %first, %loadShift : index
      %four = vector.load %in[%from] {alignment = 16} : memref<256xi32>, vector<4xi32>
      %a = vector.extract %four[0] : i32 from vector<4xi32>
      %d = vector.extract %four[3] : i32 from vector<4xi32>
      %sum = arith.addi %a, %d : i32
      %c3 = arith.constant 3 : i32
      %value = arith.subi %sum, %c3 : i32
      %to = arith.addi %thread, %storeShift : index
      memref.store %value, %shared[%to] : memref<64xi32, #gpu.address_space<workgroup>>
      %waits = arith.cmpi ult, %thread, %waiting : index
      scf.if %waits {
        gpu.barrier
      }
      %other = arith.subi %c63, %thread : index
      %result = memref.load %shared[%other] : memref<64xi32, #gpu.address_space<workgroup>>
      memref.store %result, %out[%thread] : memref<64xi32>
      gpu.return
    }
  }

  func.func @main(%threads: index, %waiting: index, %loadShift: index, %storeShift: index)
      -> memref<64xi32> {
    %c1 = arith.constant 1 : index
    %in = memref.alloc() : memref<256xi32>
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        outs(%in : memref<256xi32>) {
    ^bb0(%old: i32):
      %i = linalg.index 0 : index
      %number = arith.index_cast %i : index to i32
      linalg.yield %number : i32
    }
    %out = memref.alloc() : memref<64xi32>
    gpu.launch_func @own::@reverse blocks in (%c1, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%in : memref<256xi32>, %out : memref<64xi32>, %waiting : index,
             %loadShift : index, %storeShift : index)
    return %out : memref<64xi32>
  }
}
