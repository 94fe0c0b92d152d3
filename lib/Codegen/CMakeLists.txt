td_add_library(TDCodegen
  Builder/CodeBuilder.cpp
  Builder/HostBuilder.cpp
  Builder/KernelBuilder.cpp
  Linalg/FromLinalg.cpp
  Linalg/Passes.cpp
  Linalg/ToLinalg.cpp
  Loops/LoopNest.cpp
  Loops/Operand.cpp
  Loops/Payload.cpp
  Loops/PayloadInRow.cpp
  Patterns/Accumulation.cpp
  Patterns/Interleaving.cpp
  Patterns/Merging.cpp
  Patterns/Selection.cpp
  Patterns/Transposition.cpp
  Schedule/Catalog.cpp
  Schedule/Choice.cpp
  Schedule/Configure.cpp
  Schedule/LoopMemory.cpp
  Schedule/Scheduler.cpp
  LINK TDDialect TDKernel TDTarget)

td_add_library(TDToCPU
  CPU/Accumulate.cpp
  CPU/Count.cpp
  CPU/Interleaved.cpp
  CPU/LinalgToCPU.cpp
  CPU/Row.cpp
  CPU/Staged.cpp
  CPU/Stream.cpp
  CPU/TaskBuilder.cpp
  CPU/Write.cpp
  LINK TDCodegen)

td_add_library(TDToGPU
  GPU/Builder/GpuHostBuilder.cpp
  GPU/Builder/GpuKernelBuilder.cpp
  GPU/Builder/RowAccess.cpp
  GPU/DeviceBuffers.cpp
  GPU/EqualKernels.cpp
  GPU/LinalgToGPU.cpp
  GPU/Loops/Interleaved.cpp
  GPU/Loops/Reduce.cpp
  GPU/Loops/Scan.cpp
  GPU/Loops/Skewed.cpp
  GPU/Loops/Staged.cpp
  GPU/Loops/Stream.cpp
  GPU/ReadOnlyLoads.cpp
  GPU/Selection/ChunkWriter.cpp
  GPU/Selection/Count.cpp
  GPU/Selection/SinglePass.cpp
  GPU/Selection/Write.cpp
  GPU/Waits/Bounded.cpp
  GPU/Waits/DeferredCounts.cpp
  GPU/Waits/PlaceWaits.cpp
  LINK TDCodegen)
