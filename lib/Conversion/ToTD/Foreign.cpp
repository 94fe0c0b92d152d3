//===- Foreign.cpp - The ops of dialects that are not linked --------------===//

#include "Conversion/ToTD/Foreign.h"

#include "Conversion/ToTD/Raising.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

bool td::hasTensorsAndABlock(Operation *op) {
  return op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock() &&
         !op->getRegion(0).front().empty() && op->getNumOperands() != 0 &&
         llvm::all_of(op->getOperandTypes(), isMovable) &&
         llvm::all_of(op->getResultTypes(), isMovable);
}

bool td::fits(Value tensor, Value result) {
  return getElementTypeOrSelf(tensor) == getElementTypeOrSelf(result) &&
         succeeded(verifyCompatibleShape(tensor.getType(), result.getType()));
}

std::optional<int64_t> td::findDimension(Raiser &b, Operation *op) {
  auto dim = findProperty<IntegerAttr>(op, "dimension");
  if (!dim || dim.getValue().uge(b.getSizes(op->getOperand(0)).size()))
    return std::nullopt;
  return dim.getValue().getZExtValue();
}

std::optional<std::pair<Combining, Value>> td::findCombining(Value value,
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

Value td::flipSigns(Raiser &b, Value integers) {
  Type type = getElementTypeOrSelf(integers);
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  Value sign = arith::ConstantOp::create(
      b, b.getIntegerAttr(type, APInt::getSignMask(bits)));
  return b.map(integers, type, [&](OpBuilder &body, ValueRange elements) {
    return arith::XOrIOp::create(body, b.getLoc(), elements[0], sign);
  });
}

void td::replaceBySort(Raiser &b, Operation *op, Value keys, Operation *test,
                       bool isSwapped) {
  std::optional<int64_t> dim = findDimension(b, op);
  std::optional<bool> descends = findDescending(test);
  if (!dim || !descends || op->getNumResults() != op->getNumOperands())
    return;
  for (auto [operand, result] :
       llvm::zip_equal(op->getOperands(), op->getResults()))
    if (!fits(operand, result) ||
        failed(verifyCompatibleShape(operand.getType(), keys.getType())))
      return;
  auto integers = dyn_cast<arith::CmpIOp>(test);
  // td orders an `i1` as unsigned, and other integers as signed.
  if (integers && stringifyEnum(integers.getPredicate()).starts_with("u") !=
                      getElementTypeOrSelf(keys).isInteger(1))
    keys = flipSigns(b, keys);
  auto sort = SortOp::create(
      b, keys.getType(), cast<ShapedType>(keys.getType()).clone(b.getI64Type()),
      keys, *dim, *descends != isSwapped, Value(), Value());
  SmallVector<Value> results;
  for (Value operand : op->getOperands())
    results.push_back(operand == keys
                          ? sort.getValues()
                          : takeAlong(b, operand, sort.getOrder(), *dim));
  b.replace(op, results);
}
