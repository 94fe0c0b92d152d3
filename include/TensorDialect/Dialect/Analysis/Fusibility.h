//===- Fusibility.h - The ops that work element by element ------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H
#define TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H

#include "TensorDialect/Dialect/IR/TDOps.h"

namespace mlir::td {

/// A reduction of at most this many elements is unrolled into its consumer.
inline constexpr int64_t kMaxFusedReduction = 16;

/// Why `op` cannot be part of a fused kernel; empty if it can.
StringRef findFusionObstacle(Operation *op);

/// As `FusibleOp` has them. They also serve the ops of `linalg`, and those that
/// are element-wise by their traits, which no list could name.
FusionKind getFusionKind(Operation *op);
Access getAccess(OpOperand &use);

/// Whether each index of `map` is a loop of its own, or 0.
bool isPlainMap(AffineMap map);

/// Whether `op` is a linalg op with a reduction that is not unrolled.
bool isLongReduction(Operation *op);

/// Whether `op` can only end a group, because one element of its result does
/// not follow from a few of its operands'. What it reads can still be fused.
bool endsGroup(Operation *op);

/// Whether each element of the result of `op` follows from the operands' at the
/// same place. Only such ops can follow a scan in its kernel.
bool isPointwise(Operation *op);

/// The tensors whose elements `op` fetches.
SmallVector<Value> getReads(Operation *op);
/// Whether computing an element takes longer than fetching it.
bool isCostly(Operation *op);

/// The result of a fusible op that holds its elements.
inline Value getTensorResult(Operation *op) {
  return op->getResult(isa<CountOp>(op) ? 1 : 0);
}

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_FUSIBILITY_H
