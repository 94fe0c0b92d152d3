//===- Selections.cpp - Doing without the indices of a nonzero ------------===//

#include "Dialect/Canonicalize/Rewriting.h"

using namespace mlir;
using namespace mlir::td;

/// The `td.nonzero` of which `index` is all of the column `column`, or null.
static NonzeroOp findColumn(Value index, int64_t column,
                            LayoutAnalysis &analysis) {
  TensorInfo info = analysis.getInfo(index);
  auto found = info.root.getDefiningOp<NonzeroOp>();
  if (!found || !info.isCertain)
    return {};
  Expr count = analysis.getSizes(found).front();
  bool isColumn =
      info.layout.sizes == Exprs{count} && info.layout.strides == Exprs{1} &&
      info.layout.offset == analysis.getInfo(found).layout.strides[1] * column;
  return isColumn ? found : NonzeroOp();
}

namespace {

/// `x[nonzero(m)]` is `x[m]`, if `m` is known to have the leading sizes of `x`.
struct GatherByMask : OpRewritePattern<GatherOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(GatherOp op,
                                PatternRewriter &rewriter) const override {
    LayoutAnalysis analysis(kLocalHorizon);
    NonzeroOp found = findColumn(op.getIndices().front(), 0, analysis);
    // The analysis sees into groups, whose masks are out of reach.
    if (!found || !op.getType().isDynamicDim(0) ||
        !found->getParentRegion()->isAncestor(op->getParentRegion()))
      return failure();
    for (auto [column, index, dim] :
         llvm::enumerate(op.getIndices(), op.getDims()))
      if (std::cmp_not_equal(dim, column) ||
          findColumn(index, dim, analysis) != found)
        return failure();
    Exprs leading = analysis.getSizes(op.getSource());
    leading.resize(op.getIndices().size());
    if (leading != analysis.getSizes(found.getSource()))
      return failure();
    rewriter.replaceOpWithNewOp<MaskedSelectOp>(
        op, op.getType(), op.getSource(), found.getSource(), /*rows=*/true);
    return success();
  }
};

struct CountInsteadOfNonzero : OpRewritePattern<NonzeroOp> {
  using OpRewritePattern::OpRewritePattern;

  /// Once the op takes its rows from a count, its sizes can be reified.
  LogicalResult matchAndRewrite(NonzeroOp op,
                                PatternRewriter &rewriter) const override {
    if (op->use_empty() || getCountOp(op) || !op.getType().isDynamicDim(0) ||
        !llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::DimOp>))
      return failure();
    auto count = CountOp::create(rewriter, op.getLoc(), op.getSource());
    rewriter.modifyOpInPlace(op, [&] { op.setOperand(count.getFlags()); });
    return success();
  }
};

} // namespace

void td::populateSelectionPatterns(RewritePatternSet &patterns) {
  patterns.add<GatherByMask, CountInsteadOfNonzero>(patterns.getContext());
}
