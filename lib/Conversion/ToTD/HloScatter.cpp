//===- HloScatter.cpp - StableHLO's scatter -------------------------------===//

#include "Conversion/ToTD/Raising.h"

#include "Conversion/ToTD/Foreign.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

namespace {
/// A `stablehlo.scatter` of static sizes, by the dimensions of its destination.
struct HloScatter {
  /// What moves a place along one: a column of the indices, and a dimension of
  /// the updates.
  struct Dimension {
    std::optional<int64_t> column, loop;
    int64_t size, window = 1;

    bool isWhole() const { return !column && loop && window == size; }
  };

  static std::optional<HloScatter> read(Operation *op);

  SmallVector<Dimension> dims;
  /// The dimensions of the updates that those of the indices go along.
  SmallVector<int64_t> scattered;
  int64_t vectorDim = 0;
};
} // namespace

namespace {
/// How a scatter's region combines, as one of td's on other elements.
struct HloUpdate {
  /// td compares signed numbers, so bits are widened, and the others have their
  /// sign flipped.
  bool isUnsigned = false, subtracts = false;
  std::optional<Combining> combining;

  /// The arguments of `block` are the old element and the update.
  static std::optional<HloUpdate> read(Value stored, Block &block) {
    Value old = block.getArgument(0), given = block.getArgument(1);
    Operation *op = stored.getDefiningOp();
    if (stored == given)
      return HloUpdate();
    if (auto found = findCombining(stored, old);
        found && found->second == given)
      return HloUpdate{.combining = found->first};
    if (!op || op->getNumOperands() != 2 ||
        !std::is_permutation(op->operand_begin(), op->operand_end(),
                             block.args_begin()))
      return std::nullopt;
    bool isBit = stored.getType().isInteger(1);
    if (isa<arith::MaxUIOp>(op) || (isBit && isa<arith::OrIOp>(op)))
      return HloUpdate{.isUnsigned = true, .combining = Combining::Max};
    if (isa<arith::MinUIOp>(op) || (isBit && isa<arith::AndIOp>(op)))
      return HloUpdate{.isUnsigned = true, .combining = Combining::Min};
    if (isa<arith::SubFOp, arith::SubIOp>(op) && op->getOperand(0) == old &&
        getSumType(stored.getType()))
      return HloUpdate{.subtracts = true, .combining = Combining::Sum};
    return std::nullopt;
  }

  Value encode(Raiser &b, Value tensor) const {
    if (!isUnsigned || !getElementTypeOrSelf(tensor).isInteger(1))
      return isUnsigned ? flipSigns(b, tensor) : tensor;
    return b.map(tensor, b.getI8Type(), [&](OpBuilder &body, ValueRange x) {
      return arith::ExtUIOp::create(body, b.getLoc(), b.getI8Type(), x[0]);
    });
  }

  Value encodeUpdates(Raiser &b, Value tensor) const {
    Type element = getElementTypeOrSelf(tensor);
    if (!subtracts)
      return encode(b, tensor);
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
    return b.map(tensor, element, [&](OpBuilder &body, ValueRange x) -> Value {
      if (isa<FloatType>(element))
        return arith::NegFOp::create(body, b.getLoc(), x[0]);
      return arith::SubIOp::create(body, b.getLoc(), zero, x[0]);
    });
  }

  Value decode(Raiser &b, Value tensor, Type element) const {
    if (!isUnsigned)
      return ContiguousOp::create(b, tensor);
    if (!element.isInteger(1))
      return flipSigns(b, tensor);
    return b.map(tensor, element, [&](OpBuilder &body, ValueRange x) {
      return arith::TruncIOp::create(body, b.getLoc(), element, x[0]);
    });
  }
};
} // namespace

