//===- TMTensor.cpp - torch-mlir's scan, scatter and sort -----------------===//
//
// These ops are known by their names alone, and nothing has verified them.
//
//===----------------------------------------------------------------------===//

#include "Conversion/ToTD/Raising.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

template <typename AttrT>
static AttrT findProperty(Operation *op, StringRef name) {
  auto properties =
      dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
  Attribute found = properties ? properties.get(name) : nullptr;
  return dyn_cast_or_null<AttrT>(found ? found : op->getAttr(name));
}

/// The dimension of its first operand that `op` names.
static std::optional<int64_t> findDimension(Raiser &b, Operation *op) {
  auto dim = findProperty<IntegerAttr>(op, "dimension");
  if (!dim || dim.getValue().uge(b.getSizes(op->getOperand(0)).size()))
    return std::nullopt;
  return dim.getValue().getZExtValue();
}

/// What a region yields, if it takes two elements of each of `tensors`.
static Value findYielded(Operation *op, ValueRange tensors) {
  Block &block = op->getRegion(0).front();
  if (block.getNumArguments() != 2 * tensors.size() || block.empty() ||
      block.back().getNumOperands() != 1 ||
      !llvm::all_of(llvm::drop_end(block),
                    [](Operation &nested) { return isPure(&nested); }))
    return {};
  for (BlockArgument argument : block.getArguments())
    if (argument.getType() !=
        getElementTypeOrSelf(tensors[argument.getArgNumber() / 2]))
      return {};
  return block.back().getOperand(0);
}

/// How `value` combines `total` with something else, and with what.
static std::optional<std::pair<Combining, Value>> findCombining(Value value,
                                                                Value total) {
  Operation *op = value.getDefiningOp();
  if (!op || !llvm::is_contained(op->getOperands(), total) ||
      !getSumType(value.getType()))
    return std::nullopt;
  auto give = [&](Combining combining) {
    return [=](Operation *) {
      return std::pair(combining,
                       op->getOperand(op->getOperand(0) == total ? 1 : 0));
    };
  };
  return TypeSwitch<Operation *, std::optional<std::pair<Combining, Value>>>(op)
      .Case<arith::AddFOp, arith::AddIOp>(give(Combining::Sum))
      .Case<arith::MulFOp, arith::MulIOp>(give(Combining::Product))
      .Case<arith::MaximumFOp, arith::MaxSIOp>(give(Combining::Max))
      .Case<arith::MinimumFOp, arith::MinSIOp>(give(Combining::Min))
      .Default(std::nullopt);
}

static bool fits(Value tensor, Value result) {
  return getElementTypeOrSelf(tensor) == getElementTypeOrSelf(result) &&
         succeeded(verifyCompatibleShape(tensor.getType(), result.getType()));
}

/// Its operands are the source and the inits of the running and the last
/// totals.
static void raiseScan(Raiser &b, Operation *op) {
  if (op->getNumOperands() != 3 || op->getNumResults() != 2)
    return;
  Value source = op->getOperand(0), yielded = findYielded(op, source);
  std::optional<int64_t> dim = findDimension(b, op);
  auto isInclusive = findProperty<BoolAttr>(op, "inclusive");
  if (!yielded || !dim || !isInclusive || !fits(source, op->getResult(0)))
    return;
  Block &block = op->getRegion(0).front();
  auto combining = findCombining(yielded, block.getArgument(0));
  Exprs sizes = b.getSizes(source), row = sizes, kept = sizes;
  row[*dim] = 1;
  kept.erase(kept.begin() + *dim);
  auto keptType =
      RankedTensorType::get(getStaticSizes(kept), yielded.getType());
  if (!combining || combining->second != block.getArgument(1) ||
      !llvm::is_contained({Combining::Sum, Combining::Product},
                          combining->first) ||
      !tensor::CastOp::areCastCompatible(keptType,
                                         op->getOperand(2).getType()) ||
      !tensor::CastOp::areCastCompatible(keptType, op->getResult(1).getType()))
    return;
  Value start = b.reshape(op->getOperand(2), row);
  auto prependStart = [&](Value tensor) -> Value {
    return tensor::ConcatOp::create(b, *dim, ValueRange{start, tensor});
  };
  if (!isInclusive.getValue())
    source = b.slice(prependStart(source), *dim, 0, sizes[*dim]);
  Value totals = combining->first == Combining::Sum
                     ? CumsumOp::create(b, source, *dim).getResult()
                     : CumprodOp::create(b, source, *dim).getResult();
  Value last;
  if (!op->getResult(1).use_empty())
    last = CloneOp::create(
        b,
        b.reshape(b.slice(prependStart(totals), *dim, sizes[*dim], 1), kept));
  b.replace(op, {totals, last});
}

