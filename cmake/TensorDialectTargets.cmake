# Compiler settings, the shared precompiled header, and the helpers that declare targets.

find_program(TD_CCACHE ccache)
if(TD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache does not cache files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${TD_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld TD_HAVE_LLD)
if(TD_HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# TDOptions: what all of our code is compiled with.
add_library(TDOptions INTERFACE)
target_include_directories(TDOptions INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(TDOptions INTERFACE -Wall -Wextra -Wno-unused-parameter
                       -Wno-missing-field-initializers)

# TDUpstream: LLVM and MLIR. As system headers, they cost clang-tidy a third of the time.
add_library(TDUpstream INTERFACE)
target_include_directories(TDUpstream SYSTEM INTERFACE
                           ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_compile_options(TDUpstream INTERFACE -fno-exceptions
                       $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>
                       "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
if(TARGET MLIR AND TARGET LLVM AND LLVM_LINK_LLVM_DYLIB AND NOT TD_LINK_STATIC)
  target_link_libraries(TDUpstream INTERFACE MLIR LLVM)
else()
  llvm_map_components_to_libnames(td_llvm_libs OrcJIT Passes ${LLVM_TARGETS_TO_BUILD})
  target_link_libraries(TDUpstream INTERFACE
    MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses MLIROptLib
    MLIRExecutionEngineUtils MLIRToLLVMIRTranslationRegistration ${td_llvm_libs})
  if(LLVM_LINK_LLVM_DYLIB)
    # MLIR's archives name the shared LLVM; make that name mean an archive too.
    get_target_property(td_support LLVMSupport LOCATION)
    get_target_property(td_configuration LLVM IMPORTED_CONFIGURATIONS)
    set_target_properties(LLVM PROPERTIES IMPORTED_LOCATION_${td_configuration} ${td_support})
    target_link_options(TDUpstream INTERFACE LINKER:--as-needed)
  endif()
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(TDPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(TDPrecompiled PRIVATE TDOptions TDUpstream)
target_precompile_headers(TDPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

function(td_use_mlir target)
  target_link_libraries(${target} PUBLIC TDOptions TDUpstream)
  target_precompile_headers(${target} REUSE_FROM TDPrecompiled)
  add_dependencies(${target} TDGeneratedHeaders)
endfunction()

# td_add_library(<name> <source>... [LINK <library>...])
function(td_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  td_use_mlir(${name})
endfunction()

# td_add_executable(<name> <source>... [LINK <library>...])
function(td_add_executable name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  # A precompiled header only serves files built with the same code model.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  td_use_mlir(${name})
endfunction()
