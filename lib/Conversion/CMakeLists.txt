td_add_library(TDFromUpstream ToTD/ToTD.cpp LINK TDDialect)

td_add_library(TDToLinalg
  TDToLinalg/Bridges.cpp
  TDToLinalg/Bufferizable.cpp
  TDToLinalg/BufferBuilder.cpp
  TDToLinalg/FusedBody.cpp
  TDToLinalg/FusedIndexing.cpp
  TDToLinalg/FusedKernels.cpp
  TDToLinalg/FusedOps.cpp
  TDToLinalg/IndexSpace.cpp
  TDToLinalg/IsNonzero.cpp
  TDToLinalg/OpChecks.cpp
  TDToLinalg/OpLowering.cpp
  TDToLinalg/OpaqueViews.cpp
  TDToLinalg/Selections.cpp
  TDToLinalg/TDToLinalg.cpp
  LINK TDTransforms)

td_add_library(TDBufferize
  Bufferize/Boundaries.cpp
  Bufferize/Bufferize.cpp
  Bufferize/Deallocation.cpp
  Bufferize/Normalization.cpp
  Bufferize/Results.cpp
  LINK TDToLinalg)

td_add_library(TDSchedule
  Schedule/Accumulation.cpp
  Schedule/Body.cpp
  Schedule/BodyInRow.cpp
  Schedule/Code.cpp
  Schedule/Job.cpp
  Schedule/Kernel.cpp
  Schedule/LoopMemory.cpp
  Schedule/LoopNest.cpp
  Schedule/Operand.cpp
  Schedule/Pixels.cpp
  Schedule/Scheduler.cpp
  Schedule/Selection.cpp
  Schedule/Transposition.cpp
  LINK TDBufferize)

td_add_library(TDToCF SCFToCF/LowerControlFlow.cpp LINK TDSchedule)

td_add_library(TDChecks
  Checks/Accesses.cpp
  Checks/InsertChecks.cpp
  Checks/Ranges.cpp
  Checks/Site.cpp
  LINK TDToCF)

td_add_library(TDExpand
  Expand/ExpandMath.cpp
  Expand/ExpandOps.cpp
  Expand/Float8.cpp
  Expand/WidenFloats.cpp
  LINK TDSchedule)

td_add_library(TDToCPU
  LinalgToCPU/Accumulate.cpp
  LinalgToCPU/Count.cpp
  LinalgToCPU/Interleaved.cpp
  LinalgToCPU/LinalgToCPU.cpp
  LinalgToCPU/Row.cpp
  LinalgToCPU/Staged.cpp
  LinalgToCPU/Stream.cpp
  LinalgToCPU/Task.cpp
  LinalgToCPU/Write.cpp
  LINK TDSchedule)

td_add_library(TDToGPU
  LinalgToGPU/Bounded.cpp
  LinalgToGPU/ChunkWriter.cpp
  LinalgToGPU/Count.cpp
  LinalgToGPU/DeviceBuffers.cpp
  LinalgToGPU/DeviceValues.cpp
  LinalgToGPU/EqualKernels.cpp
  LinalgToGPU/GpuKernel.cpp
  LinalgToGPU/Interleaved.cpp
  LinalgToGPU/LateWait.cpp
  LinalgToGPU/LinalgToGPU.cpp
  LinalgToGPU/ReadOnlyLoads.cpp
  LinalgToGPU/Reduce.cpp
  LinalgToGPU/RowAccess.cpp
  LinalgToGPU/Scan.cpp
  LinalgToGPU/SinglePass.cpp
  LinalgToGPU/Skewed.cpp
  LinalgToGPU/Staged.cpp
  LinalgToGPU/Stream.cpp
  LinalgToGPU/Write.cpp
  LINK TDSchedule)

td_add_library(TDToLLVM
  GPUToNVVM/CudaToolkit.cpp
  GPUToNVVM/LowerKernels.cpp
  GPUToNVVM/SerializeKernels.cpp
  HostToLLVM/Binding.cpp
  HostToLLVM/HostToLLVM.cpp
  HostToLLVM/RuntimePatterns.cpp
  LINK TDToCF)
