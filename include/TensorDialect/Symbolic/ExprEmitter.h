//===- ExprEmitter.h - Symbolic integers as arith ops -----------*- C++ -*-===//

#ifndef TENSORDIALECT_SYMBOLIC_EXPREMITTER_H
#define TENSORDIALECT_SYMBOLIC_EXPREMITTER_H

#include "TensorDialect/Symbolic/Expr.h"
#include "mlir/IR/Builders.h"

#include <functional>

#include <map>

namespace mlir::td {

/// Computes expressions at a builder's insertion point. Values are reused
/// within a block and the regions nested in it, so the insertion point must
/// only move forwards through a block.
class ExprEmitter {
public:
  /// Computes a leaf other than a scalar.
  using LeafFn = std::function<Value(const Atom &)>;

  ExprEmitter(ImplicitLocOpBuilder &builder, LeafFn emitLeaf)
      : builder(builder), emitLeaf(std::move(emitLeaf)) {}

  /// For expressions whose leaves are scalars and sizes.
  explicit ExprEmitter(ImplicitLocOpBuilder &builder);

  /// An `index` value.
  Value emit(Expr expr);
  /// An attribute for a constant, else an `index` value.
  OpFoldResult emitFolded(Expr expr);
  SmallVector<OpFoldResult> emitFolded(ArrayRef<Expr> exprs);
  /// An `i1` value.
  Value emitCondition(Expr condition);

  /// Makes `value` stand for the atom `leaf`.
  void bind(Expr leaf, Value value) { emitted[leaf.getAtom()] = value; }

private:
  Value emitTerm(const Term &term);
  Value emitAtom(const Atom &atom);
  Value computeAtom(const Atom &atom);
  /// Long sums share their beginnings, as the offsets of a concatenation's
  /// parts do. Those are computed outside of all branches that they can be.
  Value addSharedTerm(Value sum, const Term &term);
  /// Null unless it can be used at the insertion point.
  Value ifVisible(Value value) const;

  ImplicitLocOpBuilder &builder;
  LeafFn emitLeaf;
  DenseMap<const void *, Value> emitted;
  std::map<std::tuple<void *, int64_t, decltype(Term::factors)>, Value>
      partialSums;
};

} // namespace mlir::td

#endif // TENSORDIALECT_SYMBOLIC_EXPREMITTER_H
