include_directories(${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect/IR
     ${CMAKE_CURRENT_BINARY_DIR}/Dialect/Transforms ${CMAKE_CURRENT_BINARY_DIR}/Conversion
     ${CMAKE_CURRENT_BINARY_DIR}/Kernel ${CMAKE_CURRENT_BINARY_DIR}/reference)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDOps.td)
mlir_tablegen(Dialect/IR/TDDialect.h.inc -gen-dialect-decls -dialect=td)
mlir_tablegen(Dialect/IR/TDDialect.cpp.inc -gen-dialect-defs -dialect=td)
mlir_tablegen(Dialect/IR/TDOps.h.inc -gen-op-decls)
mlir_tablegen(Dialect/IR/TDOps.cpp.inc -gen-op-defs)
mlir_tablegen(reference/ops.md -gen-op-doc)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDAttrs.td)
mlir_tablegen(Dialect/IR/TDEnums.h.inc -gen-enum-decls)
mlir_tablegen(Dialect/IR/TDEnums.cpp.inc -gen-enum-defs)
mlir_tablegen(Dialect/IR/TDAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=td)
mlir_tablegen(Dialect/IR/TDAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=td)
mlir_tablegen(reference/attributes.md -gen-attrdef-doc)

set(LLVM_TARGET_DEFINITIONS Dialect/IR/TDInterfaces.td)
mlir_tablegen(Dialect/IR/TDInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/IR/TDInterfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/Transforms/Passes.td)
mlir_tablegen(Dialect/Transforms/Passes.h.inc -gen-pass-decls -name TDTransforms)
mlir_tablegen(Dialect/Transforms/Passes.capi.h.inc -gen-pass-capi-header --prefix TDTransforms)
mlir_tablegen(Dialect/Transforms/Passes.capi.cpp.inc -gen-pass-capi-impl --prefix TDTransforms)
mlir_tablegen(reference/transforms.md -gen-pass-doc)

set(LLVM_TARGET_DEFINITIONS Kernel/KernelOps.td)
mlir_tablegen(Kernel/KernelDialect.h.inc -gen-dialect-decls -dialect=tdk)
mlir_tablegen(Kernel/KernelDialect.cpp.inc -gen-dialect-defs -dialect=tdk)
mlir_tablegen(Kernel/KernelOps.h.inc -gen-op-decls)
mlir_tablegen(Kernel/KernelOps.cpp.inc -gen-op-defs)
mlir_tablegen(reference/kernel-ops.md -gen-op-doc)

set(LLVM_TARGET_DEFINITIONS Conversion/Passes.td)
mlir_tablegen(Conversion/Passes.h.inc -gen-pass-decls -name TDConversion)
mlir_tablegen(Conversion/Passes.capi.h.inc -gen-pass-capi-header --prefix TDConversion)
mlir_tablegen(Conversion/Passes.capi.cpp.inc -gen-pass-capi-impl --prefix TDConversion)
mlir_tablegen(reference/conversions.md -gen-pass-doc)

add_public_tablegen_target(TDGeneratedHeaders)

add_custom_target(td-update-reference DEPENDS TDGeneratedHeaders COMMAND ${CMAKE_COMMAND} -E copy
  ${CMAKE_CURRENT_BINARY_DIR}/reference/*.md ${PROJECT_SOURCE_DIR}/docs/reference)
