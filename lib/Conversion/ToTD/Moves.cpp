//===- Moves.cpp - Upstream's named ops that only move data ---------------===//

#include "Conversion/ToTD/Chain.h"

#include "Conversion/ToTD/Raising.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::td;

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

/// Upstream would insert the parts one by one.
static LogicalResult rewrite(tosa::ConcatOp op, Chain &chain) {
  if (!llvm::all_of(op->getOperandTypes(), isMovable))
    return failure();
  chain.tensor = tensor::ConcatOp::create(chain.b, chain.loc, op.getAxis(),
                                          op.getInput1());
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

bool td::slicesCarried(Operation *op) {
  if (!isa<tensor::ExtractSliceOp>(op))
    return false;
  Value source = op->getOperand(0);
  // Only within loops is it worth following the updates back.
  while (op->getParentOfType<LoopLikeOpInterface>() &&
         source.getDefiningOp<DestinationStyleOpInterface>())
    source = source.getDefiningOp<DestinationStyleOpInterface>()
                 .getTiedOpOperand(cast<OpResult>(source))
                 ->get();
  return isa<BlockArgument>(source) &&
         isa<LoopLikeOpInterface>(source.getParentBlock()->getParentOp());
}

static LogicalResult rewrite(tensor::ExtractSliceOp op, Chain &chain) {
  if (slicesCarried(op))
    return failure();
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

/// Which dimension of a packed tensor each of the unpacked one's is, once the
/// tiled ones are split in two.
template <typename OpT>
static SmallVector<int64_t> getPackedPlaces(OpT op, int64_t rank) {
  SmallVector<int64_t> outer = llvm::to_vector(llvm::seq(rank)), places;
  if (!op.getOuterDimsPerm().empty())
    outer = invertPermutationVector(op.getOuterDimsPerm());
  ArrayRef<int64_t> tiled = op.getInnerDimsPos();
  for (int64_t dim : llvm::seq(rank)) {
    places.push_back(outer[dim]);
    if (const int64_t *found = llvm::find(tiled, dim); found != tiled.end())
      places.push_back(rank + (found - tiled.begin()));
  }
  return places;
}

/// The sizes that whole tiles cover.
template <typename OpT>
static Numbers getCoveredSizes(OpT op, const Chain &chain, Numbers split) {
  Numbers covered;
  for (const OpFoldResult *size = split.begin(); size != split.end(); ++size) {
    bool isTiled = llvm::is_contained(op.getInnerDimsPos(), covered.size());
    covered.push_back(*size);
    if (isTiled)
      covered.back() = chain.compute<arith::MulIOp>(covered.back(), *++size);
  }
  return covered;
}

static LogicalResult rewrite(linalg::PackOp op, Chain &chain) {
  SmallVector<int64_t> places = getPackedPlaces(op, op.getSourceRank());
  Numbers split = applyPermutation(
      tensor::getMixedSizes(chain.b, chain.loc, op.getDest()), places);
  Numbers covered = getCoveredSizes(op, chain, split);
  if (Value padding = op.getPaddingValue()) {
    Numbers low(covered.size(), chain.b.getIndexAttr(0)), high;
    for (auto [whole, size] : llvm::zip_equal(covered, chain.getSizes()))
      high.push_back(chain.compute<arith::SubIOp>(whole, size));
    chain.tensor = tensor::PadOp::create(chain.b, chain.loc, Type(),
                                         chain.tensor, low, high, padding);
  }
  chain.reshapeFreely(split);
  chain.permute(invertPermutationVector(places));
  chain.copy<CloneOp>();
  return success();
}

static LogicalResult rewrite(linalg::UnPackOp op, Chain &chain) {
  chain.permute(getPackedPlaces(op, op.getDestRank()));
  chain.reshapeFreely(getCoveredSizes(op, chain, chain.getSizes()));
  Numbers sizes = tensor::getMixedSizes(chain.b, chain.loc, op.getDest());
  for (int64_t dim : op.getInnerDimsPos())
    chain.slice(dim,
                {chain.b.getIndexAttr(0), sizes[dim], chain.b.getIndexAttr(1)},
                chain.getResultType().getDimSize(dim));
  chain.copy<CloneOp>();
  return success();
}

/// A negative amount crops. The region sees the same coordinates as before.
static LogicalResult rewrite(tensor::PadOp op, Chain &chain) {
  Numbers low = op.getMixedLowPad(), high = op.getMixedHighPad();
  auto crops = [](OpFoldResult amount) {
    return getConstantIntValue(amount).value_or(0) < 0;
  };
  if (llvm::none_of(llvm::concat<OpFoldResult>(low, high), crops))
    return failure();
  OpFoldResult zero = chain.b.getIndexAttr(0);
  auto clamp = [&](OpFoldResult x, OpFoldResult least, OpFoldResult most) {
    return chain.compute<arith::MaxSIOp>(
        least, chain.compute<arith::MinSIOp>(x, most));
  };
  auto add = std::bind_front(&Chain::compute<arith::AddIOp>, &chain);
  auto subtract = std::bind_front(&Chain::compute<arith::SubIOp>, &chain);
  for (auto [dim, size] : llvm::enumerate(chain.getSizes())) {
    if (!crops(low[dim]) && !crops(high[dim]))
      continue;
    OpFoldResult end = add(size, high[dim]), total = add(end, low[dim]);
    OpFoldResult first = clamp(subtract(zero, low[dim]), zero, size);
    OpFoldResult last = clamp(end, first, size), kept = subtract(last, first);
    chain.slice(static_cast<int64_t>(dim),
                {first, last, chain.b.getIndexAttr(1)},
                getConstantIntValue(kept).value_or(ShapedType::kDynamic));
    low[dim] = clamp(low[dim], zero, total);
    high[dim] = subtract(subtract(total, low[dim]), kept);
  }
  auto pad = tensor::PadOp::create(chain.b, chain.loc, Type(), chain.tensor,
                                   low, high);
  pad.getRegion().takeBody(op.getRegion());
  chain.tensor = pad;
  return success();
}

template <typename... OpTs>
static void addMoves(RewritePatternSet &patterns) {
  (patterns.add(Chain::raise<OpTs, rewrite>), ...);
}

void td::populateMovePatterns(RewritePatternSet &patterns) {
  addMoves<tosa::TileOp, tosa::ReshapeOp, tosa::TransposeOp, tosa::SliceOp,
           tosa::ReverseOp, tosa::ConcatOp, tensor::ReshapeOp,
           tensor::ExpandShapeOp, tensor::CollapseShapeOp,
           tensor::ExtractSliceOp, tensor::PadOp, linalg::TransposeOp,
           linalg::BroadcastOp, linalg::CopyOp, linalg::PackOp,
           linalg::UnPackOp>(patterns);
}
