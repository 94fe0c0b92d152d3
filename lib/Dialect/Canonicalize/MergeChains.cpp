//===- MergeChains.cpp - Two ops of a kind become one ---------------------===//
//
// The outer op takes the inner one's source. The inner op may then be dead, so
// it must either be unable to fail, or fail just where the merged op does.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Canonicalize/Rewriting.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::td;

static bool cannotFail(MoveOp op) {
  return LayoutAnalysis(kLocalHorizon).getShape(op).checks.areProved();
}

/// Whether the result type promises a size that has to be checked at run time.
static bool assertsSizes(MoveOp op) {
  ExprContext context;
  OpShape shape = OpShape::get(op, context);
  Checks ignored;
  return op.deriveSizes(shape.source, shape.params, ignored) != shape.sizes;
}

static LogicalResult mergePermutes(PermuteOp op, PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<PermuteOp>();
  if (!inner || !cannotFail(inner))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op.setPermutation(
        applyPermutation(inner.getPermutation(), op.getPermutation()));
    op.getSourceMutable().assign(inner.getSource());
  });
  return success();
}

static LogicalResult mergeExpands(ExpandOp op, PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<ExpandOp>();
  if (!inner || !cannotFail(inner) || !cannotFail(op))
    return failure();
  SmallVector<OpFoldResult> shape = MoveOp(op).getMixedParams();
  SmallVector<OpFoldResult> before = MoveOp(inner).getMixedParams();
  for (auto [size, old] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(before)))
    if (isConstantIntValue(size, -1))
      size = old;
  return retarget(rewriter, op, inner.getSource(), shape);
}

/// The bounds that select from `size` positions what `outer` does of `inner`.
static std::optional<std::array<int64_t, 3>>
composeBounds(int64_t size, ArrayRef<int64_t> inner, ArrayRef<int64_t> outer) {
  if (ShapedType::isStatic(size)) {
    using Range = SliceRange<int64_t>;
    Range a = Range::get(size, inner[0], inner[1], inner[2]);
    Range b = Range::get(a.length, outer[0], outer[1], outer[2]);
    if (b.length == 0)
      return {{0, 0, 1}};
    int64_t first = a.first + b.first * a.step;
    int64_t step = b.length == 1 ? 1 : a.step * b.step;
    int64_t stop = first + (b.length - 1) * step + (step < 0 ? -1 : 1);
    return {{first, stop < 0 ? -size - 1 : stop, step}};
  }
  // Without the size, only bounds that count from the front can be composed.
  auto isNegative = [](int64_t bound) { return bound < 0; };
  if (llvm::any_of(inner, isNegative) || llvm::any_of(outer, isNegative))
    return std::nullopt;
  auto position = [&](int64_t index) {
    int64_t distance = saturatingProduct(index, inner[2]);
    return inner[0] + std::min(distance, kMaxInt - inner[0]);
  };
  return {{position(outer[0]), std::min(inner[1], position(outer[1])),
           saturatingProduct(inner[2], outer[2])}};
}

static LogicalResult mergeSlices(SliceOp op, PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<SliceOp>();
  if (!inner || inner.getDim() != op.getDim() || !op.getBounds().empty() ||
      !inner.getBounds().empty() || !cannotFail(inner))
    return failure();
  auto bounds =
      composeBounds(inner.getSource().getType().getDimSize(op.getDim()),
                    inner.getStaticBounds(), op.getStaticBounds());
  if (!bounds)
    return failure();
  return retarget(rewriter, op, inner.getSource(),
                  getAsIndexOpFoldResult(op.getContext(), *bounds));
}

