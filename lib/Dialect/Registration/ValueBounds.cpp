//===- ValueBounds.cpp - Sizes, for upstream's analyses -------------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "Dialect/Registration/ExternalModels.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace mlir::td;

/// Null unless `size` is linear in the sizes of other values than `own`, and in
/// numbers.
static AffineExpr toAffine(Expr size, Value own,
                           ValueBoundsConstraintSet &set) {
  AffineExpr sum = set.getExpr(0);
  for (const Term &term : getTerms(size)) {
    AffineExpr factor = set.getExpr(1);
    if (!term.factors.empty()) {
      const Atom &leaf = *term.factors.front();
      if (term.factors.size() > 1 || leaf.kind > AtomKind::Size ||
          leaf.value == own)
        return {};
      factor = leaf.kind == AtomKind::Size ? set.getExpr(leaf.value, leaf.dim)
                                           : set.getExpr(leaf.value);
    }
    sum = sum + factor * term.coefficient;
  }
  return sum;
}

static Exprs deriveResultSizes(Operation *op, ExprContext &context) {
  if (auto move = dyn_cast<MoveOp>(op))
    return OpShape::get(move, context).sizes;
  if (isa<CountOp, CumprodOp, CumsumOp>(op))
    return context.getSizes(op->getOperand(0));
  Checks checks;
  return deriveOwnSizes(cast<IndexingOp>(op), context, checks);
}

/// How many elements a selection or a count can find.
static Expr countCandidates(Operation *op, ExprContext &context) {
  Exprs sizes = context.getSizes(op->getOperand(0));
  Checks checks;
  if (auto select = dyn_cast<MaskedSelectOp>(op)) {
    Exprs mask = context.getSizes(select.getMask());
    sizes = select.getRows() ? mask : broadcastSizes(sizes, mask, checks);
  }
  return productOf(sizes);
}

namespace {
template <typename OpT>
struct BoundsModel
    : ValueBoundsOpInterface::ExternalModel<BoundsModel<OpT>, OpT> {
  void populateBoundsForIndexValue(Operation *op, Value count,
                                   ValueBoundsConstraintSet &set) const {
    ExprContext context;
    set.bound(count) >= 0;
    if (AffineExpr most = toAffine(countCandidates(op, context), count, set))
      set.bound(count) <= most;
    if (Value capacity = cast<CountOp>(op).getCapacity())
      set.bound(count) <= OpFoldResult(capacity);
  }

  void populateBoundsForShapedValueDim(Operation *op, Value value, int64_t dim,
                                       ValueBoundsConstraintSet &set) const {
    ExprContext context;
    if (AffineExpr size =
            toAffine(deriveResultSizes(op, context)[dim], value, set))
      set.bound(value)[dim] == size;
    if (!hasCountedRows(op) || dim != 0)
      return;
    if (AffineExpr most = toAffine(countCandidates(op, context), value, set))
      set.bound(value)[dim] <= most;
  }
};
} // namespace

void TDDialect::attachValueBounds() {
  attachToOps<BoundsModel, BincountOp, MetadataOp, TotalOp, UniqueOp>(
      *getContext());
}
