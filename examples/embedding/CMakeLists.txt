cmake_minimum_required(VERSION 3.21)
project(MirrorCompiler LANGUAGES C CXX)

# It is there already if TensorDialect is a subdirectory of the same build.
if(NOT TARGET TensorDialect::TDExecution)
  find_package(TensorDialect REQUIRED)
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
include_directories(${TensorDialect_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Image.td)
mlir_tablegen(ImageDialect.h.inc -gen-dialect-decls -dialect=image)
mlir_tablegen(ImageDialect.cpp.inc -gen-dialect-defs -dialect=image)
mlir_tablegen(ImageOps.h.inc -gen-op-decls)
mlir_tablegen(ImageOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(ImageGenerated)

add_executable(mirror Mirror.cpp)
add_dependencies(mirror ImageGenerated)
target_link_libraries(mirror PRIVATE TensorDialect::TDExecution MLIR LLVM)