static LogicalResult mergeTiles(TileOp op, PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<TileOp>();
  if (!inner || assertsSizes(inner))
    return failure();
  ExprContext context;
  Exprs first = OpShape::get(inner, context).params;
  Exprs second = OpShape::get(op, context).params;
  size_t rank = std::max(first.size(), second.size());
  Exprs repeats;
  for (auto [a, b] :
       llvm::zip_equal(padWithOnes(first, rank), padWithOnes(second, rank))) {
    // A negative repeat stays one unless a 0 comes before it, and an overflow
    // stays too large.
    Expr product = choose(isLess(b, 0), b, saturatingProduct(a, b));
    repeats.push_back(a == 1   ? b
                      : b == 1 ? a
                               : choose(isLess(0, a), product, a));
  }
  SmallVector<OpFoldResult> params;
  for (Expr repeat : repeats) {
    if (repeat.isConstant())
      params.push_back(rewriter.getIndexAttr(repeat.getStatic()));
    else // Any operand stands in, so that a failure has created no op.
      params.push_back((op.getRepeats().empty() ? inner : op).getRepeats()[0]);
  }
  if (!wouldVerify(op, inner.getSource(), params))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  return retarget(rewriter, op, inner.getSource(),
                  ExprEmitter(builder, nullptr).emitFolded(repeats));
}

/// The aliasing under which one reshape does what `outer` of `inner` does.
static std::optional<Aliasing> mergeAliasing(ReshapeOp inner, ReshapeOp outer) {
  Placement placement = LayoutAnalysis(kLocalHorizon).getPlacement(inner);
  if (!placement.checks.areProved())
    return std::nullopt;
  // A view has its source's addresses, in the same order.
  if (isProved(placement.shares) || outer.getAliasing() == Aliasing::Copy)
    return outer.getAliasing();
  if (!inner->hasOneUse() || inner->getBlock() != outer->getBlock())
    return std::nullopt;
  if (isRefuted(placement.shares))
    return Aliasing::Copy;
  if (outer.getAliasing() == Aliasing::Auto &&
      isLayoutUnobserved(outer, kLocalBudget))
    return Aliasing::Auto;
  return std::nullopt;
}

static LogicalResult mergeReshapes(ReshapeOp op, PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<ReshapeOp>();
  if (!inner || op.getZeroKeepsDim() || !cannotFail(inner))
    return failure();
  std::optional<Aliasing> aliasing = mergeAliasing(inner, op);
  if (!aliasing || failed(retarget(rewriter, op, inner.getSource(),
                                   MoveOp(op).getMixedParams())))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setAliasing(*aliasing); });
  return success();
}

/// A tile that repeats nothing, or a copying reshape to the same shape, is
/// still fresh storage.
static LogicalResult replaceByClone(MoveOp op, PatternRewriter &rewriter) {
  if (op.getSource().getType() != op.getType())
    return failure();
  OpShape shape = LayoutAnalysis(kLocalHorizon).getShape(op);
  if (!shape.checks.areProved() || shape.sizes != shape.source)
    return failure();
  rewriter.replaceOpWithNewOp<CloneOp>(op, op.getSource());
  return success();
}

static LogicalResult simplifyTile(TileOp op, PatternRewriter &rewriter) {
  return replaceByClone(op, rewriter);
}

static LogicalResult simplifyReshape(ReshapeOp op, PatternRewriter &rewriter) {
  return op.getAliasing() == Aliasing::Copy ? replaceByClone(op, rewriter)
                                            : failure();
}

/// A clone of a reshape that may copy is one copy.
static LogicalResult mergeCloneOfReshape(CloneOp op,
                                         PatternRewriter &rewriter) {
  auto inner = op.getSource().getDefiningOp<ReshapeOp>();
  if (!inner || inner.getAliasing() != Aliasing::Auto || !inner->hasOneUse())
    return failure();
  rewriter.replaceOpWithNewOp<ReshapeOp>(
      op, op.getType(), Aliasing::Copy, inner.getSource(), inner.getShape(),
      inner.getStaticShape(), inner.getZeroKeepsDim());
  return success();
}

void td::populateMergePatterns(RewritePatternSet &patterns) {
  PatternBenefit benefit = 2;
  patterns.add(mergePermutes, benefit);
  patterns.add(mergeExpands, benefit);
  patterns.add(mergeSlices, benefit);
  patterns.add(mergeTiles, benefit);
  patterns.add(mergeReshapes, benefit);
  patterns.add(simplifyTile, benefit);
  patterns.add(simplifyReshape, benefit);
  patterns.add(mergeCloneOfReshape, benefit);
}
