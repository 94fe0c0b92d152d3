//===- Tiling.cpp - Upstream's TilingInterface ----------------------------===//
//
// The loops are the dimensions of the result. Where the operands' dimensions
// follow one, a tile is the same op on slices of them. Along any other, such as
// that of a running sum, the op is computed whole and its result is sliced.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::td;

namespace {
/// A dimension of an operand that goes along one of the result.
struct Follower {
  unsigned operand;
  int64_t dim;
};

/// For each dimension of the result, its followers; nothing if it is whole.
class Following {
public:
  explicit Following(Operation *op) : op(op) {
    Checks ignored;
    sizes = isa<MoveOp>(op)
                ? OpShape::get(cast<MoveOp>(op), context).sizes
                : deriveOwnSizes(cast<IndexingOp>(op), context, ignored);
    dims.assign(sizes.size(), SmallVector<Follower>());
    if (auto permute = dyn_cast<PermuteOp>(op)) {
      for (auto [dim, from] : llvm::enumerate(permute.getPermutation()))
        follow(dim, 0, from);
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      addGather(gather);
    } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
      addScatter(scatter);
    } else if (isa<ReshapeOp>(op)) {
      Exprs source = getSizes(0);
      for (size_t dim =
               std::ranges::mismatch(source, sizes).in2 - sizes.begin();
           dim < sizes.size(); ++dim)
        dims[dim].reset();
      for (size_t dim = 0; dim < sizes.size() && dims[dim]; ++dim)
        follow(dim, 0, static_cast<int64_t>(dim));
    } else if (isa<SearchsortedOp>(op)) {
      followTrailing(1, sizes.size());
      for (int64_t dim : llvm::seq<int64_t>(std::ssize(getSizes(0)) - 1))
        follow(dim, 0, dim);
    } else {
      followTrailing(0, sizes.size() - (isa<UnfoldOp>(op) ? 1 : 0));
      if (auto along = op->getAttrOfType<IntegerAttr>("dim");
          along && op->getInherentAttr("dim"))
        dims[along.getInt()].reset();
      if (isa<UnfoldOp>(op))
        dims.back().reset();
    }
  }

  SmallVector<std::optional<SmallVector<Follower>>> dims;

private:
  Exprs getSizes(unsigned operand) {
    return context.getSizes(op->getOperand(operand));
  }

  /// A size of 1 is broadcast, by all ops that do not check it.
  void follow(size_t dim, unsigned operand, int64_t from) {
    Expr size = getSizes(operand)[from];
    if (!dims[dim] || (size == 1 && sizes[dim] != 1))
      return;
    if (size == sizes[dim])
      dims[dim]->push_back({operand, from});
    else
      dims[dim].reset();
  }
  /// The operand's last dimension goes along the one before `end`.
  void followTrailing(unsigned operand, size_t end) {
    int64_t rank = std::ssize(getSizes(operand));
    for (int64_t from : llvm::seq(rank))
      follow(end - rank + from, operand, from);
  }

  template <typename OpT>
  IndexedShape getIndexedShape(OpT indexing) {
    Checks ignored;
    auto indices = llvm::map_to_vector(indexing.getIndices(), [&](Value index) {
      return context.getSizes(index);
    });
    return IndexedShape::get(getSizes(0), indices, indexing.getDims(), ignored);
  }

  void addGather(GatherOp gather) {
    IndexedShape shape = getIndexedShape(gather);
    const size_t *plain = shape.plainDims.begin();
    for (size_t dim : llvm::seq(sizes.size()))
      if (!shape.isIndexed(dim))
        follow(dim, 0, static_cast<int64_t>(*plain++));
    for (unsigned operand : llvm::seq(1U, op->getNumOperands()))
      followTrailing(operand, shape.firstIndexed + shape.numIndexed);
  }

  void addScatter(ScatterOp scatter) {
    IndexedShape shape = getIndexedShape(scatter);
    for (int64_t dim : scatter.getDims())
      dims[dim].reset();
    followTrailing(0, sizes.size());
    int64_t from = std::ssize(getSizes(1)) - std::ssize(shape.sizes);
    const size_t *plain = shape.plainDims.begin();
    for (size_t written = 0; written < shape.sizes.size(); ++written, ++from) {
      if (shape.isIndexed(written))
        continue;
      if (from >= 0)
        follow(*plain, 1, from);
      ++plain;
    }
  }

