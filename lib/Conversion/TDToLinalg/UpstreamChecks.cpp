//===- UpstreamChecks.cpp - What upstream's ops require of their sizes ----===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "Conversion/TDToLinalg/Families/Families.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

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

Checks td::checkUpstreamOp(Operation *op, LayoutAnalysis &analysis,
                           const LoweringRules &rules) {
  Checks checks;
  auto isKnown = [](Type type) {
    return !isa<ShapedType>(type) || isMovable(type);
  };
  if (llvm::none_of(op->getOperandTypes(), isMovable) ||
      !llvm::all_of(op->getOperandTypes(), isKnown) ||
      !llvm::all_of(op->getResultTypes(), isKnown))
    return checks;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (structured.hasOnlyProjectedPermutations())
      checkLinalgOp(structured, analysis, checks);
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    checkWindow(slice, slice.getSource(), analysis, checks);
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    checkExpansion(expand, analysis, checks);
  } else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    checkRegrouping(op, analysis.getSizes(reshape.getSource()),
                    analysis.getSizes(reshape), checks);
  } else if (computesFreshTensors(op) && !isa<tensor::InsertOp>(op)) {
    return rules.check(op, analysis);
  }
  return checks;
}
