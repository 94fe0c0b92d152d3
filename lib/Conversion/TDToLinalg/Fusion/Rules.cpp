//===- Rules.cpp - How each op is lowered ---------------------------------===//

#include "Conversion/TDToLinalg/Fusion/Rules.h"

using namespace mlir;
using namespace mlir::td;

Value td::storeElements(FusionContext &context, Operation *op, Operation *,
                        const SymbolicLayout &layout) {
  Strided target = allocateResult(context, op, layout);
  emitFusedCopy(context, target, [&](FusedBody &body, const Point &point) {
    return body.evaluate(op, point);
  });
  return target.storage;
}

const LoweringRule &LoweringRules::get(Operation *op) const {
  if (auto found = byOp.find(op->getName().getTypeID()); found != byOp.end())
    return found->second;
  for (const auto &[matches, rule] : byTest)
    if (matches(op))
      return rule;
  return otherwise;
}

Checks LoweringRules::check(Operation *op, LayoutAnalysis &analysis) const {
  Checks checks;
  if (auto indexing = dyn_cast<IndexingOp>(op)) {
    Exprs sizes = analysis.deriveSizes(indexing, checks);
    checks.requireShape(
        sizes, cast<ShapedType>(op->getResult(0).getType()).getShape());
    return checks;
  }
  Exprs sizes;
  if (isa<TensorType>(op->getResult(0).getType())) {
    sizes = analysis.getSizes(op->getResult(0));
    for (Expr size : sizes)
      checks.require(isAtMost(0, size), "the size {} is negative", size);
    checks.requireFits(sizes,
                       getElementBytes(getElementTypeOrSelf(op->getResult(0))));
  }
  if (auto *own = get(op).check)
    own(op, sizes, analysis, checks);
  return checks;
}

void td::requireSameSizes(Checks &checks, const Exprs &a, const Exprs &b) {
  Expr same = 1;
  for (auto [x, y] : llvm::zip_equal(a, b))
    same = both(same, isEqual(x, y));
  checks.require(same, "the operands of this op differ in size: {} and {}", a,
                 b);
}
