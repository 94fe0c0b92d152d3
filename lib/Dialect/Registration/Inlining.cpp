//===- Inlining.cpp - When td ops can leave their function ----------------===//

#include "Dialect/Registration/Inlining.h"

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;

static bool hasLayout(Value tensor, LayoutAttr layout) {
  LayoutAnalysis analysis(kLocalHorizon);
  return isProved(
      Placement::conform(analysis.getInfo(tensor).layout, layout).shares);
}

bool TDInlinerInterface::isLegalToInline(Operation *op, Region *, bool,
                                         IRMapping &operands) const {
  auto callee = op->getParentOfType<FunctionOpInterface>();
  // The answer is the same for all of the function's ops, so its first gives
  // it.
  for (Operation *before = op->getPrevNode(); before;
       before = before->getPrevNode())
    if (before->getDialect() == op->getDialect())
      return true;
  // Upstream inlines regions within a function too, and maps no argument then.
  if (!callee || (callee.getNumArguments() != 0 &&
                  !operands.contains(callee.getArgument(0))))
    return true;
  for (BlockArgument argument : callee.getArguments())
    if (isMovable(argument.getType()) &&
        !isLayoutUnobserved(argument, kLocalBudget) &&
        !hasLayout(operands.lookupOrDefault(argument),
                   getArgumentLayout(callee, argument.getArgNumber())))
      return false;
  for (Block &block : callee.getFunctionBody()) {
    if (!block.back().hasTrait<OpTrait::ReturnLike>())
      continue;
    for (auto [index, result] : llvm::enumerate(block.back().getOperands()))
      if (auto layout =
              callee.getResultAttrOfType<LayoutAttr>(index, TDDialect::kLayout);
          layout && !hasLayout(result, layout))
        return false;
  }
  return true;
}
