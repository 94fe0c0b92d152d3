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

if(TD_SANITIZE)
  # The runtime is shared, so that Python can preload it.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE td_asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET td_asan PARENT_PATH td_asan_folder)
  set(td_sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function)
  add_compile_options(${td_sanitizers} -fno-sanitize-recover=all -fsanitize-coverage=inline-8bit-counters,pc-table
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(${td_sanitizers} -shared-libasan LINKER:-rpath,${td_asan_folder})
endif()

include(GNUInstallDirs)
set(TD_INCLUDE_DIRS $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# TDOptions: what all of our code is compiled with, and none of its users'.
add_library(TDOptions INTERFACE)
target_include_directories(TDOptions INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(TDOptions INTERFACE -Wall -Wextra -Wno-unused-parameter
                       -Wno-missing-field-initializers -fno-exceptions
                       "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# TDUpstream: the headers of LLVM and MLIR. As system headers, they cost clang-tidy a third of the time.
add_library(TDUpstream INTERFACE)
target_include_directories(TDUpstream SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS};${PROJECT_BINARY_DIR}/include>")
target_include_directories(TDUpstream INTERFACE ${TD_INCLUDE_DIRS})
target_compile_features(TDUpstream INTERFACE cxx_std_20)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(TDUpstream INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()

# TDUpstreamStatic: the archives, by their paths, since MLIR's own targets name the shared LLVM.
file(GLOB td_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(JOIN td_archives "\"\n\"" td_archives)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/UpstreamArchives.ld CONTENT "GROUP(\"${td_archives}\")\n")
# A wheel may need the system's zlib, but not its zstd.
set(td_zstd zstd::libzstd_shared)
if(TARGET zstd::libzstd_static)
  set(td_zstd zstd::libzstd_static)
endif()
add_library(TDUpstreamStatic INTERFACE)
target_link_libraries(TDUpstreamStatic INTERFACE ${PROJECT_BINARY_DIR}/UpstreamArchives.ld
  $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB> $<TARGET_NAME_IF_EXISTS:${td_zstd}>
  Threads::Threads ${CMAKE_DL_LIBS} m)

# What executables link to.
set(TD_UPSTREAM_LIBRARIES TDUpstreamStatic)
if(TARGET MLIR AND TARGET LLVM AND LLVM_LINK_LLVM_DYLIB AND NOT TD_LINK_STATIC)
  set(TD_UPSTREAM_LIBRARIES MLIR LLVM)
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(TDPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(TDPrecompiled PRIVATE TDOptions TDUpstream)
target_precompile_headers(TDPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

# The files of a folder instantiate the same templates of MLIR, so they are compiled as one.
function(td_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TD_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

function(td_use_mlir target)
  td_unite_folders(${target})
  target_link_libraries(${target} PUBLIC TDUpstream PRIVATE $<BUILD_INTERFACE:TDOptions>)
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
  target_link_libraries(${name} PUBLIC ${ARG_LINK} ${TD_UPSTREAM_LIBRARIES})
  td_use_mlir(${name})
endfunction()
