//===- SelectOps.cpp - Ops that take a mask -------------------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

/// The one parameter is a symbol for the count.
Exprs NonzeroOp::deriveSizesOf(Adaptor, const Exprs &source,
                               const Exprs &params, Checks &) {
  bool isEmpty = llvm::is_contained(source, Expr(0));
  return {isEmpty ? Expr(0) : params.front(), std::ssize(source)};
}

bool NonzeroOp::isSelective() { return true; }

LogicalResult NonzeroOp::verify() {
  if (failed(td::detail::verifyMoveOp(*this)))
    return failure();
  // nonzero.C1
  if (!getType().isDynamicDim(0) &&
      !llvm::is_contained(getSource().getType().getShape(), 0))
    return emitOpError() << "has the result type " << getType()
                         << ", but the number of rows depends on the data: "
                            "write '?', or use td.nonzero_static";
  return success();
}

Exprs NonzeroStaticOp::deriveSizesOf(Adaptor, const Exprs &source,
                                     const Exprs &params, Checks &checks) {
  // nonzero_static.C1
  if (params.size() != 1) {
    checks.require(0, "needs one size, but has {}", std::ssize(params));
    return {};
  }
  Exprs sizes = {params.front(), std::ssize(source)};
  // nonzero_static.C2
  checks.require(isAtMost(0, sizes[0]), "the size {} is negative", sizes[0]);
  // nonzero_static.C3
  checks.requireFits(sizes, sizeof(int64_t));
  return sizes;
}

// TableGen enforces nonzero_static.C4.
FusionKind NonzeroStaticOp::getFusionKind() { return FusionKind::Root; }

LogicalResult NonzeroStaticOp::verify() {
  return td::detail::verifyMoveOp(*this);
}

void CountOp::build(OpBuilder &builder, OperationState &state, Value source) {
  build(builder, state, builder.getIndexType(),
        cast<ShapedType>(source.getType()).clone(builder.getI1Type()), source,
        /*capacity=*/Value());
}

FusionKind CountOp::getFusionKind() { return FusionKind::Count; }

LogicalResult CountOp::verify() {
  // count.C1, of which TableGen enforces the shape and the element type.
  if (!isSupportedTensor(getFlags().getType()))
    return emitOpError("has flags with an encoding");
  return td::detail::verifyLimits(*this);
}

CountOp td::getCountOp(Operation *op) {
  // A mask that is broadcast selects more elements than it has.
  auto select = dyn_cast<MaskedSelectOp>(op);
  if (select && !select.getRows())
    return {};
  return getMaskOperand(op).get().getDefiningOp<CountOp>();
}

Expr td::getRowCount(Operation *op, const Exprs &maskSizes,
                     ExprContext &context) {
  if (llvm::is_contained(maskSizes, Expr(0)))
    return 0;
  CountOp count = getCountOp(op);
  return count ? context.getLeaf(AtomKind::Scalar, count.getCount())
               : context.getLeaf(AtomKind::Size, op->getResult(0));
}

Exprs MaskedSelectOp::deriveSizes(ArrayRef<Exprs> operands,
                                  ExprContext &context, Checks &checks) {
  const Exprs &source = operands[0], &mask = operands[1];
  // masked_select.C1
  if (!getRows())
    return {getRowCount(*this, broadcastSizes(source, mask, checks), context)};

  Expr matches = mask.size() <= source.size();
  for (auto [size, other] : llvm::zip(source, mask))
    matches = both(matches, isEqual(size, other));
  // masked_select.C2
  checks.require(matches,
                 "the mask's sizes {} are not the leading sizes of the "
                 "source's, {}",
                 mask, source);
  Exprs sizes = {getRowCount(*this, mask, context)};
  llvm::append_range(
      sizes, llvm::drop_begin(source, std::min(mask.size(), source.size())));
  return sizes;
}

bool MaskedSelectOp::isSelective() { return true; }

LogicalResult MaskedSelectOp::verify() {
  if (failed(td::detail::verifyIndexingOp(*this)))
    return failure();
  auto isEmpty = [](Value tensor) {
    return llvm::is_contained(cast<ShapedType>(tensor.getType()).getShape(), 0);
  };
  // masked_select.C3
  if (!getType().isDynamicDim(0) && llvm::none_of(getOperands(), isEmpty))
    return emitOpError()
           << "has the result type " << getType()
           << ", but its first size depends on the data: write '?'";
  return success();
}

Exprs MaskedScatterOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                                   Checks &checks) {
  // masked_scatter.C2
  td::detail::requireBroadcast(checks, "mask", operands[1], operands[0]);
  return operands[0];
}

FusionKind MaskedScatterOp::getFusionKind() { return FusionKind::Root; }

LogicalResult MaskedScatterOp::verify() {
  // masked_scatter.C1
  if (getElementTypeOrSelf(getSource()) != getElementTypeOrSelf(getDest()))
    return emitOpError() << "cannot put the elements of "
                         << getSource().getType() << " in "
                         << getDest().getType();
  return td::detail::verifyIndexingOp(*this);
}
