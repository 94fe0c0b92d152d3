//===- Results.h - Telling the runtime about results ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_RESULTS_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_RESULTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Marks the results whose sizes depend on the data, and the allocations that
/// an output allocator can serve, because they know their result's final shape.
void markResults(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_RESULTS_H
