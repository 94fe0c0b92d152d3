//===- UpstreamChecks.cpp - What upstream's ops require of their sizes ----===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "Conversion/TDToLinalg/Families/Families.h"
#include "TensorDialect/Dialect/Analysis/ViewChecks.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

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
  } else if (computesFreshTensors(op) && !isa<tensor::InsertOp>(op)) {
    return rules.check(op, analysis);
  } else {
    return checkUpstreamView(op, analysis);
  }
  return checks;
}
