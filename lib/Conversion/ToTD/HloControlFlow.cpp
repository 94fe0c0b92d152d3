//===- HloControlFlow.cpp - StableHLO's loops and branches ----------------===//

#include "Conversion/ToTD/Raising.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

/// Whether `region` is one block from `arguments` to `results`.
static bool maps(Region &region, TypeRange arguments, TypeRange results) {
  return region.hasOneBlock() && !region.front().empty() &&
         region.front().back().getName().getStringRef() == "stablehlo.return" &&
         region.front().back().getNumResults() == 0 &&
         TypeRange(region.getArgumentTypes()) == arguments &&
         TypeRange(region.front().back().getOperandTypes()) == results;
}

static void takeBranch(Region &from, Region &to) {
  to.takeBody(from);
  Operation *end = &to.front().back();
  OpBuilder b(end);
  scf::YieldOp::create(b, end->getLoc(), end->getOperands());
  end->erase();
}

static void convertWhile(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  TypeRange types = op->getResultTypes();
  if (op->getNumRegions() != 2 || TypeRange(op->getOperandTypes()) != types ||
      !maps(op->getRegion(0), types,
            RankedTensorType::get({}, b.getI1Type())) ||
      !maps(op->getRegion(1), types, types))
    return;
  auto loop = scf::WhileOp::create(b, types, op->getOperands());
  takeBranch(op->getRegion(1), loop.getAfter());
  loop.getBefore().takeBody(op->getRegion(0));
  Operation *end = &loop.getBefore().front().back();
  b.setInsertionPoint(end);
  scf::ConditionOp::create(
      b, tensor::ExtractOp::create(b, end->getOperand(0), ValueRange()),
      loop.getBeforeArguments());
  end->erase();
  op->replaceAllUsesWith(loop);
  op->erase();
}

/// A number that is out of range takes the last branch.
static void convertCase(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  TypeRange types = op->getResultTypes();
  if (op->getNumRegions() == 0 || op->getNumOperands() != 1 ||
      op->getOperand(0).getType() !=
          RankedTensorType::get({}, b.getI32Type()) ||
      !llvm::all_of(op->getRegions(),
                    [&](Region &region) { return maps(region, {}, types); }))
    return;
  Value number = b.createOrFold<arith::IndexCastOp>(
      b.getIndexType(),
      tensor::ExtractOp::create(b, op->getOperand(0), ValueRange()));
  int64_t last = op->getNumRegions() - 1;
  auto choice = scf::IndexSwitchOp::create(
      b, types, number, llvm::to_vector(llvm::seq(last)), last);
  for (auto [from, to] : llvm::zip(op->getRegions(), choice.getCaseRegions()))
    takeBranch(from, to);
  takeBranch(op->getRegions().back(), choice.getDefaultRegion());
  op->replaceAllUsesWith(choice);
  op->erase();
}

void td::convertHloControlFlow(Operation *root) {
  root->walk([&](Operation *op) {
    StringRef name = op == root ? "" : op->getName().getStringRef();
    if (name == "stablehlo.while")
      convertWhile(op);
    else if (name == "stablehlo.case")
      convertCase(op);
  });
}
