td_add_library(TDToolSupport Common/OutputFiles.cpp Common/Program.cpp LINK TDExecution)
target_include_directories(TDToolSupport PUBLIC .)

td_add_executable(tensor-opt tensor-opt/tensor-opt.cpp LINK TDPipelines)
td_add_executable(tensor-compile tensor-compile/tensor-compile.cpp LINK TDToolSupport)
td_add_executable(tensor-run
  tensor-run/Npy.cpp
  tensor-run/Text.cpp
  tensor-run/Transfers.cpp
  tensor-run/tensor-run.cpp
  LINK TDSimulator TDToolSupport)
