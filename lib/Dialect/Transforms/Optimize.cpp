//===- Optimize.cpp - All optimizations, to a fixed point -----------------===//

#include "Dialect/Transforms/UpstreamRewrites.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Dialect/Transforms/Fuser.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_OPTIMIZEPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

namespace {
struct Optimize : td::impl::OptimizePassBase<Optimize> {
  using Base::Base;

  /// Every round keeps the program's meaning, so stopping early is safe.
  static constexpr int kMaxRounds = 8;

  /// Every canonicalization but copy elision, which would remove the pins.
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    populateUpstreamPatterns(set);
    populateSimplificationPatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    Operation *root = getOperation();
    inlineFusions(root);
    decomposeSoftmax(root);
    decomposeComposites(root);
    GreedyRewriteConfig config;
    config.enableFolding(false)
        .setUseTopDownTraversal()
        .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal);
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
