//===- Steps.h - A function's host code, as a manifest's steps --*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H
#define TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H

#include "Execution/Manifest/Formula.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::td::manifest {

/// What the functions of a module share.
struct Tables {
  SymbolTableCollection symbols;
  /// Of the checks in kernels, which know them by their numbers from 1 on.
  llvm::json::Array messages;
  llvm::json::Object constants;
};

/// Its arguments, its steps and its results.
FailureOr<llvm::json::Object> describeFunction(func::FuncOp function,
                                               Tables &tables);

std::string spellType(Type type);

} // namespace mlir::td::manifest

#endif // TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H
