//===- ToTD.cpp - Upstream ops that only move data ------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "TensorDialect/Dialect/Analysis/Uses.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTTOTDPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using Numbers = SmallVector<OpFoldResult>;

namespace {
/// The td ops that take the place of `op`, from its first operand on.
struct Chain {
  PatternRewriter &b;
  Operation *op;
  Location loc = op->getLoc();
  Value tensor = op->getOperand(0);

  RankedTensorType getType() const {
    return cast<RankedTensorType>(tensor.getType());
  }
  RankedTensorType getResultType() const {
    return cast<RankedTensorType>(op->getResult(0).getType());
  }
  Numbers getSizes() const { return tensor::getMixedSizes(b, loc, tensor); }
  Numbers toNumbers(ArrayRef<int64_t> values) const {
    return getAsIndexOpFoldResult(b.getContext(), values);
  }

  template <typename ArithOp>
  OpFoldResult compute(OpFoldResult x, OpFoldResult y) const {
    return getAsOpFoldResult(
        b.createOrFold<ArithOp>(loc, getValueOrCreateConstantIndexOp(b, loc, x),
                                getValueOrCreateConstantIndexOp(b, loc, y)));
  }

  void permute(ArrayRef<int64_t> order) {
    tensor = PermuteOp::create(b, loc, tensor, order);
  }
  void slice(int64_t dim, const Numbers &bounds, int64_t size) {
    auto [numbers, values] = decomposeMixedValues(bounds);
    SmallVector<int64_t> shape(getType().getShape());
    shape[dim] = size;
    tensor = SliceOp::create(b, loc, getType().clone(shape), tensor, dim,
                             values, numbers);
  }
  void reshape(const Numbers &shape) {
    auto [numbers, values] = decomposeMixedValues(shape);
    tensor = ReshapeOp::create(b, loc, getResultType(), Aliasing::Auto, tensor,
                               values, numbers);
  }
  template <typename CopyOp>
  void copy() {
    tensor = CopyOp::create(b, loc, tensor.getType(), tensor);
  }

  LogicalResult finish() {
    if (Operation *last = tensor.getDefiningOp(); tensor != op->getOperand(0))
      last->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    if (tensor.getType() != getResultType())
      tensor = tensor::CastOp::create(b, loc, getResultType(), tensor);
    b.replaceOp(op, tensor);
    return success();
  }
};
} // namespace

static LogicalResult readShape(Value shape, SmallVector<int64_t> &values) {
  return success(tosa::getConstShapeValues(shape.getDefiningOp(), values));
}

static LogicalResult rewrite(tosa::TileOp op, Chain &chain) {
  SmallVector<int64_t> repeats;
  if (failed(readShape(op.getMultiples(), repeats)) ||
      llvm::is_contained(repeats, -1))
    return failure();
  chain.tensor = TileOp::create(chain.b, chain.loc, chain.getResultType(),
                                chain.tensor, ValueRange(), repeats);
  return success();
}

static LogicalResult rewrite(tosa::ReshapeOp op, Chain &chain) {
  SmallVector<int64_t> shape;
  if (failed(readShape(op.getShape(), shape)))
    return failure();
  chain.reshape(chain.toNumbers(shape));
  return success();
}

static LogicalResult rewrite(tosa::TransposeOp op, Chain &chain) {
  chain.permute(llvm::to_vector_of<int64_t>(op.getPerms()));
  chain.copy<ContiguousOp>();
  return success();
}

static LogicalResult rewrite(tosa::SliceOp op, Chain &chain) {
  SmallVector<int64_t> starts, sizes;
  if (failed(readShape(op.getStart(), starts)) ||
      failed(readShape(op.getSize(), sizes)) ||
      llvm::any_of(starts, [](int64_t start) { return start < 0; }))
    return failure();
  // A size of -1 takes the rest. A type with the size has it checked.
  for (auto [dim, start, size] : llvm::enumerate(starts, sizes))
    chain.slice(dim,
                chain.toNumbers({start, size < 0 ? kMaxInt : start + size, 1}),
                size < 0 ? ShapedType::kDynamic : size);
  chain.copy<ContiguousOp>();
  return success();
}

static LogicalResult rewrite(tosa::ReverseOp op, Chain &chain) {
  chain.slice(op.getAxis(), chain.toNumbers({-1, -kMaxInt, -1}),
              chain.getType().getDimSize(op.getAxis()));
  chain.copy<ContiguousOp>();
  return success();
}

