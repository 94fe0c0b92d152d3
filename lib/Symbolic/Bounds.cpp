//===- Bounds.cpp - Host code that bounds an unknown number ---------------===//

#include "TensorDialect/Symbolic/Bounds.h"

#include "TensorDialect/Support/Integers.h"
#include "TensorDialect/Support/Recursion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

static constexpr unsigned kWideBits = 128;

Value BoundEmitter::constant(int64_t number) {
  return arith::ConstantIntOp::create(
      b, b.getIntegerType(kWideBits),
      APInt(kWideBits, number, /*isSigned=*/true));
}

Value BoundEmitter::widen(Value value) {
  if (value.getType().isIndex())
    value = b.createOrFold<arith::IndexCastOp>(b.getI64Type(), value);
  return b.createOrFold<arith::ExtSIOp>(b.getIntegerType(kWideBits), value);
}

BoundEmitter::Interval BoundEmitter::getHull(ArrayRef<Value> values) {
  Value low = values.front(), high = low;
  for (Value value : values.drop_front()) {
    low = b.createOrFold<arith::MinSIOp>(low, value);
    high = b.createOrFold<arith::MaxSIOp>(high, value);
  }
  auto saturate = [&](Value value) {
    value = b.createOrFold<arith::MaxSIOp>(value, constant(-kMaxInt));
    return b.createOrFold<arith::MinSIOp>(value, constant(kMaxInt));
  };
  return {saturate(low), saturate(high)};
}

std::optional<BoundEmitter::Interval> BoundEmitter::get(Value value) {
  if (auto known = intervals.find(value); known != intervals.end())
    return known->second;
  std::optional<Interval> interval;
  if (value.getType().isInteger(1))
    interval = {constant(0), constant(1)};
  else if (!value.getType().isIndex() && !value.getType().isInteger(64))
    interval = std::nullopt;
  else if (!isUnknown(value))
    interval = {widen(value), widen(value)};
  else if (Value limit = getLimit(value))
    interval = {constant(0), widen(limit)};
  else if (Operation *op = value.getDefiningOp())
    interval = recurse([&] { return compute(op); });
  return intervals[value] = interval;
}

std::optional<BoundEmitter::Interval> BoundEmitter::compute(Operation *op) {
  if (op->getNumOperands() == 0 || !isa<arith::ArithDialect>(op->getDialect()))
    return std::nullopt;
  bool isSelect = isa<arith::SelectOp>(op);
  std::optional<Interval> x = get(op->getOperand(isSelect ? 1 : 0));
  std::optional<Interval> y = get(op->getOperands().back());
  if (!x || !y)
    return std::nullopt;
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op) ||
      (isa<arith::IndexCastOp>(op) &&
       !op->getOperand(0).getType().isInteger(1)))
    return x;
  if (isSelect && !isUnknown(op->getOperand(0)))
    return Interval{
        b.createOrFold<arith::SelectOp>(op->getOperand(0), x->low, y->low),
        b.createOrFold<arith::SelectOp>(op->getOperand(0), x->high, y->high)};
  if (isSelect)
    return getHull({x->low, x->high, y->low, y->high});

  // These ops take their extremes at the corners.
  auto corners = [&]<typename OpT>(std::type_identity<OpT>) {
    SmallVector<Value> values;
    for (Value left : {x->low, x->high})
      for (Value right : {y->low, y->high})
        values.push_back(b.createOrFold<OpT>(left, right));
    return getHull(values);
  };
  if (isa<arith::AddIOp>(op))
    return corners(std::type_identity<arith::AddIOp>());
  if (isa<arith::SubIOp>(op))
    return corners(std::type_identity<arith::SubIOp>());
  if (isa<arith::MulIOp>(op))
    return corners(std::type_identity<arith::MulIOp>());
  if (isa<arith::MinSIOp, arith::MinUIOp>(op))
    return corners(std::type_identity<arith::MinSIOp>());
  if (isa<arith::MaxSIOp, arith::MaxUIOp>(op))
    return corners(std::type_identity<arith::MaxSIOp>());
  if (isa<arith::RemUIOp, arith::RemSIOp>(op))
    return getHull({constant(0), x->low, x->high});
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
           arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return std::nullopt;

  // A quotient is largest for the divisor that is nearest to 0, of either sign.
  Value one = constant(1), zero = constant(0);
  Value nearest = b.createOrFold<arith::MaxSIOp>(
      b.createOrFold<arith::MaxSIOp>(y->low, one),
      b.createOrFold<arith::SubIOp>(zero, y->high));
  Value mayNegate =
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, y->low, zero);
  SmallVector<Value> values = {zero};
  for (Value number : {x->low, x->high}) {
    // A CPU divides 64 bits without a library.
    auto narrow = [&](Value wide) {
      return b.createOrFold<arith::TruncIOp>(b.getI64Type(), wide);
    };
    Value quotient =
        widen(b.createOrFold<arith::DivSIOp>(narrow(number), narrow(nearest)));
    values.push_back(quotient);
    values.push_back(b.createOrFold<arith::SelectOp>(
        mayNegate, b.createOrFold<arith::SubIOp>(zero, quotient), zero));
  }
  Interval hull = getHull(values);
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return hull;
  return getHull({b.createOrFold<arith::SubIOp>(hull.low, one),
                  b.createOrFold<arith::AddIOp>(hull.high, one)});
}

Value BoundEmitter::getUpperBound(Value size) {
  if (!isUnknown(size))
    return size;
  std::optional<Interval> interval = get(size);
  if (!interval)
    return {};
  Value high = b.createOrFold<arith::MaxSIOp>(interval->high, constant(0));
  return b.createOrFold<arith::IndexCastOp>(
      b.getIndexType(), b.createOrFold<arith::TruncIOp>(b.getI64Type(), high));
}
