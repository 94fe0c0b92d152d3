//===- StableHLO.cpp - What JAX's lowering to linalg leaves ---------------===//

#include "Conversion/ToTD/Raising.h"

#include "Conversion/ToTD/Foreign.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

static bool isScalarTensor(Type type) {
  return isMovable(type) && cast<ShapedType>(type).getRank() == 0;
}

/// Whether `region` is one block from `arguments` to `results`.
static bool maps(Region &region, TypeRange arguments, TypeRange results) {
  return region.hasOneBlock() && !region.front().empty() &&
         region.front().back().getName().getStringRef() == "stablehlo.return" &&
         region.front().back().getNumResults() == 0 &&
         TypeRange(region.getArgumentTypes()) == arguments &&
         TypeRange(region.front().back().getOperandTypes()) == results;
}

static void takeBranch(Region &from, Region &to) {
  to.takeBody(from);
  Operation *end = &to.front().back();
  OpBuilder b(end);
  scf::YieldOp::create(b, end->getLoc(), end->getOperands());
  end->erase();
}

static void convertWhile(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  TypeRange types = op->getResultTypes();
  if (op->getNumRegions() != 2 || TypeRange(op->getOperandTypes()) != types ||
      !maps(op->getRegion(0), types,
            RankedTensorType::get({}, b.getI1Type())) ||
      !maps(op->getRegion(1), types, types))
    return;
  auto loop = scf::WhileOp::create(b, types, op->getOperands());
  takeBranch(op->getRegion(1), loop.getAfter());
  loop.getBefore().takeBody(op->getRegion(0));
  Operation *end = &loop.getBefore().front().back();
  b.setInsertionPoint(end);
  scf::ConditionOp::create(
      b, tensor::ExtractOp::create(b, end->getOperand(0), ValueRange()),
      loop.getBeforeArguments());
  end->erase();
  op->replaceAllUsesWith(loop);
  op->erase();
}

/// A number that is out of range takes the last branch.
static void convertCase(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  TypeRange types = op->getResultTypes();
  if (op->getNumRegions() == 0 || op->getNumOperands() != 1 ||
      op->getOperand(0).getType() !=
          RankedTensorType::get({}, b.getI32Type()) ||
      !llvm::all_of(op->getRegions(),
                    [&](Region &region) { return maps(region, {}, types); }))
    return;
  Value number = b.createOrFold<arith::IndexCastOp>(
      b.getIndexType(),
      tensor::ExtractOp::create(b, op->getOperand(0), ValueRange()));
  int64_t last = op->getNumRegions() - 1;
  auto choice = scf::IndexSwitchOp::create(
      b, types, number, llvm::to_vector(llvm::seq(last)), last);
  for (auto [from, to] : llvm::zip(op->getRegions(), choice.getCaseRegions()))
    takeBranch(from, to);
  takeBranch(op->getRegions().back(), choice.getDefaultRegion());
  op->replaceAllUsesWith(choice);
  op->erase();
}

void td::convertHloControlFlow(Operation *root) {
  root->walk([&](Operation *op) {
    StringRef name = op == root ? "" : op->getName().getStringRef();
    if (name == "stablehlo.while")
      convertWhile(op);
    else if (name == "stablehlo.case")
      convertCase(op);
  });
}

/// Computes on numbers what a block does on tensors of one element.
static LogicalResult emitOnNumbers(OpBuilder &b, Block &block,
                                   IRMapping &numbers) {
  auto get = [&](Value value) -> Value {
    if (Value known = numbers.lookupOrNull(value))
      return known;
    Attribute constant;
    if (!matchPattern(value, m_Constant(&constant)))
      return {};
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    return arith::ConstantOp::materialize(
        b, constant, getElementTypeOrSelf(value), value.getLoc());
  };
  for (Operation &op : block) {
    if (isa<tensor::EmptyOp>(op) || matchPattern(&op, m_Constant()))
      continue;
    auto generic = dyn_cast<linalg::GenericOp>(op);
    for (Value operand : generic ? generic.getInputs() : op.getOperands()) {
      Value number = get(operand);
      if (!number)
        return failure();
      numbers.map(operand, number);
    }
    if (&op == &block.back())
      break;
    if (op.getNumResults() != 1 ||
        (isa<ShapedType>(op.getResult(0).getType()) &&
         !isScalarTensor(op.getResult(0).getType())))
      return failure();
    Value result = op.getResult(0);
    if (generic && generic.getNumLoops() == 0) {
      for (auto [argument, input] :
           llvm::zip(generic.getBody()->getArguments(), generic.getInputs()))
        numbers.map(argument, numbers.lookup(input));
      if (failed(emitOnNumbers(b, *generic.getBody(), numbers)))
        return failure();
      numbers.map(result,
                  numbers.lookup(generic.getBody()->back().getOperand(0)));
    } else if (isa<tensor::ExtractOp, tensor::FromElementsOp>(op)) {
      numbers.map(result, numbers.lookup(op.getOperand(0)));
    } else if (op.hasTrait<OpTrait::Elementwise>() && isPure(&op)) {
      b.clone(op, numbers)->getResult(0).setType(getElementTypeOrSelf(result));
    } else {
      return failure();
    }
  }
  return success();
}

/// What the region of `op` gives for `arguments`; or null.
static Value emitRegion(OpBuilder &b, Operation *op, ValueRange arguments) {
  Block &block = op->getRegion(0).front();
  if (block.getNumArguments() != arguments.size() ||
      block.back().getNumOperands() != 1)
    return {};
  IRMapping numbers;
  for (auto [argument, number] :
       llvm::zip_equal(block.getArguments(), arguments)) {
    if (argument.getType() != RankedTensorType::get({}, number.getType()))
      return {};
    numbers.map(argument, number);
  }
  return succeeded(emitOnNumbers(b, block, numbers))
             ? numbers.lookup(block.back().getOperand(0))
             : Value();
}