/// torch-mlir inserts the columns of its indices one by one.
static Value getColumn(Raiser &b, Value indices, int64_t column) {
  Expr rows = b.getSizes(indices)[0];
  while (auto insert = indices.getDefiningOp<tensor::InsertSliceOp>()) {
    Exprs offsets = b.analysis.importIndices(insert.getMixedOffsets());
    if (!insert.hasUnitStride() || offsets[0] != 0 ||
        !offsets[1].isConstant() ||
        b.analysis.importIndices(insert.getMixedSizes()) != Exprs{rows, 1})
      break;
    if (offsets[1] == column)
      return b.reshape(insert.getSource(), {rows});
    indices = insert.getDest();
  }
  return b.reshape(b.slice(indices, 1, column, 1), {rows});
}

/// Each update is a window in the last dimensions of the destination, and
/// starts at a row of the indices.
static void raiseScatter(Raiser &b, Operation *op) {
  auto map = findProperty<DenseI64ArrayAttr>(op, "dimension_map");
  if (op->getNumOperands() != 3 || op->getNumResults() != 1 || !map ||
      map.empty())
    return;
  Value updates = op->getOperand(0), indices = op->getOperand(1),
        dest = op->getOperand(2), yielded = findYielded(op, dest);
  Exprs sizes = b.getSizes(dest), given = b.getSizes(updates),
        shape = b.getSizes(indices);
  Type indexType = getElementTypeOrSelf(indices);
  auto dims = llvm::to_vector(map.asArrayRef());
  llvm::sort(dims);
  if (!yielded || !fits(dest, op->getResult(0)) || given.empty() ||
      given.size() > sizes.size() + 1 || shape.size() != 2 ||
      shape[1] != map.size() || isRefuted(isEqual(shape[0], given[0])) ||
      !indexType.isSignlessIntOrIndex() || indexType.isInteger(1) ||
      dims.front() < 0 || dims.back() >= std::ssize(sizes) ||
      std::ranges::adjacent_find(dims) != dims.end() ||
      yielded.getType() != getElementTypeOrSelf(updates) ||
      yielded.getType() != getElementTypeOrSelf(dest))
    return;
  Exprs written = {given[0]};
  Expr isWhole = isEqual(shape[0], given[0]);
  for (auto [dim, window] : llvm::enumerate(
           padWithOnes({given.begin() + 1, given.end()}, sizes.size()))) {
    bool isIndexed = llvm::is_contained(dims, dim);
    isWhole = both(isWhole, isEqual(window, isIndexed ? Expr(1) : sizes[dim]));
    if (!isIndexed)
      written.push_back(window);
  }
  Block &block = op->getRegion(0).front();
  std::optional<Combining> combining;
  if (auto found = findCombining(yielded, block.getArgument(1)))
    std::tie(combining, yielded) = *found;
  bool isUniform = yielded.getParentBlock() != &block;
  if (isRefuted(isWhole) || (!isUniform && yielded != block.getArgument(0)))
    return;
  b.require(isWhole, "the updates of a scatter must be whole slices, one for "
                     "each row of its indices");
  SmallVector<Value> columns;
  for (int64_t dim : dims)
    columns.push_back(getColumn(b, indices,
                                llvm::find(map.asArrayRef(), dim) -
                                    map.asArrayRef().begin()));
  // torch-mlir passes on PyTorch's negative indices.
  b.replace(op, createScatter(b, b.getLoc(), dest,
                              isUniform ? b.fill(written, yielded)
                                        : b.reshape(updates, written),
                              columns, dims, combining,
                              /*nonnegative=*/false));
}

