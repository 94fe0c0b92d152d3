//===- SortOps.cpp - Sorts, searches and histograms -----------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

static LogicalResult verifyComparable(Operation *op, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  // sort.C2, searchsorted.C1, unique.C1
  if (element.isSignlessInteger() || getSumType(element))
    return success();
  return op->emitOpError() << "cannot compare elements of type " << element
                           << "; convert them to a signless i1 to i64, or to "
                              "f16, bf16, f32 or f64";
}

Exprs SortOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                          Checks &checks) {
  Exprs sizes = operands[0];
  Expr length = sizes[getDim()], skipped = getSkip() ? operands[1][0] : 0;
  Expr taken = getTake() ? operands.back()[0] : length - skipped;
  // sort.C3
  checks.require(both(both(isAtMost(0, skipped), isAtMost(0, taken)),
                      isAtMost(taken, length - skipped)),
                 "cannot skip {} and take {} of {} elements", skipped, taken,
                 length);
  // sort.C4
  checks.require(isAtMost(length, kMaxLength),
                 "a row of {} elements is above the limit of {}", length,
                 Expr(kMaxLength));
  sizes[getDim()] = taken;
  return sizes;
}

FusionKind SortOp::getFusionKind() { return FusionKind::Root; }

// TableGen enforces sort.C5.
LogicalResult SortOp::verify() {
  // sort.C1
  if (failed(td::detail::verifyDim(*this, getDim())) ||
      failed(verifyComparable(*this, getSource())))
    return failure();
  return td::detail::verifyIndexingOp(*this);
}

Exprs SearchsortedOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                                  Checks &checks) {
  const Exprs &sorted = operands[0], &values = operands[1];
  Expr matches =
      sorted.size() == 1 || (!sorted.empty() && sorted.size() == values.size());
  for (size_t dim = 0; dim + 1 < std::min(sorted.size(), values.size()); ++dim)
    matches = both(matches, isEqual(sorted[dim], values[dim]));
  // searchsorted.C2
  checks.require(matches,
                 "the sorted sizes {} are neither of one row, nor of a row for "
                 "each in the values' sizes {}",
                 sorted, values);
  return values;
}

Access SearchsortedOp::getAccess(OpOperand &use) {
  return &use == &getSortedMutable() ? Access::Repeated : Access::SamePlace;
}

bool SearchsortedOp::isSelective() { return true; }

LogicalResult SearchsortedOp::verify() {
  if (failed(verifyComparable(*this, getSorted())))
    return failure();
  // searchsorted.C3
  if (getElementTypeOrSelf(getSorted()) != getElementTypeOrSelf(getValues()))
    return emitOpError() << "cannot search for the elements of "
                         << getValues().getType() << " in "
                         << getSorted().getType();
  return td::detail::verifyIndexingOp(*this,
                                      IntegerType::get(getContext(), 64));
}

Exprs SuppressOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                              Checks &checks) {
  const Exprs &boxes = operands[0], &groups = operands[1];
  // suppress.C3
  checks.require(both(isEqual(boxes[1], 4), isEqual(boxes[0], groups[0])),
                 "the boxes' sizes {} are not 4 coordinates for each of the {} "
                 "elements of the groups",
                 boxes, groups[0]);
  return groups;
}

Access SuppressOp::getAccess(OpOperand &) { return Access::Repeated; }

FusionKind SuppressOp::getFusionKind() { return FusionKind::Root; }

LogicalResult SuppressOp::verify() {
  // suppress.C1
  if (RankedTensorType type = getBoxes().getType();
      type.getRank() != 2 ||
      !isa<Float32Type, Float64Type>(type.getElementType()))
    return emitOpError() << "needs boxes of rank 2 and of f32 or f64, but has "
                         << type;
  // suppress.C2
  if (failed(td::detail::verifyIntegers(*this, getGroups(), "groups", 1)))
    return failure();
  return td::detail::verifyIndexingOp(*this, IntegerType::get(getContext(), 1));
}

/// The one size of such a result depends on the data.
static LogicalResult verifyList(Operation *op, Value result, Type element) {
  auto expected = RankedTensorType::get(ShapedType::kDynamic, element);
  // unique.C2, bincount.C3
  if (result.getType() == expected)
    return td::detail::verifyLimits(op);
  return op->emitOpError() << "has the result type " << result.getType()
                           << ", but its operands give " << expected;
}

// TableGen enforces unique.C3.
LogicalResult UniqueOp::verify() {
  return success(succeeded(verifyComparable(*this, getSource())) &&
                 succeeded(verifyList(*this, getValues(),
                                      getElementTypeOrSelf(getSource()))) &&
                 succeeded(verifyList(*this, getCounts(),
                                      getElementTypeOrSelf(getInverse()))));
}

LogicalResult BincountOp::verify() {
  // bincount.C1
  if (failed(td::detail::verifyIntegers(*this, getSource(), "bins", 1)))
    return failure();
  if (!getWeights())
    return verifyList(*this, getResult(), IntegerType::get(getContext(), 64));
  Type element = getElementTypeOrSelf(getWeights());
  // bincount.C2
  if (!getSumType(element) ||
      failed(
          verifyCompatibleShape(getSource().getType(), getWeights().getType())))
    return emitOpError() << "has weights of type " << getWeights().getType()
                         << "; expected a number that can be added for each "
                            "element of "
                         << getSource().getType();
  return verifyList(*this, getResult(), element);
}
