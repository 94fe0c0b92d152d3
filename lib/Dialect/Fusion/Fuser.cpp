//===- Fuser.cpp - The fuser's controls, and making the groups ------------===//

#include "TensorDialect/Dialect/Transforms/Fuser.h"

#include "Dialect/Fusion/FusionPlanner.h"
#include "Dialect/Fusion/Staging.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Transforms/Counts.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::td {
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_INLINEFUSIONSPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

/// A group would write the whole tensor in each iteration.
static bool insertsIntoCarried(Operation *op) {
  constexpr unsigned kMaxInserts = 64;
  for (unsigned step = 0;
       step < kMaxInserts && isa_and_present<tensor::InsertSliceOp>(op);
       ++step) {
    Value dest = cast<tensor::InsertSliceOp>(op).getDest();
    op = dest.getDefiningOp();
    if (isa<LoopLikeOpInterface>(op ? op
                                    : dest.getParentBlock()->getParentOp()))
      return true;
  }
  return false;
}

StringRef FusionSettings::findObstacle(Operation *op) const {
  if (skipped.contains(op->getName().getStringRef()))
    return "it is on the skip list";
  return insertsIntoCarried(op) ? "it updates what a loop carries, in place"
                                : findFusionObstacle(op);
}

llvm::Expected<bool> Fuser::skipOp(StringRef name, bool flip) {
  std::scoped_lock lock(mutex);
  if (!RegisteredOperationName::lookup(name, context))
    return llvm::createStringError("cannot skip '" + name +
                                   "': no loaded dialect has such an op");
  bool wasSkipped = settings.skipped.contains(name);
  if (flip && !settings.skipped.erase(name))
    settings.skipped.insert(name);
  return wasSkipped;
}

bool Fuser::setSingletonFusion(bool enabled) {
  std::scoped_lock lock(mutex);
  return std::exchange(settings.singleton, enabled);
}

bool Fuser::setHorizontalFusion(bool enabled) {
  std::scoped_lock lock(mutex);
  return std::exchange(settings.horizontal, enabled);
}

Fuser::Verdict Fuser::canFuse(Operation *op) const {
  std::scoped_lock lock(mutex);
  return {settings.findObstacle(op)};
}

void td::inlineFusions(Operation *root) {
  root->walk([](FusionOp group) { group.dissolve(); });
}

static void createGroup(ArrayRef<Operation *> ops) {
  llvm::SmallPtrSet<Operation *, 16> inside(ops.begin(), ops.end());
  auto isOutside = [&](OpOperand &use) {
    return !inside.contains(use.getOwner());
  };
  SmallVector<Value> stored;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        stored.push_back(result);

  ImplicitLocOpBuilder b(ops.back()->getLoc(), ops.back());
  auto group = FusionOp::create(b, ValueRange(stored).getTypes());
  for (auto [value, result] : llvm::zip_equal(stored, group.getResults()))
    value.replaceUsesWithIf(result, isOutside);
  Block *body = b.createBlock(&group.getRegion());
  for (Operation *op : ops)
    op->moveBefore(body, body->end());
  YieldOp::create(b, stored);
}

void Fuser::fuse(Operation *root) const {
  std::unique_lock lock(mutex);
  FusionSettings snapshot = settings;
  lock.unlock();

  inlineFusions(root);
  separateCounts(root, /*shares=*/true);
  bypassSizeQueries(root);
  duplicateCheapOps(root, snapshot);
  stageSelections(root);
  root->walk([](Block *block) { orderByWaits(*block); });
  LayoutAnalysis analysis;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value result : op->getResults())
      if (isSupportedTensor(result.getType()))
        analysis.getInfo(result);
  });
  std::vector<SmallVector<Operation *>> groups;
  root->walk([&](Block *block) {
    llvm::append_range(groups, planFusion(*block, snapshot, analysis));
  });
  llvm::for_each(groups, createGroup);
}

namespace {
struct Fuse : td::impl::FusePassBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    Fuser fuser(&getContext());
    fuser.setSingletonFusion(singleton);
    fuser.setHorizontalFusion(horizontal);
    for (StringRef name :
         llvm::SetVector<StringRef>(skip.begin(), skip.end())) {
      if (llvm::Error error = fuser.skipOp(name).takeError()) {
        emitError(getOperation()->getLoc(), toString(std::move(error)));
        return signalPassFailure();
      }
    }
    fuser.fuse(getOperation());
  }
};

struct InlineFusions : td::impl::InlineFusionsPassBase<InlineFusions> {
  void runOnOperation() override { inlineFusions(getOperation()); }
};
} // namespace
