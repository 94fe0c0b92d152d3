td_add_library(TDTools
  Common/OutputFiles.cpp
  Common/Program.cpp
  tensor-compile/tensor-compile.cpp
  tensor-opt/tensor-opt.cpp
  tensor-run/Npy.cpp
  tensor-run/Profile.cpp
  tensor-run/Text.cpp
  tensor-run/Transfers.cpp
  tensor-run/tensor-run.cpp
  LINK TDExecution TDSimulator)
target_include_directories(TDTools PUBLIC .)

foreach(tool Compile Opt Run)
  string(TOLOWER tensor-${tool} name)
  td_add_executable(${name} Main/Main.cpp LINK TDTools)
  target_compile_definitions(${name} PRIVATE TD_TOOL_MAIN=tensor${tool}Main)
endforeach()
