//===- Fusibility.h - The ops that work element by element ------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H
#define TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H

#include "mlir/IR/Operation.h"

namespace mlir::td {

/// A reduction of at most this many elements is unrolled into its consumer.
inline constexpr int64_t kMaxFusedReduction = 16;

/// Why `op` cannot be part of a fused kernel; empty if it can. It can if each
/// element of its result follows from a few of its operands', or if it selects.
StringRef findFusionObstacle(Operation *op);

/// Whether `op` is a nonzero. It can end a group, and its result is stored.
bool isSelection(Operation *op);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H
