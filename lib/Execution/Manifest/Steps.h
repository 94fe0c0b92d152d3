//===- Steps.h - A function's host code, as a manifest's steps --*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H
#define TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H

#include "Execution/Manifest/Formula.h"
#include "Execution/Manifest/Tables.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::td::manifest {

/// Its arguments, its steps and its results.
FailureOr<llvm::json::Object> describeFunction(func::FuncOp function,
                                               Tables &tables);

} // namespace mlir::td::manifest

#endif // TENSORDIALECT_LIB_EXECUTION_MANIFEST_STEPS_H
