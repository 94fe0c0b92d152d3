//===- StaticShapes.cpp - Making numbers and types static -----------------===//

#include "Dialect/Canonicalize/Rewriting.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::td;

namespace {

/// `td.tile %x [%c2]` becomes `td.tile %x [2]`.
struct InlineConstantParams : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    SmallVector<OpFoldResult> params = op.getMixedParams();
    bool changed = false;
    for (OpFoldResult &param : params) {
      std::optional<int64_t> constant = getConstantIntValue(param);
      if (constant && isa<Value>(param)) {
        param = rewriter.getIndexAttr(asStaticParam(*constant));
        changed = true;
      }
    }
    return changed ? retarget(rewriter, op, op.getSource(), params) : failure();
  }
};

/// Gives the result the sizes that the op's own operands imply.
struct RefineResultType : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    if (op.getType().hasStaticShape())
      return failure();
    ExprContext context;
    auto type =
        op.getType().clone(getStaticSizes(OpShape::get(op, context).sizes));
    if (type == op.getType())
      return failure();
    setType(op, type, rewriter);
    return success();
  }

  /// Users keep seeing the old type, through a cast.
  static void setType(MoveOp op, Type type, PatternRewriter &rewriter) {
    rewriter.setInsertionPointAfter(op);
    auto cast = tensor::CastOp::create(rewriter, op.getLoc(), op.getType(),
                                       op.getResult());
    rewriter.replaceAllUsesExcept(op.getResult(), cast, cast);
    rewriter.modifyOpInPlace(op, [&] { op.getResult().setType(type); });
  }
};

/// Reads the source from before a cast that only forgets sizes.
struct AbsorbCast : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    auto cast = op.getSource().getDefiningOp<tensor::CastOp>();
    if (!tensor::canFoldIntoConsumerOp(cast) || !isTransparent(cast) ||
        failed(retarget(rewriter, op, cast.getSource(), op.getMixedParams())))
      return failure();
    if (isa<ContiguousOp, CloneOp>(op))
      RefineResultType::setType(op, cast.getSource().getType(), rewriter);
    return success();
  }
};

/// Writes out the sizes that `zero_keeps_dim` keeps, where they are static.
struct ResolveKeptDims : OpRewritePattern<ReshapeOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(ReshapeOp op,
                                PatternRewriter &rewriter) const override {
    if (!op.getZeroKeepsDim() || !op.getShape().empty())
      return failure();
    SmallVector<int64_t> shape(op.getStaticShape());
    for (auto [size, kept] :
         llvm::zip(shape, op.getSource().getType().getShape()))
      if (size == 0)
        size = kept;
    if (!ShapedType::isStaticShape(shape))
      return failure();
    rewriter.modifyOpInPlace(op, [&] {
      op.setStaticShape(shape);
      op.setZeroKeepsDim(false);
    });
    return success();
  }
};

/// An op that is used only for its sizes gives way to the arithmetic on them.
struct ReplaceBySizes : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    auto getDim = [&](Operation *user) -> std::optional<int64_t> {
      auto dim = dyn_cast<tensor::DimOp>(user);
      std::optional<int64_t> index = dim && dim.getSource() == op.getResult()
                                         ? dim.getConstantIndex()
                                         : std::nullopt;
      if (index && *index >= 0 && *index < op.getType().getRank())
        return index;
      return std::nullopt;
    };
    ReifiedRankedShapedTypeDims shapes;
    if (op->use_empty() || !llvm::all_of(op->getUsers(), getDim) ||
        failed(reifyResultShapes(rewriter, op, shapes)))
      return failure();
    for (Operation *user : llvm::make_early_inc_range(op->getUsers()))
      if (std::optional<int64_t> dim = getDim(user))
        rewriter.replaceOp(user, getValueOrCreateConstantIndexOp(
                                     rewriter, op.getLoc(), shapes[0][*dim]));
    rewriter.eraseOp(op);
    return success();
  }
};

} // namespace

void td::populateStaticShapePatterns(RewritePatternSet &patterns) {
  patterns.add<InlineConstantParams, RefineResultType, AbsorbCast,
               ResolveKeptDims, ReplaceBySizes>(patterns.getContext(),
                                                /*benefit=*/3);
}
