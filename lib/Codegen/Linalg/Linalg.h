//===- Linalg.h - Between the tdk ops and plain linalg ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LINALG_LINALG_H
#define TENSORDIALECT_LIB_CODEGEN_LINALG_LINALG_H

#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Replaces every op of tdk by upstream's. Without `reportValues`, the message
/// of a check has a `?` for each value.
LogicalResult convertKernelsToLinalg(ModuleOp module, bool reportValues);
/// The same for the checks alone, with their values.
void convertChecksToAsserts(ModuleOp module);

/// The way back, for ops on buffers. It also finds the reductions and scans
/// that others have written. What it does not recognize runs in order.
void convertLinalgToKernels(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LINALG_LINALG_H