static LogicalResult rewrite(tensor::ReshapeOp op, Chain &chain) {
  Numbers shape;
  for (int64_t dim : llvm::seq(chain.getResultType().getRank())) {
    Value size = chain.b.createOrFold<tensor::ExtractOp>(
        chain.loc, op.getShape(),
        Value(arith::ConstantIndexOp::create(chain.b, chain.loc, dim)));
    shape.push_back(getValueOrCreateCastToIndexLike(
        chain.b, chain.loc, chain.b.getIndexType(), size));
  }
  chain.reshape(shape);
  return success();
}

static LogicalResult rewrite(tensor::ExpandShapeOp op, Chain &chain) {
  chain.reshape(op.getMixedOutputShape());
  return success();
}

static LogicalResult rewrite(tensor::CollapseShapeOp op, Chain &chain) {
  Numbers sizes = chain.getSizes(), shape;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    shape.push_back(sizes[group.front()]);
    for (int64_t dim : llvm::drop_begin(group))
      shape.back() = chain.compute<arith::MulIOp>(shape.back(), sizes[dim]);
  }
  chain.reshape(shape);
  return success();
}

static LogicalResult rewrite(tensor::ExtractSliceOp op, Chain &chain) {
  // A stop below 0 would count from the end.
  if (llvm::any_of(op.getStaticStrides(),
                   [](int64_t step) { return step <= 0; }))
    return failure();
  Numbers kept;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [dim, start, size, step] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    OpFoldResult stop = chain.compute<arith::AddIOp>(
        start, chain.compute<arith::MulIOp>(size, step));
    chain.slice(dim, {start, stop, step}, op.getStaticSizes()[dim]);
    if (!dropped[dim])
      kept.push_back(size);
  }
  if (dropped.any())
    chain.reshape(kept);
  return success();
}

static LogicalResult rewrite(linalg::TransposeOp op, Chain &chain) {
  chain.permute(op.getPermutation());
  chain.copy<CloneOp>();
  return success();
}

/// The new dimensions come first, and then move to their places.
static LogicalResult rewrite(linalg::BroadcastOp op, Chain &chain) {
  int64_t rank = chain.getResultType().getRank();
  SmallVector<int64_t> places(op.getDimensions());
  Numbers shape;
  for (int64_t dim : places)
    shape.push_back(
        tensor::getMixedSize(chain.b, chain.loc, op.getInit(), dim));
  shape.resize(rank, chain.b.getIndexAttr(-1));
  for (int64_t dim : llvm::seq(rank))
    if (!llvm::is_contained(op.getDimensions(), dim))
      places.push_back(dim);
  auto [numbers, values] = decomposeMixedValues(shape);
  chain.tensor =
      ExpandOp::create(chain.b, chain.loc, chain.tensor, values, numbers);
  chain.permute(invertPermutationVector(places));
  chain.copy<CloneOp>();
  return success();
}

static LogicalResult rewrite(linalg::CopyOp, Chain &chain) {
  chain.copy<CloneOp>();
  return success();
}

template <typename OpT>
static LogicalResult raiseOp(OpT op, PatternRewriter &rewriter) {
  if (op->getNumResults() != 1 || !isMovable(op->getOperand(0).getType()) ||
      !isMovable(op->getResult(0).getType()) ||
      getElementTypeOrSelf(op->getOperand(0)) !=
          getElementTypeOrSelf(op->getResult(0)))
    return failure();
  Chain chain{rewriter, op};
  return succeeded(rewrite(op, chain)) ? chain.finish() : failure();
}

template <typename... OpTs>
static void addRaising(RewritePatternSet &patterns) {
  (patterns.add(raiseOp<OpTs>), ...);
}

void td::populateConvertToTDPatterns(RewritePatternSet &patterns) {
  addRaising<tosa::TileOp, tosa::ReshapeOp, tosa::TransposeOp, tosa::SliceOp,
             tosa::ReverseOp, tensor::ReshapeOp, tensor::ExpandShapeOp,
             tensor::CollapseShapeOp, tensor::ExtractSliceOp,
             linalg::TransposeOp, linalg::BroadcastOp, linalg::CopyOp>(
      patterns);
}

namespace {
struct ConvertToTD : td::impl::ConvertToTDPassBase<ConvertToTD> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateConvertToTDPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
