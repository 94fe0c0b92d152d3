//===- Broadcast.cpp - TOSA's broadcast of a size that may be 1 -----------===//
//
// Upstream lowers it to a branch, which copies the tensor if its size is 1 and
// else passes it on. No kernel reaches across that.
//
//===----------------------------------------------------------------------===//

#include "Conversion/ToTD/Raising.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

/// The dimension of which `op` repeats the first element, if it does no more.
static std::optional<unsigned> findRepeatedDim(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      !op.isSingleYieldOp() || !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  AffineMap map = op.getIndexingMapsArray().front();
  SmallVector<unsigned> repeated = map.getBroadcastDims();
  if (repeated.size() != 1 || map.getNumResults() != map.getNumDims() ||
      !map.isMinorIdentityWithBroadcasting())
    return std::nullopt;
  return repeated.front();
}

void td::raiseBroadcast(Raiser &b, Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  if (op->getNumResults() != 1 || !isMovable(op->getResult(0).getType()) ||
      !llvm::hasSingleElement(*branch.elseBlock()) || !isMemoryEffectFree(op))
    return;
  Value source = branch.elseYield().getOperand(0);
  Value repeated = branch.thenYield().getOperand(0);
  if (auto cast = repeated.getDefiningOp<tensor::CastOp>())
    repeated = cast.getSource();
  auto copy = repeated.getDefiningOp<linalg::GenericOp>();
  std::optional<unsigned> dim = copy ? findRepeatedDim(copy) : std::nullopt;
  if (!dim || copy.getInputs().front() != source)
    return;
  Exprs sizes = b.getSizes(source), grown = b.getSizes(repeated);
  Expr isOne = isEqual(sizes[*dim], 1), size = grown[*dim];
  grown[*dim] = sizes[*dim];
  auto isInside = [&](const Atom &leaf) {
    return op->isAncestor(Value(leaf.value).getParentBlock()->getParentOp());
  };
  if (b.analysis.importIndex(branch.getCondition()) != isOne ||
      grown != sizes || hasLeaf(size, isInside))
    return;
  grown[*dim] = choose(isOne, size, sizes[*dim]);
  b.replace(op, grown == sizes
                    ? source
                    : ContiguousOp::create(b, b.expand(source, grown)));
}
