//===- Calls.h - The tdk ops that are calls in linalg -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LINALG_CALLS_H
#define TENSORDIALECT_LIB_CODEGEN_LINALG_CALLS_H

#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::td {

/// Adds the call after `op`. Returns the buffer that must get the element of
/// each point before then.
Value callSort(tdk::SortOp op, SymbolTableCollection &symbols);
void callSuppression(tdk::SuppressOp op, SymbolTableCollection &symbols);

/// Whether they have added the op that `call` stands for.
bool recognizeSort(func::CallOp call, func::FuncOp callee,
                   SymbolTableCollection &symbols);
bool recognizeSuppression(func::CallOp call, func::FuncOp callee);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LINALG_CALLS_H