  Operation *op;
  ExprContext context;
  Exprs sizes;
};
} // namespace

using Numbers = SmallVector<OpFoldResult>;

static Numbers getResultSizes(OpBuilder &b, Operation *op) {
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(b, op, shapes)))
    llvm_unreachable("the sizes of these ops follow from their operands'");
  return shapes.front();
}

static Operation *extract(OpBuilder &b, Location loc, Value tensor,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) {
  return tensor::ExtractSliceOp::create(
      b, loc, tensor, offsets, sizes, Numbers(sizes.size(), b.getIndexAttr(1)));
}

static SmallVector<int64_t> toShape(ArrayRef<OpFoldResult> sizes) {
  return decomposeMixedValues(sizes).first;
}

/// The elements at `(offset + i) % size` of a dimension.
static Operation *gatherRepeats(OpBuilder &b, Location loc, Value tensor,
                                int64_t dim, OpFoldResult offset,
                                OpFoldResult count) {
  Value size = b.createOrFold<tensor::DimOp>(loc, tensor, dim);
  Value first = getValueOrCreateConstantIndexOp(b, loc, offset);
  auto [shape, dynamic] = decomposeMixedValues(count);
  Value places = tensor::GenerateOp::create(
      b, loc, RankedTensorType::get(shape, b.getIndexType()), dynamic,
      [&](OpBuilder &body, Location, ValueRange index) {
        Value place = arith::AddIOp::create(body, loc, first, index.front());
        tensor::YieldOp::create(body, loc,
                                arith::RemUIOp::create(body, loc, place, size));
      });
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> sizes(type.getShape());
  sizes[dim] = shape.front();
  return GatherOp::create(b, loc, type.clone(sizes), tensor, places,
                          ArrayRef(dim), /*nonnegative=*/true);
}

/// Slicing the whole result would compute it for each tile.
static TilingResult tileRepeats(OpBuilder &b, TileOp op,
                                ArrayRef<OpFoldResult> offsets,
                                ArrayRef<OpFoldResult> sizes) {
  Location loc = op.getLoc();
  Value source = op.getSource();
  Numbers shape = tensor::getMixedSizes(b, loc, source);
  SmallVector<int64_t> repeats(op.getStaticRepeats());
  repeats.insert(repeats.begin(), sizes.size() - repeats.size(), 1);
  if (shape.size() != sizes.size()) {
    shape.insert(shape.begin(), sizes.size() - shape.size(), b.getIndexAttr(1));
    auto [numbers, values] = decomposeMixedValues(shape);
    source = ExpandOp::create(b, loc, source, values, numbers);
  }
  Numbers starts(sizes.size(), b.getIndexAttr(0));
  for (auto [dim, repeat] : llvm::enumerate(repeats)) {
    if (repeat == 1) {
      starts[dim] = offsets[dim];
      shape[dim] = sizes[dim];
    }
  }
  Operation *slice = extract(b, loc, source, starts, shape), *last = slice;
  for (auto [dim, repeat] : llvm::enumerate(repeats))
    if (repeat != 1)
      last = gatherRepeats(b, loc, last->getResult(0),
                           static_cast<int64_t>(dim), offsets[dim], sizes[dim]);
  if (last == slice)
    last = CloneOp::create(b, loc, slice->getResult(0));
  return {{last}, last->getResults(), {slice}};
}

