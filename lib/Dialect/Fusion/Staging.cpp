//===- Staging.cpp - Selections of what lies the other way ----------------===//

#include "Dialect/Fusion/Staging.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Analysis/FusionPlan.h"
#include "TensorDialect/Symbolic/LeafSearch.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

using namespace mlir;
using namespace mlir::td;

/// Whether it is clamped, as the size of a slice is. That is often one column.
static bool isOfSlice(Expr size, int depth = 3) {
  return depth > 0 && llvm::any_of(getTerms(size), [&](const Term &term) {
           return llvm::any_of(term.factors, [&](const Atom *atom) {
             return atom->kind == AtomKind::Min ||
                    llvm::any_of(atom->operands, [&](Expr operand) {
                      return isOfSlice(operand, depth - 1);
                    });
           });
         });
}

static bool liesAcross(Value tensor, LayoutAnalysis &analysis) {
  // Fewer stay in a cache.
  constexpr int64_t kManyElements = 1 << 15, kLongestStep = 4;
  if (!isSupportedTensor(tensor.getType()))
    return false;
  SymbolicLayout layout = analysis.getInfo(tensor).layout;
  Exprs strides;
  for (auto [size, stride] : llvm::zip_equal(layout.sizes, layout.strides))
    if (size != 1 && stride != 0 && !isOfSlice(size))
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
      Operation *source = input.getDefiningOp();
      auto map = dyn_cast_if_present<linalg::LinalgOp>(source);
      if (source &&
          (isPointwise(source) || (map && map.getNumReductionLoops() == 0)))
        chain.push_back(source);
    }
  return false;
}
