//===- Piece.h - A nest's values within a domain, as tensors ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_PIECE_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_PIECE_H

#include "Conversion/ToTD/Structured/Domain.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::td {

/// What all the pieces of one result share.
struct Raising {
  Nest &nest;
  /// Each cut adds a part to a concatenation.
  int64_t cutsLeft;
  /// The asserts that the gathers of the current piece stand for.
  DenseSet<Operation *> checked = {};
};

/// Builds views, gathers and concatenations for all that only moves elements,
/// and one `linalg.generic` with plain maps for the rest.
class Piece {
public:
  /// The tensor of `value` over the kept loops of `domain`. With a `total`,
  /// which is the nest's argument, it is reduced into `init`.
  struct Goal {
    Value value, total = {}, init = {};
    bool keepsAsserts = false;
  };
  static Value build(Raising &raising, const Domain &domain, const Goal &goal);

private:
  /// A tensor whose dimensions each go along a loop.
  struct Read {
    /// The labels of a dimension of size 1, and of one yet to be gathered.
    static constexpr int64_t kUnit = -1, kIndexed = -2;
    Value tensor;
    SmallVector<int64_t> loops;
  };

  Piece(Raising &raising, const Domain &domain, const Goal &goal)
      : raising(raising), nest(raising.nest), b(nest.host), domain(domain),
        goal(goal), forms(nest, domain), builder(b.getLoc(), b.getContext()) {}

  /// Asks for the forms of the indices and the branches that `value` needs.
  void plan(Value value, DenseSet<Value> &seen);
  Value buildSplit(const Refinement &split);
  Value buildCut(const Refinement &cut);
  Value buildWhole();
  Value buildMove(Read read);
  Value buildGeneric(Value value);

  /// Computes `value` in the region of the generic.
  Value emit(Value value);
  Operation *emitCopy(Operation *op);
  Value emitLinear(const Linear &form, Type type);

  Read read(tensor::ExtractOp op);
  /// The index of a dimension that is read as a view.
  std::optional<Linear> findView(tensor::ExtractOp op, size_t dim);
  void view(Read &read, int64_t dim, const Linear &index);
  void gather(Read &read, ArrayRef<Value> indices,
              const llvm::SmallBitVector &loops);
  /// The index that `index` counts from the end if it is negative; or null.
  Value findWrapped(Value index, Expr size);
  void markChecked(Value index, Expr size);

  Raising &raising;
  Nest &nest;
  Raiser &b;
  const Domain &domain;
  const Goal &goal;
  Forms forms;

  /// Of the generic: the kept loops, and then the reduced ones.
  SmallVector<int64_t> order;
  SmallVector<Read> reads;
  Region region;
  ImplicitLocOpBuilder builder;
  IRMapping emitted;
};

/// The replacement of the second result of an argmax or an argmin; or null.
Value raiseArgmax(Raising &raising, const Domain &domain,
                  const Nest::Output &best, const Nest::Output &place);
/// For JAX's running sum, a window over a padded tensor; or null.
Value raiseRunningTotal(Nest &nest, const Domain &domain,
                        const Nest::Output &output);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_PIECE_H