static TilingResult tileFollowers(OpBuilder &b, Operation *op,
                                  ArrayRef<OpFoldResult> offsets,
                                  ArrayRef<OpFoldResult> sizes) {
  Location loc = op->getLoc();
  Following following(op);
  OpFoldResult zero = b.getIndexAttr(0);
  // What the tiled op computes, and where the tile lies in that.
  Numbers computed = getResultSizes(b, op), within(offsets);
  llvm::MapVector<unsigned, std::pair<Numbers, Numbers>> windows;
  for (auto [dim, followers] : llvm::enumerate(following.dims)) {
    if (!followers)
      continue;
    computed[dim] = sizes[dim];
    within[dim] = zero;
    for (auto [operand, from] : *followers) {
      auto &[starts, counts] = windows[operand];
      if (counts.empty()) {
        counts = tensor::getMixedSizes(b, loc, op->getOperand(operand));
        starts.assign(counts.size(), zero);
      }
      starts[from] = offsets[dim];
      counts[from] = sizes[dim];
    }
  }
  TilingResult result;
  SmallVector<Value> operands = op->getOperands();
  for (auto &[operand, window] : windows)
    operands[operand] = result.generatedSlices
                            .emplace_back(extract(b, loc, operands[operand],
                                                  window.first, window.second))
                            ->getResult(0);
  Operation *tiled = result.tiledOps.emplace_back(b.clone(*op));
  tiled->setOperands(operands);
  if (isa<ExpandOp, ReshapeOp>(op))
    cast<MoveOp>(tiled).setMixedParams(computed);
  // A slice has other strides, and its sizes may be 0.
  if (auto reshape = dyn_cast<ReshapeOp>(tiled)) {
    reshape.setZeroKeepsDim(false);
    if (reshape.getAliasing() == Aliasing::View)
      reshape.setAliasing(Aliasing::Auto);
  }
  bool keepsType = isa<CloneOp, ContiguousOp, CumsumOp, CumprodOp>(op);
  for (Value value : tiled->getResults()) {
    value.setType(
        keepsType ? operands.front().getType()
                  : cast<ShapedType>(value.getType()).clone(toShape(computed)));
    bool isTile = llvm::all_of(within, isZeroInteger) &&
                  isEqualConstantIntOrValueArray(computed, sizes);
    result.tiledValues.push_back(
        isTile ? value : extract(b, loc, value, within, sizes)->getResult(0));
  }
  return result;
}

namespace {
template <typename OpT>
struct TilingModel : TilingInterface::ExternalModel<TilingModel<OpT>, OpT> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector(cast<ShapedType>(op->getResult(0).getType()).getRank(),
                       utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    return llvm::map_to_vector(getResultSizes(b, op), [&](OpFoldResult size) {
      return Range{b.getIndexAttr(0), size, b.getIndexAttr(1)};
    });
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    auto tile = dyn_cast<TileOp>(op);
    TilingResult result = tile ? tileRepeats(b, tile, offsets, sizes)
                               : tileFollowers(b, op, offsets, sizes);
    for (Value &value : result.tiledValues)
      if (Type type = cast<ShapedType>(value.getType()).clone(toShape(sizes));
          type != value.getType())
        value = tensor::CastOp::create(b, op->getLoc(), type, value);
    return result;
  }

  LogicalResult getResultTilePosition(Operation *, OpBuilder &, unsigned,
                                      ArrayRef<OpFoldResult> offsets,
                                      ArrayRef<OpFoldResult> sizes,
                                      Numbers &resultOffsets,
                                      Numbers &resultSizes) const {
    resultOffsets.assign(offsets.begin(), offsets.end());
    resultSizes.assign(sizes.begin(), sizes.end());
    return success();
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *, OpBuilder &, unsigned, ArrayRef<OpFoldResult> offsets,
      ArrayRef<OpFoldResult> sizes, SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    loopOffsets.assign(offsets.begin(), offsets.end());
    loopSizes.assign(sizes.begin(), sizes.end());
    return success();
  }

  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &b, unsigned number,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    TilingResult result = *getTiledImplementation(op, b, offsets, sizes);
    result.tiledValues = {result.tiledValues[number]};
    return result;
  }
};
} // namespace

template <typename... OpTs>
static void attachTiling(MLIRContext &context) {
  (OpTs::template attachInterface<TilingModel<OpTs>>(context), ...);
}

void TDDialect::attachTilingModels() {
  attachTiling<CloneOp, ContiguousOp, CumprodOp, CumsumOp, ExpandOp, GatherOp,
               PermuteOp, ReshapeOp, ScatterOp, SearchsortedOp, SliceOp, SortOp,
               TileOp, UnfoldOp>(*getContext());
}
