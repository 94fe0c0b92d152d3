//===- SizeQueries.cpp - Sizes that need no stored tensor -----------------===//

#include "TensorDialect/Dialect/Transforms/Counts.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

void td::bypassSizeQueries(Operation *root) {
  LayoutAnalysis analysis;
  llvm::SetVector<Operation *> unused;
  ImplicitLocOpBuilder b(root->getLoc(), root->getContext());
  ExprEmitter emitter(b);
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    analysis.visit(op);
    auto query = dyn_cast<tensor::DimOp>(op);
    Operation *producer = query ? query.getSource().getDefiningOp() : nullptr;
    if (!producer || !findFusionObstacle(producer).empty())
      return;
    Expr size = analysis.importIndex(query.getResult());
    const Atom *atom = size.getAtom();
    if (atom &&
        (atom->value == query.getSource() || atom->value == query.getResult()))
      return;
    b.setInsertionPoint(query);
    query.replaceAllUsesWith(emitter.emit(size));
    unused.insert(query);
  });
  while (!unused.empty()) {
    Operation *op = unused.pop_back_val();
    if (!isOpTriviallyDead(op))
      continue;
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()) && operand.getDefiningOp())
        unused.insert(operand.getDefiningOp());
    op->erase();
  }
}
