//===- Uses.h - What a use of a tensor can observe --------------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_USES_H
#define TENSORDIALECT_DIALECT_ANALYSIS_USES_H

#include "mlir/IR/Operation.h"

#include <limits>

namespace mlir::td {

/// As a bound on how many ops or uses an analysis looks at: all of them.
inline constexpr unsigned kUnbounded = std::numeric_limits<unsigned>::max();

/// Whether a td op could take a value of `type`, its rank included.
bool isMovable(Type type);

enum class UseKind : uint8_t {
  /// Sees values only, and takes any layout.
  Reads,
  /// The user's result may share the storage.
  Views,
  /// May see strides and storage: a return, a call, an op that we do not know.
  Escapes,
};

UseKind classifyUse(OpOperand &use);

/// Whether `op`, which is no `MoveOp`, computes its results from its operands'
/// values. Such results count as fresh row-major storage.
bool computesFreshTensors(Operation *op);

/// Whether the op's result may share the storage of its first operand.
bool mayBeView(Operation *op);

/// Counts the uses through which a tensor's storage may escape, over all views.
class EscapeCounts {
public:
  /// A query that would look at more than `budget` uses has no answer.
  explicit EscapeCounts(unsigned budget = kUnbounded) : budget(budget) {}

  std::optional<uint64_t> get(Value tensor);
  /// Records uses that a rewrite has moved to a tensor already counted.
  void add(Value tensor, uint64_t escapes) { counts[tensor] += escapes; }

private:
  unsigned budget;
  DenseMap<Value, uint64_t> counts;
};

/// Whether the tensor's strides and storage can make no difference: it does not
/// escape, and no reshape depends on them. False if that takes more than
/// `budget` uses to tell.
bool isLayoutUnobserved(Value tensor, unsigned budget);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_USES_H
