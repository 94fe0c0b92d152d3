include_directories(${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect/IR
     ${CMAKE_CURRENT_BINARY_DIR}/Dialect/Transforms ${CMAKE_CURRENT_BINARY_DIR}/Conversion)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDOps.td)
mlir_tablegen(Dialect/IR/TDDialect.h.inc -gen-dialect-decls -dialect=td)
mlir_tablegen(Dialect/IR/TDDialect.cpp.inc -gen-dialect-defs -dialect=td)
mlir_tablegen(Dialect/IR/TDOps.h.inc -gen-op-decls)
mlir_tablegen(Dialect/IR/TDOps.cpp.inc -gen-op-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDAttrs.td)
mlir_tablegen(Dialect/IR/TDEnums.h.inc -gen-enum-decls)
mlir_tablegen(Dialect/IR/TDEnums.cpp.inc -gen-enum-defs)
mlir_tablegen(Dialect/IR/TDAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=td)
mlir_tablegen(Dialect/IR/TDAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=td)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDInterfaces.td)
mlir_tablegen(Dialect/IR/TDInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/IR/TDInterfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/Transforms/Passes.td)
mlir_tablegen(Dialect/Transforms/Passes.h.inc -gen-pass-decls -name TDTransforms)

set(LLVM_TARGET_DEFINITIONS Conversion/Passes.td)
mlir_tablegen(Conversion/Passes.h.inc -gen-pass-decls -name TDConversion)

add_public_tablegen_target(TDGeneratedHeaders)
