//===- Sorts.cpp - What the order of a sort already tells -----------------===//

#include "Dialect/Canonicalize/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace mlir::td;

/// Each element is its coordinate along `dim`, in the sizes of `like`.
static Value createCoordinates(ImplicitLocOpBuilder &b, Value like,
                               size_t dim) {
  return tensor::GenerateOp::create(
      b, cast<ShapedType>(like.getType()).clone(b.getI64Type()),
      tensor::createDynamicDimValues(b, b.getLoc(), like),
      [&](OpBuilder &body, Location loc, ValueRange point) {
        tensor::YieldOp::create(
            body, loc,
            arith::IndexCastOp::create(body, loc, b.getI64Type(), point[dim]));
      });
}

Value td::scatterOverAll(ImplicitLocOpBuilder &b, Value values, Value order,
                         size_t along) {
  auto type = cast<RankedTensorType>(values.getType());
  SmallVector<Value> indices;
  for (size_t dim : llvm::seq<size_t>(type.getRank()))
    indices.push_back(dim == along ? order : createCoordinates(b, order, dim));
  Value empty = tensor::EmptyOp::create(
      b, type, tensor::createDynamicDimValues(b, b.getLoc(), values));
  return ScatterOp::create(b, type, empty, values, indices,
                           llvm::to_vector(llvm::seq(type.getRank())),
                           /*accumulate=*/false, /*nonnegative=*/true,
                           /*combiner=*/nullptr);
}

/// Whether `index`, broadcast to `sizes`, has each element's coordinate along
/// `dim`.
static bool isCoordinate(Value index, const Exprs &sizes, size_t dim,
                         LayoutAnalysis &analysis) {
  TensorInfo info = analysis.getInfo(index);
  auto range = info.root.getDefiningOp<linalg::GenericOp>();
  if (!range || range.getNumLoops() != 1 || range.getNumReductionLoops() != 0 ||
      range.getNumResults() != 1 || !info.isCertain ||
      !range.getIndexingMapsArray().back().isIdentity() ||
      info.layout.offset != 0 || info.layout.rank() != sizes.size())
    return false;
  auto number = range.getBody()
                    ->getTerminator()
                    ->getOperand(0)
                    .getDefiningOp<arith::IndexCastOp>();
  for (auto [other, size, stride] :
       llvm::enumerate(info.layout.sizes, info.layout.strides))
    if (size != (other == dim ? sizes[dim] : 1) || (size != 1 && stride != 1))
      return false;
  return number && number.getType().isInteger(64) &&
         number.getIn().getDefiningOp<linalg::IndexOp>();
}

namespace {

/// The source of a sort, gathered by its order, is its values.
struct GatherByOrder : OpRewritePattern<GatherOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(GatherOp op,
                                PatternRewriter &rewriter) const override {
    SortOp sort;
    for (Value index : op.getIndices())
      if (auto found = index.getDefiningOp<SortOp>();
          found && found.getOrder() == index)
        sort = found;
    if (!sort || sort.getSource() != op.getSource() ||
        std::ssize(op.getIndices()) != op.getSource().getType().getRank())
      return failure();
    LayoutAnalysis analysis(kLocalHorizon);
    Exprs sizes = analysis.getSizes(sort.getOrder());
    for (auto [dim, index] : llvm::enumerate(op.getIndices()))
      if (dim == sort.getDim() ? index != sort.getOrder()
                               : !isCoordinate(index, sizes, dim, analysis))
        return failure();
    if (failed(verifyCompatibleShape(sort.getValues().getType(), op.getType())))
      return failure();
    Value copy = CloneOp::create(rewriter, op.getLoc(), sort.getValues());
    rewriter.replaceOp(op, castTo(rewriter, copy, op.getType()));
    return success();
  }
};

/// The order that sorts a permutation is its inverse, which a scatter gives.
struct InvertOrder : OpRewritePattern<SortOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(SortOp op,
                                PatternRewriter &rewriter) const override {
    auto first = op.getSource().getDefiningOp<SortOp>();
    if (!first || first.getOrder() != op.getSource() || !first.isWhole() ||
        !op.isWhole() || op.getDescending() || op.getDim() != first.getDim())
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value ranks = createCoordinates(b, op.getSource(), op.getDim());
    Value inverse = scatterOverAll(b, ranks, op.getSource(), op.getDim());
    Value copy = CloneOp::create(b, ranks);
    rewriter.replaceOp(op, {castTo(b, copy, op.getValues().getType()),
                            castTo(b, inverse, op.getOrder().getType())});
    return success();
  }
};

} // namespace

void td::populateSortPatterns(RewritePatternSet &patterns) {
  patterns.add<GatherByOrder, InvertOrder>(patterns.getContext());
}
