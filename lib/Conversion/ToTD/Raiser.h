//===- Raiser.h - Building td ops from symbolic sizes -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_RAISER_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_RAISER_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"

namespace mlir::td {

/// Serves one pass over a program, in its order. The analysis remembers values,
/// so no op is erased before the end.
class Raiser : public ImplicitLocOpBuilder {
public:
  explicit Raiser(Operation *root);

  Exprs getSizes(Value tensor) { return analysis.getSizes(tensor); }
  /// For an integer of any type.
  Expr import(Value integer);
  /// An `index`.
  Value emit(Expr expr);
  /// Has the host check `condition`, unless it is proved.
  void require(Expr condition, StringRef message);

  /// The number in every element of `tensor`, or null.
  Value findSplat(Value tensor);

  Value empty(const Exprs &sizes, Type element);
  Value fill(const Exprs &sizes, Value element);
  // These give `tensor` itself where they would change nothing.
  Value reshape(Value tensor, const Exprs &sizes);
  Value expand(Value tensor, const Exprs &sizes);
  Value permute(Value tensor, ArrayRef<int64_t> order);
  /// `count` elements, which must exist.
  Value slice(Value tensor, int64_t dim, Expr first, Expr count,
              int64_t step = 1);
  Value reverse(Value tensor, int64_t dim);
  /// A `linalg.generic` on tensors of equal sizes.
  Value map(ValueRange tensors, Type element,
            function_ref<Value(OpBuilder &, ValueRange)> body);

  /// A null value stands for a result that has no use.
  void replace(Operation *op, ArrayRef<Value> values);
  void replaceUses(Value old, Value value);
  /// Gives up the ops that were built after `last`, which is null for the start
  /// of the block.
  void discardSince(Operation *last);
  /// Erases the replaced ops, and those that have lost their last use.
  void finish();

  LayoutAnalysis analysis;

private:
  std::pair<SmallVector<int64_t>, SmallVector<Value>>
  emitNumbers(const Exprs &numbers);

  Operation *root;
  DenseSet<Operation *> replaced, unusedBefore;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_RAISER_H
