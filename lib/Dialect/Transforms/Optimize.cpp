//===- Optimize.cpp - All optimizations, to a fixed point -----------------===//

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "TensorDialect/Dialect/Transforms/Fuser.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_OPTIMIZEPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

/// Upstream folds `x + 0` to `x`, and knows nothing of storage. A clone after
/// each such op keeps its result fresh and row-major whatever becomes of the
/// op. Copy elision removes the clone again if the op is still there.
static void pinFreshResults(Operation *root) {
  auto seesStorage = [](OpOperand &use) {
    return classifyUse(use) != UseKind::Reads &&
           !isa<DestinationStyleOpInterface>(use.getOwner());
  };
  root->walk([&](Operation *op) {
    if (!computesFreshTensors(op) || isa<tensor::EmptyOp>(op))
      return;
    OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
    for (Value result : op->getResults()) {
      if (!isSupportedTensor(result.getType()) ||
          cast<ShapedType>(result.getType()).getRank() > kMaxRank ||
          llvm::none_of(result.getUses(), seesStorage))
        continue;
      auto pin = CloneOp::create(builder, op->getLoc(), result);
      result.replaceAllUsesExcept(pin, pin);
    }
  });
}

namespace {
struct Optimize : td::impl::OptimizePassBase<Optimize> {
  using Base::Base;

  /// Every round keeps the program's meaning, so stopping early is safe.
  static constexpr int kMaxRounds = 8;

  /// Every canonicalization but copy elision, which would remove the pins.
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    for (Dialect *dialect : context->getLoadedDialects())
      if (!isa<TDDialect>(dialect))
        dialect->getCanonicalizationPatterns(set);
    for (RegisteredOperationName op : context->getRegisteredOperations())
      op.getCanonicalizationPatterns(set, context);
    populateStaticShapePatterns(set);
    populateMergePatterns(set);
    populateConstantFoldingPatterns(set);
    populateSelectionPatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    Operation *root = getOperation();
    inlineFusions(root);
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal().setRegionSimplificationLevel(
        GreedySimplifyRegionLevel::Normal);
    for (int round = 0; round < kMaxRounds; ++round) {
      OperationFingerPrint before(root);
      pinFreshResults(root);
      (void)applyPatternsGreedily(root, patterns, config);
      if (failed(resolveAliasing(root)))
        return signalPassFailure();
      eliminateContiguous(root, /*explainsKept=*/false);
      if (OperationFingerPrint(root) == before)
        break;
    }
    // Only now is it settled which copies stay.
    if (getContext().getRemarkEngine())
      eliminateContiguous(root);
    if (fuse)
      Fuser(&getContext()).fuse(root);
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
