//===- Ranges.cpp - What values an integer can take -----------------------===//

#include "Conversion/Checks/Ranges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::td;

static constexpr unsigned kMaxRangeDepth = 32;

static ConstantIntRanges getLoopRange(linalg::IndexOp index) {
  int64_t extent = index->getParentOfType<linalg::LinalgOp>()
                       .getStaticLoopRanges()[index.getDim()];
  return ConstantIntRanges::fromSigned(
      APInt(64, 0),
      extent > 0 ? APInt(64, extent - 1) : APInt::getSignedMaxValue(64));
}

ConstantIntRanges Ranges::get(Value value, unsigned depth) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (auto index = value.getDefiningOp<linalg::IndexOp>())
    return getLoopRange(index);
  auto range = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()));
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (op && isa<arith::ArithDialect>(op->getDialect()) &&
      depth < kMaxRangeDepth) {
    SmallVector<IntegerValueRange> operands;
    for (Value operand : op->getOperands())
      operands.emplace_back(get(operand, depth + 1));
    op.inferResultRangesFromOptional(
        operands, [&](Value result, const IntegerValueRange &inferred) {
          if (result == value && !inferred.isUninitialized())
            range = inferred.getValue();
        });
  }
  return known.try_emplace(value, range).first->second;
}

bool Ranges::mayBe(Value value, const APInt &number) {
  ConstantIntRanges range = get(value);
  return range.smin().sle(number) && number.sle(range.smax()) &&
         range.umin().ule(number) && number.ule(range.umax());
}
