//===- UpstreamRewrites.cpp - Upstream's rewrites, made safe --------------===//

#include "Dialect/Transforms/UpstreamRewrites.h"

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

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

void td::decomposeSoftmax(Operation *root) {
  root->walk([](linalg::SoftmaxOp op) {
    OpBuilder builder(op);
    if (!op.hasPureTensorSemantics() ||
        !isa<FloatType>(op.getInputOperandType().getElementType()) ||
        op.getInputOperandType().getElementType() !=
            op.getOutputOperandType().getElementType())
      return;
    if (FailureOr<SmallVector<Value>> results = op.decomposeOperation(builder);
        succeeded(results)) {
      op->replaceAllUsesWith(
          *results); // NOLINT(*-optional-access): it is checked.
      op.erase();
    }
  });
}

/// Upstream folds `atan2` of two zeros to NaN. It is the same as with 1 or -1
/// for `x`.
static void avoidOrigin(math::Atan2Op op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value y = op.getLhs(), x = op.getRhs();
  auto equalsX = [&](Value value) -> Value {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value, x);
  };
  Value isDiagonal = equalsX(y);
  Value isOrigin = arith::AndIOp::create(b, isDiagonal,
                                         equalsX(arith::NegFOp::create(b, y)));
  Value one = arith::UIToFPOp::create(b, x.getType(), isOrigin);
  op.getRhsMutable().set(arith::SelectOp::create(
      b, isOrigin, math::CopySignOp::create(b, one, x), x));
}

static bool multipliesIndices(Operation *op) {
  return isa<arith::MulSIExtendedOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isIndex();
}

/// Upstream rewrites its product with 1 to an `extsi`, which takes no `index`.
static void multiplyAsIntegers(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type indices = op->getResult(0).getType(), integers = b.getI64Type();
  if (auto shaped = dyn_cast<ShapedType>(indices))
    integers = shaped.clone(integers);
  for (OpOperand &use : op->getOpOperands())
    use.set(arith::IndexCastOp::create(b, integers, use.get()));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    result.setType(integers);
    auto back = arith::IndexCastOp::create(b, indices, result);
    result.replaceAllUsesExcept(back, back);
  }
}

void td::avoidWrongRewrites(Operation *root) {
  root->walk([](Operation *op) {
    if (auto angle = dyn_cast<math::Atan2Op>(op))
      avoidOrigin(angle);
    else if (multipliesIndices(op))
      multiplyAsIntegers(op);
  });
}

static bool isMishandled(Operation *op) {
  if (isa<math::Atan2Op>(op) || multipliesIndices(op))
    return true;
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
    if (isMishandled(op) || op->hasTrait<OpTrait::ConstantLike>() ||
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
    return isMishandled(op) ? failure()
                            : pattern->matchAndRewrite(op, rewriter);
  }

  std::unique_ptr<RewritePattern> pattern;
};
} // namespace

/// Upstream leaves a splat dynamic when its sizes have become constants, and
/// the cast then hides the value that a reduction starts with.
static LogicalResult foldCastOfSplat(tensor::CastOp cast,
                                     PatternRewriter &rewriter) {
  auto splat = cast.getSource().getDefiningOp<tensor::SplatOp>();
  auto type = dyn_cast<RankedTensorType>(cast.getType());
  if (!splat || !type)
    return failure();
  SmallVector<Value> open;
  for (auto [size, wanted] :
       llvm::zip_equal(getMixedValues(splat.getType().getShape(),
                                      splat.getDynamicSizes(), rewriter),
                       type.getShape())) {
    if (ShapedType::isDynamic(wanted) && isa<Value>(size))
      open.push_back(llvm::cast<Value>(size));
    else if (getConstantIntValue(size) != wanted)
      return failure();
  }
  rewriter.replaceOpWithNewOp<tensor::SplatOp>(cast, type, splat.getInput(),
                                               open);
  return success();
}

/// The casts hide the sizes of the parts from the cost of fusing them.
static LogicalResult foldCastsIntoConcat(tensor::ConcatOp op,
                                         PatternRewriter &rewriter) {
  SmallVector<Value> parts = op.getInputs();
  for (Value &part : parts)
    if (auto cast = part.getDefiningOp<tensor::CastOp>();
        tensor::canFoldIntoConsumerOp(cast))
      part = cast.getSource();
  if (llvm::equal(parts, op.getInputs()))
    return failure();
  // Sizes that disagree must stay an error of the run.
  SmallVector<int64_t> sizes(op.getType().getShape());
  for (Value part : parts) {
    ArrayRef<int64_t> own = cast<ShapedType>(part.getType()).getShape();
    sizes[op.getDim()] = own[op.getDim()];
    if (own != ArrayRef(sizes))
      return failure();
  }
  if (failed(verifyCompatibleShape(
          tensor::ConcatOp::inferResultType(op.getDim(), ValueRange(parts)),
          op.getType())))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getInputsMutable().assign(parts); });
  return success();
}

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
  patterns.add(foldCastOfSplat).add(foldCastsIntoConcat).add(foldConstantMap);
}
