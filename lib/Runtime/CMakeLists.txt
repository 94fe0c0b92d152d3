# It uses nothing of LLVM.
add_library(TDRuntime STATIC
  Array.cpp
  BlockCache.cpp
  CpuDevice.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  Exports.cpp
  ThreadPool.cpp
  Workspace.cpp)
target_compile_options(TDRuntime PRIVATE -fno-exceptions)
target_link_libraries(TDRuntime PUBLIC TDOptions Threads::Threads ${CMAKE_DL_LIBS})
