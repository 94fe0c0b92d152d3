//===- Sorts.h - A sort as a call, and the way back -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LINALG_SORTS_H
#define TENSORDIALECT_LIB_CODEGEN_LINALG_SORTS_H

#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Adds the call after `op`. Returns the buffer that must get the element of
/// each point before then.
Value callSort(tdk::SortOp op, SymbolTableCollection &symbols);
void recognizeSorts(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LINALG_SORTS_H
