//===- Staging.cpp - Selections of what lies the other way ----------------===//

#include "Dialect/Fusion/Staging.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Analysis/FusionPlan.h"
#include "TensorDialect/Symbolic/LeafSearch.h"

using namespace mlir;
using namespace mlir::td;

static bool liesAcross(Value tensor, LayoutAnalysis &analysis) {
  // Fewer stay in a cache.
  constexpr int64_t kManyElements = 1 << 15, kLongestStep = 4;
  if (!isSupportedTensor(tensor.getType()))
    return false;
  SymbolicLayout layout = analysis.getInfo(tensor).layout;
  Exprs strides;
  for (auto [size, stride] : llvm::zip_equal(layout.sizes, layout.strides))
    if (!isProved(isAtMost(size, 1)) && stride != 0)
      strides.push_back(stride);
  auto isShort = [&](Expr stride) {
    return stride.isConstant() && std::abs(stride.getStatic()) <= kLongestStep;
  };
  return !strides.empty() && !isShort(strides.back()) &&
         llvm::any_of(strides, isShort) &&
         !isProved(isLess(layout.numElements(), kManyElements)) &&
         // Whether to copy would be decided on the host.
         !LeafSearch(isCount).findsIn(layout.sizes);
}

static bool readsInOrder(OpOperand &use) {
  auto select = dyn_cast<MaskedSelectOp>(use.getOwner());
  return use.getOperandNumber() == 0 &&
         (isa<CountOp>(use.getOwner()) ||
          (select && select.getType().getRank() == 1));
}

void td::stageSelections(Operation *root) {
  LayoutAnalysis analysis;
  SmallVector<OpOperand *> uses;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    analysis.visit(op);
    for (OpOperand &use : op->getOpOperands())
      if (readsInOrder(use) && liesAcross(use.get(), analysis))
        uses.push_back(&use);
  });
  for (OpOperand *use : uses) {
    OpBuilder b(use->getOwner());
    b.setInsertionPointAfterValue(use->get());
    use->set(ContiguousOp::create(b, use->getOwner()->getLoc(), use->get()));
  }
}

bool td::isStaged(Operation *op, LayoutAnalysis &analysis) {
  constexpr size_t kReach = 16;
  if (llvm::none_of(op->getUses(), readsInOrder))
    return false;
  SmallVector<Operation *> chain = {op};
  for (size_t next = 0; next < std::min(chain.size(), kReach); ++next)
    for (Value input : getReads(chain[next])) {
      if (liesAcross(input, analysis))
        return true;
      if (Operation *source = input.getDefiningOp();
          source && isPointwise(source))
        chain.push_back(source);
    }
  return false;
}
