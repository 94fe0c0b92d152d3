//===- RowMoves.cpp - Which ops can move together -------------------------===//

#include "Codegen/Rows/RowChain.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using Link = RowChain::Link;

static SmallVector<Value> getRoots(ArrayRef<Value> buffers) {
  return llvm::map_to_vector(buffers, getRootBuffer);
}

/// Whether `output` is an allocation that nothing touches before `op`, and
/// that no other launch writes.
static bool isOnlyWriter(Operation *op, Value output) {
  Value root = getRootBuffer(output);
  Operation *launch = tdk::getLaunch(op);
  if (!root.getDefiningOp<memref::AllocOp>() ||
      root.getParentBlock() != launch->getBlock() ||
      llvm::is_contained(getRoots(LoopOp(op).getReads()), root) ||
      llvm::count(getRoots(LoopOp(op).getWrites()), root) != 1)
    return false;
  return llvm::all_of(getAccesses(root), [&](Operation *user) {
    Operation *ancestor = launch->getBlock()->findAncestorOpInBlock(*user);
    return ancestor && !ancestor->isBeforeInBlock(launch);
  });
}

/// It must work on plain buffers, and have no schedule of its own.
bool td::canJoinChain(LoopOp op) {
  auto reduce = dyn_cast<tdk::ReduceOp>(*op);
  auto map = dyn_cast<linalg::LinalgOp>(*op);
  bool isScatter = isa<tdk::ScatterOp>(*op);
  if (!(reduce && reduce.getStart()) && !isScatter &&
      !(map && map.getNumReductionLoops() == 0))
    return false;
  auto isPlain = [](Value operand) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    return type && type.isStrided() && type.getElementType().isIntOrFloat() &&
           getElementBytes(type.getElementType()) != 0 &&
           isa<MemRefType>(getRootBuffer(operand).getType());
  };
  auto isProjection = [](AffineMap indices) {
    return indices.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  auto isOutOfPlace = [&](Operation *nested) {
    bool isIndex = isa<linalg::IndexOp, tdk::IndexOp>(nested);
    bool isOdd = llvm::any_of(nested->getResultTypes(), [](Type type) {
      return !type.isIntOrIndexOrFloat();
    });
    return WalkResult(
        failure(isOdd || (isIndex && nested->getParentOp() != op)));
  };
  return !op->hasAttr(TDDialect::kSchedule) &&
         (isScatter || (!op.getOutputs().empty() &&
                        op.getWrites().size() == op.getOutputs().size())) &&
         llvm::all_of(op.getInputs(), isPlain) &&
         llvm::all_of(op.getOutputs(), isPlain) &&
         llvm::all_of(op.getMaps(), isProjection) &&
         !op.getBlock().walk(isOutOfPlace).wasInterrupted() &&
         llvm::all_of(op.getOutputs(),
                      [&](Value output) { return isOnlyWriter(op, output); });
}

bool td::canMoveTogether(const RowChain &chain) {
  Operation *last = tdk::getLaunch(chain.links.back().op);

  for (const Link &link : chain.links) {
    Operation *own = tdk::getLaunch(link.op);
    for (Value root : getRoots(LoopOp(link.op).getWrites()))
      for (Operation *user : getAccesses(root)) {
        Operation *launch = last->getBlock()->findAncestorOpInBlock(*user);
        bool isMember =
            chain.contains(user) || chain.contains(LoopOp::getAround(user));
        // The other pieces of an output are no part of the chain's work.
        bool isSibling = launch == own && !link.getTarget();
        if (!isMember && !isSibling && launch &&
            !launch->isBeforeInBlock(own) && launch->isBeforeInBlock(last))
          return false;
      }
    // Only of these are all the accesses known.
    Value target = link.getTarget() ? getRootBuffer(link.getTarget()) : Value();
    if (target && !target.getDefiningOp<memref::AllocOp>() &&
        !isUpdatedArgument(target))
      return false;
  }

  SmallVector<Value> read;
  bool hasScattered = false;
  auto isHarmless = [&](Operation *op) {
    if (chain.contains(op)) {
      read.append(getRoots(LoopOp(op).getReads()));
      hasScattered |= isa<tdk::ScatterOp>(op);
      return true;
    }
    // An update is done before a later check fails.
    if (hasScattered && isa<tdk::CheckOp>(op))
      return false;
    if (!LoopOp(op) || isa<tdk::CountOp>(op))
      return isa<memref::AllocOp, memref::DeallocOp, tdk::CheckOp>(op) ||
             (isMemoryEffectFree(op) && op->getNumRegions() == 0);
    return llvm::all_of(getRoots(LoopOp(op).getWrites()), [&](Value root) {
      return llvm::all_of(read, [&](Value x) { return areApart(root, x); });
    });
  };
  for (Operation *launch = tdk::getLaunch(chain.links.front().op);
       launch != last->getNextNode(); launch = launch->getNextNode())
    if (!llvm::all_of(tdk::getMembers(launch), isHarmless))
      return false;
  return true;
}
