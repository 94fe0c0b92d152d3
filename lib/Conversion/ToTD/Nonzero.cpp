//===- Nonzero.cpp - torch-mlir's spelling of nonzero ---------------------===//
//
// With flags that are 0 or 1, it is
//
//   scatter_add(zeros, max(cumsum(flags) - 1, 0), iota * flags)[:sum(flags)]
//
//===----------------------------------------------------------------------===//

#include "Conversion/ToTD/Raising.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

/// The same elements, in the same order.
static Value skipCopies(Value tensor) {
  while (isa_and_present<CloneOp, ContiguousOp, ReshapeOp, tensor::CastOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// If one `OpT` gives each element of `tensor`, its operands: tensors, or
/// numbers that are the same for all. Else none.
template <typename OpT>
static SmallVector<Value> matchElements(Raiser &b, Value tensor,
                                        bool isSum = false) {
  auto op = skipCopies(tensor).getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumResults() != 1 ||
      !(isSum ? op.getIndexingMapsArray().back().getNumResults() == 0
              : op.getIndexingMapsArray().back().isIdentity()))
    return {};
  auto computed =
      op.getBody()->getTerminator()->getOperand(0).getDefiningOp<OpT>();
  if (!computed || computed->getParentOp() != op)
    return {};
  SmallVector<Value> operands;
  for (Value operand : computed->getOperands()) {
    if (operand.getParentBlock() != op.getBody()) {
      operands.push_back(operand);
      continue;
    }
    auto argument = dyn_cast<BlockArgument>(operand);
    if (!argument)
      return {};
    OpOperand *use = op.getMatchingOpOperand(argument);
    if (Value splat = b.findSplat(use->get()))
      operands.push_back(splat);
    else if (op.getMatchingIndexingMap(use).isIdentity())
      operands.push_back(skipCopies(use->get()));
    else
      return {};
  }
  return operands;
}

/// The operand of a commutative op beside the one for which `test` holds.
static Value findOther(ValueRange operands, function_ref<bool(Value)> test) {
  if (operands.size() != 2)
    return {};
  return test(operands[1])   ? operands[0]
         : test(operands[0]) ? operands[1]
                             : Value();
}

static bool isZeroNumber(Value value) { return matchPattern(value, m_Zero()); }

/// The flags of which `scatter` compacts the positions; or null.
static Value findFlags(Raiser &b, ScatterOp scatter) {
  Value start = b.findSplat(scatter.getDest());
  if (!scatter.getType().getElementType().isInteger(64) ||
      scatter.getCombining() != Combining::Sum || !start ||
      !isZeroNumber(start) || scatter.getType().getRank() != 1)
    return {};
  Value shifted =
      findOther(matchElements<arith::MaxSIOp>(b, scatter.getIndices().front()),
                isZeroNumber);
  SmallVector<Value> difference;
  if (shifted)
    difference = matchElements<arith::SubIOp>(b, shifted);
  if (difference.empty() || !matchPattern(difference[1], m_One()))
    return {};
  auto totals = difference[0].getDefiningOp<CumsumOp>();
  Exprs sizes = b.getSizes(scatter);
  if (!totals || b.getSizes(totals) != sizes ||
      b.getSizes(scatter.getValues()) != sizes ||
      b.getSizes(scatter.getIndices().front()) != sizes)
    return {};
  Value flags = skipCopies(totals.getSource());
  Value positions =
      findOther(matchElements<arith::MulIOp>(b, scatter.getValues()),
                [&](Value factor) { return factor == flags; });
  return positions && isIota(b, positions, 0) && b.getSizes(positions) == sizes
             ? flags
             : Value();
}

/// Drops the clamps that change no number from 0 to `size`.
static Value skipClamps(Raiser &b, Value count, Expr size) {
  auto isSize = [&](Value value) { return b.import(value) == size; };
  while (Operation *op = count.getDefiningOp()) {
    Value inner;
    if (isa<arith::IndexCastOp>(op)) {
      inner = op->getOperand(0);
    } else if (isa<arith::MaxSIOp>(op)) {
      inner = findOther(op->getOperands(), isZeroNumber);
    } else if (isa<arith::MinSIOp>(op)) {
      inner = findOther(op->getOperands(), isSize);
    } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
      auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
      if (test && test.getPredicate() == arith::CmpIPredicate::slt &&
          test.getLhs() == select.getFalseValue() &&
          isZeroNumber(test.getRhs()))
        inner = select.getFalseValue();
    }
    if (!inner || !(inner.getType().isIndex() || inner.getType().isInteger(64)))
      break;
    count = inner;
  }
  return count;
}

void td::raiseNonzero(Raiser &b, SliceOp op) {
  auto scatter = op.getSource().getDefiningOp<ScatterOp>();
  if (!scatter ||
      op.getStaticBounds() != ArrayRef<int64_t>{0, ShapedType::kDynamic, 1})
    return;
  Value flags = findFlags(b, scatter), stop = op.getBounds().front();
  if (!flags)
    return;
  Expr size = b.getSizes(scatter)[0];
  SmallVector<Value> mask = matchElements<arith::ExtUIOp>(b, flags);
  auto read = skipClamps(b, stop, size).getDefiningOp<tensor::ExtractOp>();
  if (mask.empty() || !isa<TensorType>(mask[0].getType()) ||
      !getElementTypeOrSelf(mask[0]).isInteger(1) || !read ||
      findOther(
          matchElements<arith::AddIOp>(b, read.getTensor(), /*isSum=*/true),
          isZeroNumber) != flags)
    return;
  // The sum's start must be the zero: then its region uses the total.
  auto sum = skipCopies(read.getTensor()).getDefiningOp<linalg::GenericOp>();
  if (!sum.payloadUsesValueFromOperand(sum.getDpsInitOperand(0)))
    return;
  // Every use of the count comes after the sum.
  b.setInsertionPoint(sum);
  Value rows = NonzeroOp::create(b, b.reshape(mask[0], {size}));
  Value count = tensor::DimOp::create(b, rows, 0);
  b.replaceUses(stop, count);
  read.replaceAllUsesWith(
      arith::IndexCastOp::create(b, read.getType(), count).getResult());
  b.setInsertionPoint(op);
  b.replace(op, b.reshape(rows, {b.import(count)}));
}
