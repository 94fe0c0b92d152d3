# It uses nothing of LLVM.
add_library(TDRuntime STATIC
  Array.cpp
  Artifact.cpp
  Cpu/CpuDevice.cpp
  Cpu/Routines.cpp
  Cpu/Shuffle.cpp
  Cpu/ThreadPool.cpp
  Cuda/Capture.cpp
  Cuda/Context.cpp
  Cuda/CudaDriver.cpp
  Cuda/Device.cpp
  Cuda/Faults.cpp
  Cuda/Graphs.cpp
  Cuda/Mailboxes.cpp
  Cuda/Queue.cpp
  Exports.cpp
  Function.cpp
  Guard.cpp
  Interrupts.cpp
  Locks.cpp
  Memory/BlockCache.cpp
  Memory/Reaper.cpp
  Messages.cpp
  Outputs.cpp
  Sort/Buckets.cpp
  Sort/Keys.cpp
  Sort/Lowest.cpp
  Sort/Network.cpp
  Sort/Sort.cpp
  Updates.cpp)
target_include_directories(TDRuntime PUBLIC ${TD_INCLUDE_DIRS})
target_compile_features(TDRuntime PUBLIC cxx_std_20)
target_link_libraries(TDRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS}
                      PRIVATE $<BUILD_INTERFACE:TDOptions>)
td_unite_folders(TDRuntime)
