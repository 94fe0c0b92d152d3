//===- RaggedOps.cpp - Rows of different lengths --------------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

LogicalResult td::detail::verifyIntegers(Operation *op, Value tensor,
                                         StringRef what,
                                         std::optional<int64_t> rank) {
  auto type = cast<ShapedType>(tensor.getType());
  if (type.getElementType().isSignlessInteger() &&
      !type.getElementType().isInteger(1) &&
      type.getRank() == rank.value_or(type.getRank()))
    return success();
  InFlightDiagnostic error = op->emitOpError()
                             << "has " << what << " of type " << type
                             << "; expected a signless i8 to i64";
  if (rank)
    error << ", and rank " << *rank;
  return error;
}

FusionKind TotalOp::getFusionKind() { return FusionKind::Count; }

LogicalResult TotalOp::verify() {
  // total.C1
  if (failed(td::detail::verifyIntegers(*this, getSource(), "counts")))
    return failure();
  return td::detail::verifyLimits(*this);
}

Exprs RepeatInterleaveOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                                      Checks &checks) {
  Expr size = operands[1][0];
  // repeat_interleave.C2
  checks.require(isAtMost(0, size), "the size {} is negative", size);
  checks.requireFits({size}, sizeof(int64_t));
  // repeat_interleave.C3
  checks.require(either(isLess(0, operands[0][0]), isEqual(size, 0)),
                 "there are no counts, but the size is {}", size);
  return {size};
}

bool RepeatInterleaveOp::isSelective() { return true; }

LogicalResult RepeatInterleaveOp::verify() {
  // repeat_interleave.C1
  if (failed(td::detail::verifyIntegers(*this, getCounts(), "counts", 1)))
    return failure();
  return td::detail::verifyIndexingOp(*this,
                                      IntegerType::get(getContext(), 64));
}

Exprs SegmentReduceOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                                   Checks &checks) {
  Exprs sizes = operands[0];
  // segment_reduce.C3
  checks.require(isLess(0, operands[1][0]), "needs at least one offset");
  sizes[0] = operands[1][0] - 1;
  checks.requireFits(sizes, getElementBytes(getElementTypeOrSelf(getSource())));
  return sizes;
}

Access SegmentReduceOp::getAccess(OpOperand &use) {
  return &use == &getSourceMutable() ? Access::Once : Access::Repeated;
}

LogicalResult SegmentReduceOp::verify() {
  // segment_reduce.C1
  if (getSource().getType().getRank() == 0 ||
      !getSumType(getElementTypeOrSelf(getSource())))
    return emitOpError() << "cannot combine the rows of "
                         << getSource().getType()
                         << "; expected a rank of 1 or more, and a signless i8 "
                            "to i64, f16, bf16, f32 or f64";
  // segment_reduce.C2
  if (failed(td::detail::verifyIntegers(*this, getOffsets(), "offsets", 1)))
    return failure();
  return td::detail::verifyIndexingOp(*this);
}
