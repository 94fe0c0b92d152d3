//===- CopyElision.h - Removing the copies that nobody can see --*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_CANONICALIZE_COPYELISION_H
#define TENSORDIALECT_DIALECT_CANONICALIZE_COPYELISION_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::td {

/// Decides which copies can go. One elider serves many ops if it gets them in
/// program order; it then takes linear time in all.
class CopyElider {
public:
  explicit CopyElider(unsigned horizon = kUnbounded,
                      unsigned budget = kUnbounded)
      : analysis(horizon), escapes(budget), budget(budget) {}

  /// Whether `op` is a `td.contiguous` that returns its source for all inputs.
  bool isNoOp(MoveOp op);

  /// If `op` copies and nobody could tell if it did not, gives its users a view
  /// instead. The caller erases it, once the elider is no longer needed.
  LogicalResult elide(MoveOp op, RewriterBase &rewriter);

  /// Why the last copy that `elide` failed on has to stay; empty if it was
  /// none.
  StringRef getObstacle() const { return obstacle; }

  LayoutAnalysis &getAnalysis() { return analysis; }

private:
  bool refuse(StringRef reason) {
    obstacle = reason;
    return false;
  }
  bool canHandOver(MoveOp copy, const TensorInfo &source);
  bool canUsersTake(MoveOp copy, const Placement &placement,
                    const SymbolicLayout &view,
                    SmallVectorImpl<MoveOp> &mustCopy);

  LayoutAnalysis analysis;
  EscapeCounts escapes;
  unsigned budget;
  StringRef obstacle;
};

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_CANONICALIZE_COPYELISION_H
