# It uses nothing of LLVM.
add_library(TDRuntime STATIC
  Array.cpp
  Artifact.cpp
  BlockCache.cpp
  CpuDevice.cpp
  Cuda/Capture.cpp
  Cuda/Context.cpp
  Cuda/Device.cpp
  Cuda/Graphs.cpp
  Cuda/Queue.cpp
  CudaDriver.cpp
  Exports.cpp
  Function.cpp
  Guard.cpp
  Outputs.cpp
  Routines.cpp
  ThreadPool.cpp
  Workspace.cpp)
target_compile_options(TDRuntime PRIVATE -fno-exceptions)
target_link_libraries(TDRuntime PUBLIC TDOptions Threads::Threads ${CMAKE_DL_LIBS})
