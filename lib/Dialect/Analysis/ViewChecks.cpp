//===- ViewChecks.cpp - What upstream's views require ---------------------===//

#include "TensorDialect/Dialect/Analysis/ViewChecks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

/// `count` elements, `step` apart from `first` on, lie in a dimension of
/// `size`.
static void requireWithin(Checks &checks, Expr first, Expr count, Expr step,
                          Expr size) {
  Expr fits = both(isAtMost(0, first), isAtMost(first, size - count));
  if (step != 1) {
    Expr room = choose(isLess(step, 0), first, size - 1 - first);
    Expr reach = saturatingProduct(count - 1, maximum(step, 0 - step));
    fits = both(both(isAtMost(0, first), isLess(first, size)),
                isAtMost(reach, room));
  }
  // A tiling for more threads than there are elements starts some past the end.
  fits = either(isEqual(count, 0), fits);
  checks.require(both(isAtMost(0, count), fits),
                 "{} elements from {} on do not fit in {}", count, first, size);
}

void td::checkWindow(OffsetSizeAndStrideOpInterface op, Value whole,
                     LayoutAnalysis &analysis, Checks &checks) {
  for (auto [first, count, step, size] :
       llvm::zip_equal(analysis.importIndices(op.getMixedOffsets()),
                       analysis.importIndices(op.getMixedSizes()),
                       analysis.importIndices(op.getMixedStrides()),
                       analysis.getSizes(whole)))
    requireWithin(checks, first, count, step, size);
}

/// The elements of `source` can take the `sizes`.
static void checkRegrouping(Operation *op, const Exprs &source,
                            const Exprs &sizes, Checks &checks) {
  for (Expr size : sizes)
    checks.require(isAtMost(0, size), "the size {} is negative", size);
  checks.requireFits(sizes,
                     getElementBytes(getElementTypeOrSelf(op->getResult(0))));
  checks.require(isEqual(productOf(source), productOf(sizes)),
                 "cannot reshape {} to {}: the element counts differ", source,
                 sizes);
}

static void checkExpansion(tensor::ExpandShapeOp op, LayoutAnalysis &analysis,
                           Checks &checks) {
  Exprs sizes = analysis.importIndices(op.getMixedOutputShape());
  for (auto [size, group] : llvm::zip_equal(analysis.getSizes(op.getSrc()),
                                            op.getReassociationIndices()))
    checkRegrouping(op, {size},
                    Exprs(ArrayRef(sizes).slice(group.front(), group.size())),
                    checks);
}

Checks td::checkUpstreamView(Operation *op, LayoutAnalysis &analysis) {
  Checks checks;
  if (!isa<tensor::ExtractSliceOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          op) ||
      !isMovable(op->getOperand(0).getType()) ||
      !isMovable(op->getResult(0).getType()))
    return checks;
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    checkWindow(slice, slice.getSource(), analysis, checks);
  else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    checkExpansion(expand, analysis, checks);
  else
    checkRegrouping(op, analysis.getSizes(op->getOperand(0)),
                    analysis.getSizes(op->getResult(0)), checks);
  return checks;
}
