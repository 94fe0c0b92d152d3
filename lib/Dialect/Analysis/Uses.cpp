//===- Uses.cpp - What a use of a tensor can observe ----------------------===//

#include "TensorDialect/Dialect/Analysis/Uses.h"

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

bool td::isMovable(Type type) {
  return isSupportedTensor(type) &&
         cast<ShapedType>(type).getRank() <= kMaxRank;
}

bool td::computesFreshTensors(Operation *op) {
  // With a scalar condition, a select yields one of its operands as it is.
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return isa<TensorType>(select.getCondition().getType());
  return OpTrait::hasElementwiseMappableTraits(op) ||
         isa<IndexingOp, CountingOp, BincountOp, UniqueOp, linalg::LinalgOp,
             tensor::ConcatOp, tensor::PadOp, tensor::EmptyOp, tensor::SplatOp,
             tensor::FromElementsOp, tensor::GenerateOp, tensor::InsertOp,
             tensor::InsertSliceOp>(op);
}

bool td::mayBeView(Operation *op) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return reshape.getAliasing() != Aliasing::Copy;
  return isTransparent(op) && isa<ViewOp, ContiguousOp, tensor::CastOp>(op);
}

UseKind td::classifyUse(OpOperand &use) {
  Operation *user = use.getOwner();
  if (mayBeView(user))
    return UseKind::Views;
  // Bufferization may write to a destination in place.
  auto writer = dyn_cast<DestinationStyleOpInterface>(user);
  if (writer && writer.isDpsInit(&use))
    return UseKind::Escapes;
  bool reads =
      isa<MoveOp, tensor::DimOp, tensor::RankOp, tensor::ExtractOp>(user) ||
      computesFreshTensors(user);
  return reads ? UseKind::Reads : UseKind::Escapes;
}

std::optional<uint64_t> EscapeCounts::get(Value tensor) {
  if (auto known = counts.find(tensor); known != counts.end())
    return known->second;

  // The views of a tensor form a tree: list it, then add up from the leaves.
  SmallVector<Value> tree = {tensor};
  uint64_t seen = 0;
  for (size_t i = 0; i < tree.size(); ++i) {
    for (OpOperand &use : tree[i].getUses()) {
      if (++seen > budget)
        return std::nullopt;
      if (classifyUse(use) == UseKind::Views &&
          !counts.contains(use.getOwner()->getResult(0)))
        tree.push_back(use.getOwner()->getResult(0));
    }
  }
  for (Value value : llvm::reverse(tree)) {
    uint64_t count = 0;
    for (OpOperand &use : value.getUses()) {
      UseKind kind = classifyUse(use);
      if (kind == UseKind::Views)
        count += counts.lookup(use.getOwner()->getResult(0));
      else if (kind == UseKind::Escapes)
        ++count;
    }
    counts[value] = count;
  }
  return counts[tensor];
}

bool td::isLayoutUnobserved(Value tensor, unsigned budget) {
  SmallVector<Value> worklist = {tensor};
  uint64_t seen = 0;
  while (!worklist.empty()) {
    for (OpOperand &use : worklist.pop_back_val().getUses()) {
      UseKind kind = classifyUse(use);
      if (++seen > budget || kind == UseKind::Escapes)
        return false;
      if (kind == UseKind::Reads)
        continue;
      if (isa<ReshapeOp>(use.getOwner()))
        return false;
      worklist.push_back(use.getOwner()->getResult(0));
    }
  }
  return true;
}