/// The numbers of a field, in text such as `a = [1, 2], b = 3`.
static SmallVector<int64_t> readField(StringRef text, StringRef name) {
  text = text.split((name + " = ").str()).second;
  text = text.consume_front("[") ? text.split(']').first
                                 : text.take_while(llvm::isDigit);
  SmallVector<int64_t> numbers;
  for (StringRef digits : llvm::split(text, ','))
    if (!digits.empty() &&
        digits.trim().getAsInteger(10, numbers.emplace_back()))
      numbers.back() = -1;
  return numbers;
}

std::optional<HloScatter> HloScatter::read(Operation *op) {
  auto numbers = findProperty<Attribute>(op, "scatter_dimension_numbers");
  auto hasSizes = [](Type type) {
    return cast<ShapedType>(type).hasStaticShape();
  };
  if (!numbers || !llvm::all_of(op->getOperandTypes(), hasSizes))
    return std::nullopt;
  std::string text;
  llvm::raw_string_ostream(text) << numbers;
  auto getShape = [&](unsigned operand) {
    return cast<ShapedType>(op->getOperand(operand).getType()).getShape();
  };
  ArrayRef<int64_t> dest = getShape(0), updates = getShape(2);
  SmallVector<int64_t> indices(getShape(1)),
      windows = readField(text, "update_window_dims"),
      inserted = readField(text, "inserted_window_dims"),
      batches = readField(text, "input_batching_dims"),
      indexBatches = readField(text, "scatter_indices_batching_dims"),
      indexed = readField(text, "scatter_dims_to_operand_dims"),
      vector = readField(text, "index_vector_dim");
  HloScatter scatter;
  scatter.vectorDim = vector.empty() ? 0 : vector.front();
  if (scatter.vectorDim == std::ssize(indices))
    indices.push_back(1);
  if (scatter.vectorDim < 0 || scatter.vectorDim >= std::ssize(indices) ||
      indices[scatter.vectorDim] != std::ssize(indexed) ||
      batches.size() != indexBatches.size())
    return std::nullopt;
  indices.erase(indices.begin() + scatter.vectorDim);
  SmallVector<int64_t> extents, windowLoops;
  for (int64_t loop : llvm::seq<int64_t>(std::ssize(updates))) {
    bool isWindow = llvm::is_contained(windows, loop);
    (isWindow ? windowLoops : scatter.scattered).push_back(loop);
    if (!isWindow)
      extents.push_back(updates[loop]);
  }
  if (extents != indices)
    return std::nullopt;
  ArrayRef<int64_t> left = windowLoops;
  for (auto [number, size] : llvm::enumerate(dest)) {
    Dimension &dim = scatter.dims.emplace_back(Dimension{{}, {}, size});
    if (int64_t *found = llvm::find(indexed, number); found != indexed.end())
      dim.column = found - indexed.begin();
    if (int64_t *found = llvm::find(batches, number); found != batches.end()) {
      int64_t along = indexBatches[found - batches.begin()];
      along -= along > scatter.vectorDim ? 1 : 0;
      if (along < 0 || along >= std::ssize(indices) || indices[along] != size)
        return std::nullopt;
      dim.loop = scatter.scattered[along];
      // It is no window, though it takes the whole dimension.
      dim.window = 0;
    } else if (!llvm::is_contained(inserted, number)) {
      if (left.empty())
        return std::nullopt;
      dim.loop = left.consume_front();
      dim.window = updates[*dim.loop];
    }
  }
  return left.empty() ? std::optional(scatter) : std::nullopt;
}

