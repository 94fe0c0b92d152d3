//===- Chain.h - The td ops that stand for one named op ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_CHAIN_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_CHAIN_H

#include "TensorDialect/Dialect/Analysis/Uses.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::td {

using Numbers = SmallVector<OpFoldResult>;

/// The td ops that take the place of `op`, from its first operand on.
struct Chain {
  PatternRewriter &b;
  Operation *op;
  Location loc = op->getLoc();
  Value tensor = op->getOperand(0);

  RankedTensorType getType() const {
    return cast<RankedTensorType>(tensor.getType());
  }
  RankedTensorType getResultType() const {
    return cast<RankedTensorType>(op->getResult(0).getType());
  }
  Numbers getSizes() const { return tensor::getMixedSizes(b, loc, tensor); }
  Numbers toNumbers(ArrayRef<int64_t> values) const {
    return getAsIndexOpFoldResult(b.getContext(), values);
  }

  template <typename ArithOp>
  OpFoldResult compute(OpFoldResult x, OpFoldResult y) const {
    return getAsOpFoldResult(
        b.createOrFold<ArithOp>(loc, getValueOrCreateConstantIndexOp(b, loc, x),
                                getValueOrCreateConstantIndexOp(b, loc, y)));
  }

  void permute(ArrayRef<int64_t> order) {
    tensor = PermuteOp::create(b, loc, tensor, order);
  }
  void slice(int64_t dim, const Numbers &bounds, int64_t size) {
    auto [numbers, values] = decomposeMixedValues(bounds);
    SmallVector<int64_t> shape(getType().getShape());
    shape[dim] = size;
    tensor = SliceOp::create(b, loc, getType().clone(shape), tensor, dim,
                             values, numbers);
  }
  void reshape(const Numbers &shape) {
    auto [numbers, values] = decomposeMixedValues(shape);
    tensor = ReshapeOp::create(b, loc, getResultType(), Aliasing::Auto, tensor,
                               values, numbers);
  }
  /// To a shape that need not be the result's.
  void reshapeFreely(const Numbers &shape) {
    auto [numbers, values] = decomposeMixedValues(shape);
    tensor = ReshapeOp::create(b, loc, getType().clone(numbers), Aliasing::Auto,
                               tensor, values, numbers);
  }
  template <typename CopyOp>
  void copy() {
    tensor = CopyOp::create(b, loc, tensor.getType(), tensor);
  }

  LogicalResult finish() {
    if (Operation *last = tensor.getDefiningOp(); tensor != op->getOperand(0))
      last->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    if (tensor.getType() != getResultType())
      tensor = tensor::CastOp::create(b, loc, getResultType(), tensor);
    b.replaceOp(op, tensor);
    return success();
  }

  /// A pattern, from a function that builds the chain.
  template <typename OpT, LogicalResult (*Build)(OpT, Chain &)>
  static LogicalResult raise(OpT op, PatternRewriter &rewriter) {
    if (op->getNumResults() != 1 || !isMovable(op->getOperand(0).getType()) ||
        !isMovable(op->getResult(0).getType()) ||
        getElementTypeOrSelf(op->getOperand(0)) !=
            getElementTypeOrSelf(op->getResult(0)))
      return failure();
    Chain chain{rewriter, op};
    return succeeded(Build(op, chain)) ? chain.finish() : failure();
  }
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_CHAIN_H
