//===- Ranges.cpp - What values an integer can take -----------------------===//

#include "Conversion/Checks/Ranges.h"

#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

static constexpr unsigned kMaxRangeDepth = 32;

static ConstantIntRanges getLoopRange(Operation *index, unsigned loop) {
  int64_t extent = LoopOp::getAround(index).getStaticExtent(loop);
  return ConstantIntRanges::fromSigned(
      APInt(64, 0),
      extent > 0 ? APInt(64, extent - 1) : APInt::getSignedMaxValue(64));
}

ConstantIntRanges Ranges::get(Value value, unsigned depth) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (std::optional<unsigned> loop = getLoopOf(value))
    return getLoopRange(value.getDefiningOp(), *loop);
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
