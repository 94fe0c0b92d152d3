//===- UpstreamRewrites.cpp - Upstream's rewrites, made safe --------------===//

#include "Dialect/Transforms/UpstreamRewrites.h"

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

void td::pinFreshResults(Operation *root) {
  auto seesStorage = [](OpOperand &use) {
    return classifyUse(use) != UseKind::Reads &&
           !isa<DestinationStyleOpInterface>(use.getOwner());
  };
  root->walk([&](Operation *op) {
    if (!computesFreshTensors(op) || isa<tensor::EmptyOp>(op))
      return;
    OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
    for (Value result : op->getResults()) {
      if (!isMovable(result.getType()) ||
          llvm::none_of(result.getUses(), seesStorage))
        continue;
      auto pin = CloneOp::create(builder, op->getLoc(), result);
      result.replaceAllUsesExcept(pin, pin);
    }
  });
}

static bool isDynamicArithmetic(Operation *op) {
  auto isDynamic = [](Type type) {
    return isa<TensorType>(type) && !cast<TensorType>(type).hasStaticShape();
  };
  return op->hasTrait<OpTrait::Elementwise>() &&
         llvm::any_of(op->getResultTypes(), isDynamic);
}

namespace {
struct GuardedFold : RewritePattern {
  explicit GuardedFold(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1000, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    SmallVector<Value> results;
    if (isDynamicArithmetic(op) || op->hasTrait<OpTrait::ConstantLike>() ||
        failed(rewriter.tryFold(op, results)))
      return failure();
    if (results.empty())
      rewriter.modifyOpInPlace(op, [] {});
    else
      rewriter.replaceOp(op, results);
    return success();
  }
};

struct GuardedPattern : RewritePattern {
  GuardedPattern(std::unique_ptr<RewritePattern> pattern, OperationName root)
      : RewritePattern(root.getStringRef(), pattern->getBenefit(),
                       pattern->getContext()),
        pattern(std::move(pattern)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    return isDynamicArithmetic(op) ? failure()
                                   : pattern->matchAndRewrite(op, rewriter);
  }

  std::unique_ptr<RewritePattern> pattern;
};
} // namespace

void td::populateUpstreamPatterns(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  for (Dialect *dialect : context->getLoadedDialects())
    if (!isa<TDDialect>(dialect))
      dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(patterns, context);
  // It takes the sizes that a loop starts with for those of every iteration.
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    return pattern->getDebugName().ends_with("ForOpTensorCastFolder");
  });
  for (std::unique_ptr<RewritePattern> &pattern : patterns.getNativePatterns())
    if (std::optional<OperationName> root = pattern->getRootKind();
        root && root->hasTrait<OpTrait::Elementwise>())
      pattern = std::make_unique<GuardedPattern>(std::move(pattern), *root);
  patterns.add<GuardedFold>(context);
}
