//===- FusionOps.cpp - Groups of ops that are compiled together -----------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;

// TableGen enforces fusion.C1, fusion.C2, yield.C1 and yield.C2.
LogicalResult FusionOp::verifyRegions() {
  auto yield =
      getBody()->empty() ? nullptr : dyn_cast<YieldOp>(getBody()->back());
  // fusion.C3
  if (!yield)
    return emitOpError("must end in td.yield");
  // fusion.C4
  if (yield.getOperandTypes() != getResultTypes())
    return emitOpError("has the result types (")
           << getResultTypes() << "), but yields (" << yield.getOperandTypes()
           << ")";
  // fusion.C5
  if ((*this)->getParentOfType<FusionOp>())
    return emitOpError("cannot lie within another group");
  return success();
}

Value FusionOp::getYielded(OpResult result) {
  return cast<FusionOp>(result.getOwner())
      .getBody()
      ->getTerminator()
      ->getOperand(result.getResultNumber());
}

SmallVector<Operation *> FusionOp::dissolve() {
  auto ops = llvm::to_vector(
      llvm::make_pointer_range(getBody()->without_terminator()));
  for (Operation *op : ops)
    op->moveBefore(*this);
  replaceAllUsesWith(getBody()->getTerminator()->getOperands());
  erase();
  return ops;
}
