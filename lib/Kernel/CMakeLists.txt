td_add_library(TDKernel
  Buffers.cpp
  KernelOps.cpp
  LoopOp.cpp
  LoopOps.cpp)
