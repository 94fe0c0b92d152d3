td_add_library(TDTools
  Common/CompileFlags.cpp
  Common/OutputFiles.cpp
  Common/Process.cpp
  Common/Program.cpp
  Common/RunTool.cpp
  Common/Version.cpp
  tensor-compile/tensor-compile.cpp
  tensor-opt/tensor-opt.cpp
  tensor-run/LoadsInFlight.cpp
  tensor-run/Npy.cpp
  tensor-run/Profile.cpp
  tensor-run/Text.cpp
  tensor-run/Transfers.cpp
  tensor-run/tensor-run.cpp
  LINK TDExecution TDSimulator)
target_include_directories(TDTools PUBLIC .)
target_compile_definitions(TDTools PRIVATE TD_VERSION="${PROJECT_VERSION}")

# The wheel's commands run from the library, so that it holds LLVM once.
target_link_libraries(TensorDialect PRIVATE TDTools)
target_link_options(TensorDialect PRIVATE LINKER:--undefined=tdRunTool)

foreach(tool Compile Opt Run)
  string(TOLOWER tensor-${tool} name)
  td_add_executable(${name} Main/Main.cpp LINK TDTools)
  target_compile_definitions(${name} PRIVATE TD_TOOL_MAIN=tensor${tool}Main)
endforeach()
td_add_executable(tensor-lsp-server tensor-lsp-server/tensor-lsp-server.cpp LINK TDTools)

# It must share its MLIR with the tool that loads it.
if("MLIR" IN_LIST TD_UPSTREAM_LIBRARIES)
  add_library(TensorDialectPlugin MODULE Plugin/Plugin.cpp)
  set_target_properties(TensorDialectPlugin PROPERTIES PREFIX "" DEFINE_SYMBOL "")
  target_compile_definitions(TensorDialectPlugin PRIVATE TD_VERSION="${PROJECT_VERSION}")
  target_link_libraries(TensorDialectPlugin PRIVATE TDPipelines MLIR LLVM)
  td_use_mlir(TensorDialectPlugin)
endif()
