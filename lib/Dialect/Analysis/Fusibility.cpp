//===- Fusibility.cpp - The ops that work element by element --------------===//

#include "TensorDialect/Dialect/Analysis/Fusibility.h"

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

bool td::isPlainMap(AffineMap map) {
  return map.dropZeroResults().isProjectedPermutation();
}

bool td::isLongReduction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || structured.getNumDpsInits() != 1)
    return false;
  AffineMap result = structured.getIndexingMapsArray().back();
  int64_t reduced = 1;
  for (auto [loop, extent] : llvm::enumerate(structured.getStaticLoopRanges()))
    if (!result.isFunctionOfDim(loop))
      reduced = ShapedType::isDynamic(extent)
                    ? kMaxInt
                    : saturatingProduct(reduced, extent);
  return reduced > kMaxFusedReduction;
}

FusionKind td::getFusionKind(Operation *op) {
  if (auto fusible = dyn_cast<FusibleOp>(op))
    return fusible.getFusionKind();
  return isLongReduction(op) ? FusionKind::Root : FusionKind::Map;
}

Access td::getAccess(OpOperand &use) {
  if (auto fusible = dyn_cast<FusibleOp>(use.getOwner()))
    return fusible.getAccess(use);
  auto structured = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!structured)
    return Access::SamePlace;
  AffineMap map = structured.getMatchingIndexingMap(&use);
  if (!map.isPermutation())
    return Access::Repeated;
  return map.isIdentity() &&
                 structured.getIndexingMapsArray().back().isIdentity()
             ? Access::SamePlace
             : Access::Once;
}

bool td::endsGroup(Operation *op) {
  return llvm::is_contained({FusionKind::Count, FusionKind::Root},
                            getFusionKind(op));
}

bool td::isPointwise(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return OpTrait::hasElementwiseMappableTraits(op);
  return llvm::all_of(structured.getIndexingMapsArray(),
                      [](AffineMap map) { return map.isIdentity(); });
}

static StringRef findLinalgObstacle(linalg::LinalgOp op) {
  AffineMap result = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!llvm::all_of(op.getIndexingMapsArray(), isPlainMap) ||
      !result.isProjectedPermutation())
    return "an indexing map does more than permute and broadcast";
  auto hasEveryLoop = [&](OpOperand *input) {
    return op.getMatchingIndexingMap(input).isPermutation();
  };
  if (isLongReduction(op) &&
      llvm::none_of(op.getDpsInputOperands(), hasEveryLoop))
    return "it is a contraction, which reads each input many times";
  return "";
}

StringRef td::findFusionObstacle(Operation *op) {
  auto fusible = dyn_cast<FusibleOp>(op);
  if (isTransparent(op) || isa<IndexingOp, CountingOp>(op))
    return fusible.findObstacle();
  if (!computesFreshTensors(op) || !(fusible || isa<linalg::LinalgOp>(op) ||
                                     OpTrait::hasElementwiseMappableTraits(op)))
    return "it does not work element by element";
  if (op->getNumResults() != 1 || !isa<TensorType>(op->getResult(0).getType()))
    return "it does not have exactly one result, a tensor";
  auto isKnown = [](Type type) {
    return isMovable(type) || getElementBytes(type) != 0;
  };
  if (!llvm::all_of(op->getOperandTypes(), isKnown) ||
      !llvm::all_of(op->getResultTypes(), isKnown))
    return "one of its types is not supported";
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      if ((!isMemoryEffectFree(&nested) && !isa<cf::AssertOp>(nested)) ||
          nested.getNumRegions() != 0 ||
          llvm::any_of(nested.getResultTypes(), llvm::IsaPred<ShapedType>))
        return "its region does more than compute numbers";
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return findLinalgObstacle(structured);
  return fusible ? fusible.findObstacle() : "";
}

SmallVector<Value> td::getReads(Operation *op) {
  SmallVector<Value> reads;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  for (OpOperand &use : op->getOpOperands()) {
    SplatElementsAttr splat;
    if (isa<TensorType>(use.get().getType()) &&
        !matchPattern(use.get(), m_Constant(&splat)) &&
        !use.get().getDefiningOp<tensor::EmptyOp>() &&
        (!structured || structured.payloadUsesValueFromOperand(&use)))
      reads.push_back(use.get());
  }
  return reads;
}

/// Whether it fetches many elements, one by one or in short rows.
static bool gathersElements(Operation *op) {
  constexpr int64_t kManyElements = 1 << 16, kShortRow = 16;
  auto gather = dyn_cast<GatherOp>(op);
  if (!gather || !gather.getType().hasStaticShape() ||
      gather.getType().getNumElements() < kManyElements)
    return false;
  return gather.getType().getShape().back() <= kShortRow ||
         llvm::is_contained(gather.getDims(),
                            gather.getSource().getType().getRank() - 1);
}

bool td::isCostly(Operation *op) {
  if (gathersElements(op))
    return true;
  auto check = [](Operation *nested) {
    bool costly = isa_and_present<math::MathDialect>(nested->getDialect()) ||
                  isa<RepeatInterleaveOp, SearchsortedOp, SegmentReduceOp,
                      arith::DivFOp, arith::RemFOp, arith::DivSIOp,
                      arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(nested);
    return costly ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(check).wasInterrupted();
}