/// The same within `scratch`, which gets two arguments for each of `tensors`.
static Value inspectRegion(Operation *op, ValueRange tensors, Block &scratch) {
  for (Value tensor : tensors)
    for (int side = 0; side < 2; ++side)
      scratch.addArgument(getElementTypeOrSelf(tensor), op->getLoc());
  OpBuilder b(op->getContext());
  b.setInsertionPointToEnd(&scratch);
  return emitRegion(b, op, scratch.getArguments());
}

/// Whether `x` does with the even arguments of their block what `y` does with
/// the odd ones.
static bool mirrors(Value x, Value y) {
  llvm::SetVector<std::pair<Value, Value>> pairs;
  pairs.insert({x, y});
  for (size_t next = 0; next < pairs.size(); ++next) {
    std::tie(x, y) = pairs[next];
    auto even = dyn_cast<BlockArgument>(x), odd = dyn_cast<BlockArgument>(y);
    if (even || odd) {
      if (!even || !odd || even.getArgNumber() % 2 != 0 ||
          odd.getArgNumber() != even.getArgNumber() + 1)
        return false;
      continue;
    }
    Operation *a = x.getDefiningOp(), *b = y.getDefiningOp();
    if (!OperationEquivalence::isEquivalentTo(
            a, b, OperationEquivalence::ignoreValueEquivalence, nullptr,
            OperationEquivalence::IgnoreLocations))
      return false;
    for (auto [left, right] :
         llvm::zip_equal(a->getOperands(), b->getOperands()))
      pairs.insert({left, right});
  }
  return true;
}

static void raiseHloSort(Raiser &b, Operation *op) {
  Block scratch;
  Value ordered = inspectRegion(op, op->getOperands(), scratch);
  Operation *test = ordered ? ordered.getDefiningOp() : nullptr;
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(test) ||
      failed(verifyCompatibleShapes(op->getOperandTypes())))
    return;
  bool isSwapped = !mirrors(test->getOperand(0), test->getOperand(1));
  if (isSwapped && !mirrors(test->getOperand(1), test->getOperand(0)))
    return;
  Value key = test->getOperand(0), keys;
  if (auto plain = dyn_cast<BlockArgument>(key))
    keys = op->getOperand(plain.getArgNumber() / 2);
  else if (getElementBytes(key.getType()) != 0)
    keys = b.map(
        op->getOperands(), key.getType(),
        [&](OpBuilder &body, ValueRange elements) {
          SmallVector<Value> twice;
          for (Value element : elements)
            twice.append(2, element);
          return emitRegion(body, op, twice).getDefiningOp()->getOperand(0);
        });
  if (keys)
    replaceBySort(b, op, keys, test, isSwapped);
}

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

static void raiseHloScatter(Raiser &b, Operation *op) {
  if (op->getNumOperands() != 3 || op->getNumResults() != 1)
    return;
  Value dest = op->getOperand(0), updates = op->getOperand(2);
  Type element = getElementTypeOrSelf(dest);
  Block scratch;
  Value stored = inspectRegion(op, dest, scratch);
  std::optional<HloScatter> scatter = HloScatter::read(op);
  if (!stored || !scatter || !fits(dest, op->getResult(0)) ||
      getElementTypeOrSelf(updates) != element ||
      !element.isSignlessIntOrFloat() ||
      !getElementTypeOrSelf(op->getOperand(1)).isSignlessInteger())
    return;
  std::optional<Combining> combining;
  if (auto found = findCombining(stored, scratch.getArgument(0)))
    std::tie(combining, stored) = *found;
  SmallVector<int64_t> dims, loops = scatter->scattered, whole;
  for (auto [number, dim] : llvm::enumerate(scatter->dims)) {
    if (dim.window > dim.size || dim.size == 0)
      return;
    if (!dim.isWhole())
      dims.push_back(static_cast<int64_t>(number));
    if (dim.loop && !llvm::is_contained(scatter->scattered, *dim.loop))
      (dim.isWhole() ? whole : loops).push_back(*dim.loop);
  }
  if (stored != scratch.getArgument(1) || dims.empty())
    return;

  // What is out of range goes to a spare slice, which is then dropped.
  int64_t size = scatter->dims[dims.front()].size;
  Exprs spare = b.getSizes(dest);
  spare[dims.front()] = 1;
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  Value longer = tensor::ConcatOp::create(
      b, dims.front(), ValueRange{dest, b.fill(spare, zero)});
  auto indices = llvm::map_to_vector(dims, [&](int64_t dim) {
    return emitPlaces(b, op, *scatter, loops, dim,
                      dim == dims.front() ? size : 0);
  });
  llvm::append_range(loops, whole);
  longer = createScatter(b, b.getLoc(), longer, b.permute(updates, loops),
                         indices, dims, combining, /*nonnegative=*/true);
  b.replace(op, Value(ContiguousOp::create(
                    b, b.slice(longer, dims.front(), 0, size))));
  for (Value places : indices) {
    b.setInsertionPoint(places.getDefiningOp());
    raiseStructured(b, places.getDefiningOp());
  }
}

void td::raiseStableHLO(Raiser &b, Operation *op) {
  if (!hasTensorsAndABlock(op))
    return;
  StringRef name = op->getName().stripDialect();
  if (name == "scatter")
    raiseHloScatter(b, op);
  else if (name == "sort")
    raiseHloSort(b, op);
}
