//===- Indexed.cpp - Upstream's named gathers and scatters ----------------===//

#include "Conversion/ToTD/Chain.h"

#include "Conversion/ToTD/Raising.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::td;

static int64_t getRankOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getRank();
}

/// The permutation that moves the first `count` dimensions to `place`.
static SmallVector<int64_t> moveLeading(int64_t rank, int64_t count,
                                        int64_t place) {
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin(), order.begin() + count,
              order.begin() + count + place);
  return order;
}

Value td::createGather(OpBuilder &b, Location loc, Value source,
                       ValueRange indices, ArrayRef<int64_t> dims,
                       bool nonnegative) {
  ExprContext context;
  Checks ignored;
  auto sizes = llvm::map_to_vector(
      indices, [&](Value index) { return context.getSizes(index); });
  IndexedShape shape =
      IndexedShape::get(context.getSizes(source), sizes, dims, ignored);
  return GatherOp::create(b, loc,
                          RankedTensorType::get(getStaticSizes(shape.sizes),
                                                getElementTypeOrSelf(source)),
                          source, indices, dims, nonnegative);
}

Value td::createScatter(OpBuilder &b, Location loc, Value dest, Value values,
                        ValueRange indices, ArrayRef<int64_t> dims,
                        std::optional<Combining> combining, bool nonnegative) {
  if (int64_t place = getFirstIndexed(dims))
    values = PermuteOp::create(
        b, loc, values,
        moveLeading(getRankOf(values), getRankOf(indices.front()), place));
  bool adds = combining == Combining::Sum;
  return ScatterOp::create(
      b, loc, dest.getType(), dest, values, indices, dims, adds, nonnegative,
      combining && !adds ? b.getAttr<CombiningAttr>(*combining) : nullptr);
}

static bool holdsIndices(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return isMovable(tensor.getType()) && element.isSignlessIntOrIndex() &&
         !element.isInteger(1);
}

/// TOSA indexes each batch on its own. One batch needs no index.
static std::pair<SmallVector<Value>, SmallVector<int64_t>>
getBatchedIndices(Chain &chain, Value indices) {
  Chain rows{chain.b, chain.op, chain.loc, indices};
  Numbers sizes = rows.getSizes();
  if (chain.getType().getDimSize(0) == 1) {
    rows.reshapeFreely({sizes[1]});
    return {{rows.tensor}, {1}};
  }
  Value empty = tensor::EmptyOp::create(
      chain.b, chain.loc, Numbers{sizes[0], chain.b.getIndexAttr(1)},
      chain.b.getIndexType());
  auto batches = linalg::GenericOp::create(
      chain.b, chain.loc, empty.getType(), ValueRange(), empty,
      chain.b.getMultiDimIdentityMap(2),
      SmallVector(2, utils::IteratorType::parallel),
      [](OpBuilder &b, Location loc, ValueRange) {
        linalg::YieldOp::create(b, loc,
                                Value(linalg::IndexOp::create(b, loc, 0)));
      });
  return {{batches.getResult(0), indices}, {0, 1}};
}

static LogicalResult rewriteIndexed(tosa::GatherOp op, Chain &chain) {
  if (!holdsIndices(op.getIndices()))
    return failure();
  auto [indices, dims] = getBatchedIndices(chain, op.getIndices());
  chain.tensor = createGather(chain.b, chain.loc, chain.tensor, indices, dims,
                              /*nonnegative=*/true);
  return success();
}

static LogicalResult rewriteIndexed(tosa::ScatterOp op, Chain &chain) {
  if (!holdsIndices(op.getIndices()) || !isMovable(op.getInput().getType()))
    return failure();
  auto [indices, dims] = getBatchedIndices(chain, op.getIndices());
  chain.tensor = ScatterOp::create(
      chain.b, chain.loc, chain.getType(), chain.tensor, op.getInput(), indices,
      dims, /*accumulate=*/false, /*nonnegative=*/true, CombiningAttr());
  return success();
}

/// The last dimension of `coordinates` has an index for each indexed dimension.
static SmallVector<Value> splitCoordinates(Chain &chain, Value coordinates,
                                           int64_t count) {
  SmallVector<Value> indices;
  for (int64_t number : llvm::seq(count)) {
    Chain column{chain.b, chain.op, chain.loc, coordinates};
    Numbers sizes = column.getSizes();
    sizes.pop_back();
    column.slice(std::ssize(sizes), column.toNumbers({number, number + 1, 1}),
                 1);
    column.reshapeFreely(sizes);
    indices.push_back(column.tensor);
  }
  return indices;
}

/// The sizes of the coordinates, and then those of `whole`. Its `dims` are left
/// out, or with `keepsDims` are 1.
static Numbers getSliceSizes(Chain &chain, Value whole, Value coordinates,
                             ArrayRef<int64_t> dims, bool keepsDims) {
  Numbers sizes = tensor::getMixedSizes(chain.b, chain.loc, coordinates);
  sizes.pop_back();
  for (auto [dim, size] :
       llvm::enumerate(tensor::getMixedSizes(chain.b, chain.loc, whole)))
    if (!llvm::is_contained(dims, dim))
      sizes.push_back(size);
    else if (keepsDims)
      sizes.push_back(chain.b.getIndexAttr(1));
  return sizes;
}

static LogicalResult rewriteIndexed(tensor::GatherOp op, Chain &chain) {
  if (!holdsIndices(op.getIndices()))
    return failure();
  ArrayRef<int64_t> dims = op.getGatherDims();
  chain.tensor =
      createGather(chain.b, chain.loc, chain.tensor,
                   splitCoordinates(chain, op.getIndices(), std::ssize(dims)),
                   dims, /*nonnegative=*/true);
  int64_t rank = chain.getType().getRank();
  if (int64_t place = getFirstIndexed(dims)) {
    chain.permute(invertPermutationVector(
        moveLeading(rank, getRankOf(op.getIndices()) - 1, place)));
    chain.copy<CloneOp>();
  }
  if (rank != chain.getResultType().getRank())
    chain.reshapeFreely(getSliceSizes(chain, op.getSource(), op.getIndices(),
                                      dims, /*keepsDims=*/true));
  return success();
}

static LogicalResult rewriteIndexed(tensor::ScatterOp op, Chain &chain) {
  if (!holdsIndices(op.getIndices()))
    return failure();
  ArrayRef<int64_t> dims = op.getScatterDims();
  chain.reshapeFreely(getSliceSizes(chain, op.getDest(), op.getIndices(), dims,
                                    /*keepsDims=*/false));
  chain.tensor =
      createScatter(chain.b, chain.loc, op.getDest(), chain.tensor,
                    splitCoordinates(chain, op.getIndices(), std::ssize(dims)),
                    dims, std::nullopt, /*nonnegative=*/true);
  return success();
}

void td::populateIndexedPatterns(RewritePatternSet &patterns) {
  patterns.add(Chain::raise<tosa::GatherOp, rewriteIndexed>)
      .add(Chain::raise<tosa::ScatterOp, rewriteIndexed>)
      .add(Chain::raise<tensor::GatherOp, rewriteIndexed>)
      .add(Chain::raise<tensor::ScatterOp, rewriteIndexed>);
}
