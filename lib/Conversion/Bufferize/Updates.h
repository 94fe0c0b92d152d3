//===- Updates.h - Results that go to an argument's storage -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_UPDATES_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_UPDATES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Each function on buffers ends by copying its updates to their arguments,
/// and returns those in their place.
LogicalResult copyUpdatesToArguments(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_UPDATES_H
