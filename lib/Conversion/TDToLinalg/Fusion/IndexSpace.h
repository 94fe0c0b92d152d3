//===- IndexSpace.h - The loops of a fused kernel ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_INDEXSPACE_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_INDEXSPACE_H

#include "TensorDialect/Symbolic/Expr.h"

namespace mlir::td {

/// A coordinate: `start + sum(steps[l] * loop[l])`, plus a value of the kernel
/// where it is not linear in the loops. Missing steps are 0.
struct Index {
  Expr start = 0;
  Exprs steps = {};
  Value computed = {};

  Expr getStep(size_t loop) const {
    return loop < steps.size() ? steps[loop] : 0;
  }
  bool operator==(const Index &other) const;
  /// Both are for the linear part; at most one side has another.
  Index operator+(const Index &other) const;
  Index operator*(Expr factor) const;
};

using Point = SmallVector<Index, 4>;

/// Loops over a part of a result, and the result's coordinates in them.
struct IndexSpace {
  Exprs extents;
  Point point;

  /// One loop for each dimension.
  static IndexSpace get(const Exprs &sizes);

  /// Whether `index < bound`, if that is the same at every point.
  std::optional<bool> isBelow(const Index &index, Expr bound) const;
  /// The quotient and the remainder, if both are linear.
  std::optional<std::pair<Index, Index>> divide(const Index &index,
                                                Expr divisor) const;

  /// The same points, in the same order, in loops that bring `divide` closer to
  /// an answer.
  std::optional<IndexSpace> splitLoopFor(const Index &index,
                                         Expr divisor) const;
  /// Two parts, in each of which `isBelow` has an answer.
  std::optional<std::array<IndexSpace, 2>> cutFor(const Index &index,
                                                  Expr bound) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_INDEXSPACE_H