/// The elements of `tensor` in the `order` of each row.
static Value takeAlong(Raiser &b, Value tensor, Value order, int64_t dim) {
  Type element = getElementTypeOrSelf(tensor);
  if (element.isInteger(64) && isIota(b, tensor, dim))
    return CloneOp::create(b, order);
  Exprs sizes = b.getSizes(order);
  SmallVector<Value> indices;
  auto dims = llvm::to_vector(llvm::seq<int64_t>(std::ssize(sizes)));
  for (int64_t other : dims)
    indices.push_back(
        other == dim
            ? order
            : b.map(order, b.getIndexType(), [&](OpBuilder &body, ValueRange) {
                return linalg::IndexOp::create(body, b.getLoc(), other);
              }));
  return createGather(b, b.getLoc(), tensor, indices, dims,
                      /*nonnegative=*/true);
}

/// Whether a comparison holds where its first operand is the greater one.
static std::optional<bool> findDescending(Operation *op) {
  StringRef name;
  if (auto floats = dyn_cast<arith::CmpFOp>(op))
    name = stringifyEnum(floats.getPredicate());
  else if (auto integers = dyn_cast<arith::CmpIOp>(op))
    name = stringifyEnum(integers.getPredicate());
  // Such as `oge` and `slt`.
  if (name.size() != 3 || !StringRef("gl").contains(name[1]))
    return std::nullopt;
  return name[1] == 'g';
}

/// It sorts all its operands by a comparison of one's elements.
static void raiseSort(Raiser &b, Operation *op) {
  Value yielded = findYielded(op, op->getOperands());
  std::optional<int64_t> dim = findDimension(b, op);
  Operation *test = yielded ? yielded.getDefiningOp() : nullptr;
  std::optional<bool> descends = test ? findDescending(test) : std::nullopt;
  if (!dim || !descends || op->getNumResults() != op->getNumOperands())
    return;
  for (auto [operand, result] :
       llvm::zip_equal(op->getOperands(), op->getResults()))
    if (!fits(operand, result) ||
        failed(verifyCompatibleShape(operand.getType(),
                                     op->getOperand(0).getType())))
      return;
  ValueRange arguments = op->getRegion(0).getArguments();
  auto findNumber = [&](unsigned operand) -> size_t {
    return llvm::find(arguments, test->getOperand(operand)) - arguments.begin();
  };
  size_t first = findNumber(0);
  if (first == arguments.size() || findNumber(1) != (first ^ 1))
    return;
  Value keys = op->getOperand(first / 2);
  auto integers = dyn_cast<arith::CmpIOp>(test);
  // td orders an `i1` as unsigned, and other integers as signed.
  if (Type type = getElementTypeOrSelf(keys);
      integers && stringifyEnum(integers.getPredicate()).starts_with("u") !=
                      type.isInteger(1)) {
    Value sign = arith::ConstantOp::create(
        b, b.getIntegerAttr(
               type, APInt::getSignMask(
                         type.isIndex() ? 64 : type.getIntOrFloatBitWidth())));
    keys = b.map(keys, type, [&](OpBuilder &body, ValueRange elements) {
      return arith::XOrIOp::create(body, b.getLoc(), elements[0], sign);
    });
  }
  auto sort = SortOp::create(
      b, keys.getType(), cast<ShapedType>(keys.getType()).clone(b.getI64Type()),
      keys, *dim, *descends != (first % 2 == 1), Value(), Value());
  SmallVector<Value> results;
  for (Value operand : op->getOperands())
    results.push_back(operand == keys
                          ? sort.getValues()
                          : takeAlong(b, operand, sort.getOrder(), *dim));
  b.replace(op, results);
}

void td::raiseTMTensor(Raiser &b, Operation *op) {
  if (op->getNumRegions() != 1 || !op->getRegion(0).hasOneBlock() ||
      op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperandTypes(), isMovable) ||
      !llvm::all_of(op->getResultTypes(), isMovable))
    return;
  StringRef name = op->getName().stripDialect();
  if (name == "scan")
    raiseScan(b, op);
  else if (name == "scatter")
    raiseScatter(b, op);
  else if (name == "sort")
    raiseSort(b, op);
}
