//===- UpstreamRewrites.h - Upstream's rewrites, made safe ------*- C++ -*-===//
//
// They know nothing of storage, and some nothing of dynamic sizes.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_DIALECT_TRANSFORMS_UPSTREAMREWRITES_H
#define TENSORDIALECT_LIB_DIALECT_TRANSFORMS_UPSTREAMREWRITES_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::linalg {
class GenericOp;
} // namespace mlir::linalg

namespace mlir::td {

/// Computes a small element-wise op whose inputs are all constants.
LogicalResult foldConstantMap(linalg::GenericOp op, PatternRewriter &rewriter);

/// Upstream folds `x + 0` to `x`. A clone after each such op keeps its result
/// fresh and row-major whatever becomes of the op. Copy elision removes the
/// clone again if the op is still there.
void pinFreshResults(Operation *root);

/// Writes each `linalg.softmax` on tensors as its reductions and maps.
void decomposeSoftmax(Operation *root);

/// Restates the ops that upstream's folds and canonicalizations get wrong.
void avoidWrongRewrites(Operation *root);

/// The folds and the canonicalizations of the loaded dialects, for a driver
/// that does not fold. They leave out those ops, and arithmetic on tensors of
/// dynamic sizes, where upstream turns `x < x` into a constant with no sizes.
void populateUpstreamPatterns(RewritePatternSet &patterns);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_TRANSFORMS_UPSTREAMREWRITES_H
