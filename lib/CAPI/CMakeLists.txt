add_library(TDRuntimeAPI OBJECT NoExitHandlers.cpp Runtime.cpp)
target_link_libraries(TDRuntimeAPI PUBLIC TDRuntime PRIVATE TDOptions)

add_library(TensorDialectRuntime SHARED RuntimeOnly/NoSimulator.cpp)
target_link_libraries(TensorDialectRuntime PRIVATE TDRuntimeAPI TDOptions)

# Another LLVM may be in the process, as Triton's is, so this one is linked in and hidden.
td_add_library(TDCompilerAPI Compiler/Compiler.cpp Compiler/OlderLibc.cpp
               LINK TDExecution TDSimulator)
include(OmitBackEnds)
add_library(TensorDialect SHARED)
td_omit_back_ends(TensorDialect KEEP ${LLVM_NATIVE_ARCH} NVPTX)
target_link_libraries(TensorDialect PRIVATE TDRuntimeAPI TDCompilerAPI TDUpstreamStatic)
target_link_options(TensorDialect PRIVATE LINKER:--undefined=tdCompile)

foreach(library TensorDialect TensorDialectRuntime)
  target_include_directories(${library} INTERFACE ${TD_INCLUDE_DIRS})
  # Its threads may outlive a dlclose.
  target_link_options(${library} PRIVATE LINKER:-z,nodelete,--wrap=__cxa_atexit
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,-z,defs
    $<$<CONFIG:Release>:LINKER:--strip-all>)
endforeach()

td_add_library(TDDialectAPI Dialect/Dialect.cpp LINK TDPipelines)
