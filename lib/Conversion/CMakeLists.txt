td_add_library(TDFromUpstream
  ToTD/Broadcast.cpp
  ToTD/Foreign.cpp
  ToTD/HloControlFlow.cpp
  ToTD/HloScatter.cpp
  ToTD/Indexed.cpp
  ToTD/Inline.cpp
  ToTD/Moves.cpp
  ToTD/Nonzero.cpp
  ToTD/Raiser.cpp
  ToTD/StableHLO.cpp
  ToTD/Structured/Domain.cpp
  ToTD/Structured/Nest.cpp
  ToTD/Structured/Piece.cpp
  ToTD/Structured/Reads.cpp
  ToTD/Structured/Reductions.cpp
  ToTD/Structured/Structured.cpp
  ToTD/TMTensor.cpp
  ToTD/ToTD.cpp
  LINK TDDialect TDKernel)

td_add_library(TDToLinalg
  TDToLinalg/Bridges.cpp
  TDToLinalg/Bufferizable.cpp
  TDToLinalg/Families/Computing.cpp
  TDToLinalg/Families/Counts.cpp
  TDToLinalg/Families/Indexing.cpp
  TDToLinalg/Families/Moves.cpp
  TDToLinalg/Families/Ragged.cpp
  TDToLinalg/Families/Selections.cpp
  TDToLinalg/Families/Sorting.cpp
  TDToLinalg/Families/Tensor.cpp
  TDToLinalg/Fusion/BufferBuilder.cpp
  TDToLinalg/Fusion/Evaluation.cpp
  TDToLinalg/Fusion/FusedBody.cpp
  TDToLinalg/Fusion/FusedKernels.cpp
  TDToLinalg/Fusion/IndexSpace.cpp
  TDToLinalg/Fusion/IsNonzero.cpp
  TDToLinalg/Fusion/Rules.cpp
  TDToLinalg/OpLowering.cpp
  TDToLinalg/OpaqueViews.cpp
  TDToLinalg/TDToLinalg.cpp
  TDToLinalg/UpstreamChecks.cpp
  LINK TDCodegen TDTransforms)

td_add_library(TDBufferize
  Bufferize/Boundaries.cpp
  Bufferize/Bufferize.cpp
  Bufferize/Deallocation.cpp
  Bufferize/InPlace.cpp
  Bufferize/Leftovers.cpp
  Bufferize/Normalization.cpp
  Bufferize/Results.cpp
  Bufferize/Updates.cpp
  LINK TDToLinalg)

td_add_library(TDToCF
  SCFToCF/LowerControlFlow.cpp
  LINK TDCodegen)

td_add_library(TDChecks
  Checks/Accesses.cpp
  Checks/InsertChecks.cpp
  Checks/Ranges.cpp
  Checks/Site.cpp
  LINK TDToCF)

td_add_library(TDExpand
  Expand/Doubles.cpp
  Expand/Elementary.cpp
  Expand/ExpandMath.cpp
  Expand/ExpandOps.cpp
  Expand/Float8.cpp
  Expand/WidenFloats.cpp
  LINK TDCodegen)

td_add_library(TDToLLVM
  GPUToNVVM/CudaToolkit.cpp
  GPUToNVVM/LowerKernels.cpp
  GPUToNVVM/SerializeKernels.cpp
  HostToLLVM/Binding.cpp
  HostToLLVM/HostToLLVM.cpp
  HostToLLVM/RuntimePatterns.cpp
  LINK TDToCF)