/// Where each update goes along `dim`, over the `loops` of the updates. A
/// window that does not fit goes to `outside`.
static Value emitPlaces(Raiser &b, Operation *op, const HloScatter &scatter,
                        ArrayRef<int64_t> loops, int64_t dim, int64_t outside) {
  Exprs updates = b.getSizes(op->getOperand(2)), sizes;
  for (int64_t loop : loops)
    sizes.push_back(updates[loop]);
  Value init = b.empty(sizes, b.getIndexType());
  auto build = [&](OpBuilder &builder, Location loc, ValueRange) {
    ImplicitLocOpBuilder body(loc, builder);
    auto getCoordinate = [&](int64_t loop) -> Value {
      return linalg::IndexOp::create(body,
                                     llvm::find(loops, loop) - loops.begin());
    };
    auto number = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(body, value);
    };
    const HloScatter::Dimension &own = scatter.dims[dim];
    Value place = own.loop ? getCoordinate(*own.loop) : number(0);
    Value isInside = arith::ConstantOp::create(body, body.getBoolAttr(true));
    for (const HloScatter::Dimension &other : scatter.dims) {
      if (!other.column)
        continue;
      SmallVector<Value> at =
          llvm::map_to_vector(scatter.scattered, getCoordinate);
      if (at.size() < b.getSizes(op->getOperand(1)).size())
        at.insert(at.begin() + scatter.vectorDim, number(*other.column));
      Value start = getValueOrCreateCastToIndexLike(
          body, loc, body.getIndexType(),
          tensor::ExtractOp::create(body, op->getOperand(1), at));
      isInside = arith::AndIOp::create(
          body, isInside,
          arith::CmpIOp::create(body, arith::CmpIPredicate::ule, start,
                                number(other.size - other.window)));
      if (&other == &own)
        place = arith::AddIOp::create(body, place, start);
    }
    linalg::YieldOp::create(body, Value(arith::SelectOp::create(
                                      body, isInside, place, number(outside))));
  };
  auto places = linalg::GenericOp::create(
      b, init.getType(), ValueRange(), init,
      b.getMultiDimIdentityMap(sizes.size()),
      SmallVector(sizes.size(), utils::IteratorType::parallel), build);
  return places.getResult(0);
}

void td::raiseHloScatter(Raiser &b, Operation *op) {
  if (op->getNumOperands() != 3 || op->getNumResults() != 1)
    return;
  Value dest = op->getOperand(0), updates = op->getOperand(2);
  Type element = getElementTypeOrSelf(dest);
  Block scratch;
  Value stored = inspectHloRegion(op, dest, scratch);
  std::optional<HloScatter> scatter = HloScatter::read(op);
  if (!stored || !scatter || !fits(dest, op->getResult(0)) ||
      getElementTypeOrSelf(updates) != element ||
      !element.isSignlessIntOrFloat() ||
      !getElementTypeOrSelf(op->getOperand(1)).isSignlessInteger())
    return;
  std::optional<HloUpdate> update = HloUpdate::read(stored, scratch);
  SmallVector<int64_t> dims, loops = scatter->scattered, whole;
  for (auto [number, dim] : llvm::enumerate(scatter->dims)) {
    if (dim.window > dim.size || dim.size == 0)
      return;
    if (!dim.isWhole())
      dims.push_back(static_cast<int64_t>(number));
    if (dim.loop && !llvm::is_contained(scatter->scattered, *dim.loop))
      (dim.isWhole() ? whole : loops).push_back(*dim.loop);
  }
  if (!update || dims.empty())
    return;
  dest = update->encode(b, dest);
  updates = update->encodeUpdates(b, updates);

  // What is out of range goes to a spare slice, which is then dropped.
  int64_t size = scatter->dims[dims.front()].size;
  Exprs spare = b.getSizes(dest);
  spare[dims.front()] = 1;
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(dest)));
  Value longer = tensor::ConcatOp::create(
      b, dims.front(), ValueRange{dest, b.fill(spare, zero)});
  auto indices = llvm::map_to_vector(dims, [&](int64_t dim) {
    return emitPlaces(b, op, *scatter, loops, dim,
                      dim == dims.front() ? size : 0);
  });
  llvm::append_range(loops, whole);
  longer =
      createScatter(b, b.getLoc(), longer, b.permute(updates, loops), indices,
                    dims, update->combining, /*nonnegative=*/true);
  b.replace(op,
            update->decode(b, b.slice(longer, dims.front(), 0, size), element));
  for (Value places : indices) {
    b.setInsertionPoint(places.getDefiningOp());
    raiseStructured(b, places.getDefiningOp());
  }
}
