//===- Bounds.h - Host code that bounds an unknown number -------*- C++ -*-===//

#ifndef TENSORDIALECT_SYMBOLIC_BOUNDS_H
#define TENSORDIALECT_SYMBOLIC_BOUNDS_H

#include "mlir/IR/Builders.h"

#include <functional>

namespace mlir::td {

/// Emits interval arithmetic, for integers that follow from counts which the
/// host does not know. Nothing that is a size wraps, so it saturates instead.
class BoundEmitter {
public:
  /// `isUnknown` tells the values that follow from such counts. `getLimit` says
  /// of those that are counts how large they can be, and is null for the
  /// others.
  BoundEmitter(ImplicitLocOpBuilder &builder,
               std::function<bool(Value)> isUnknown,
               std::function<Value(Value)> getLimit)
      : b(builder), isUnknown(std::move(isUnknown)),
        getLimit(std::move(getLimit)) {}

  /// An `index` that is not negative, and at least `size`. Null if `size` comes
  /// from an op that this class does not know.
  Value getUpperBound(Value size);

private:
  /// Both have 128 bits, and fit in 64.
  struct Interval {
    Value low, high;
  };

  Value constant(int64_t number);
  Value widen(Value value);
  Interval getHull(ArrayRef<Value> values);
  std::optional<Interval> get(Value value);
  std::optional<Interval> compute(Operation *op);

  ImplicitLocOpBuilder &b;
  std::function<bool(Value)> isUnknown;
  std::function<Value(Value)> getLimit;
  DenseMap<Value, std::optional<Interval>> intervals;
};

} // namespace mlir::td

#endif // TENSORDIALECT_SYMBOLIC_BOUNDS_H
