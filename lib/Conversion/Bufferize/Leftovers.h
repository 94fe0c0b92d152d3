//===- Leftovers.h - The ops that nothing lowers ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_LEFTOVERS_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_LEFTOVERS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Names the first op on tensors that cannot be bufferized, and what to do.
LogicalResult verifyNoLeftovers(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_LEFTOVERS_H
