//===- OpSupport.h - What the ops' definitions share ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_IR_OPSUPPORT_H
#define TENSORDIALECT_LIB_DIALECT_IR_OPSUPPORT_H

#include "TensorDialect/Dialect/IR/TDOps.h"

namespace mlir::td::detail {

/// Parses a 64-bit signed integer; see `asStaticParam`.
ParseResult parseStaticParam(AsmParser &parser, int64_t &value);

/// The rules that all ops have: matching operands, the limits, the element
/// type, the shape function's checks, and a result type that fits them.
LogicalResult verifyMoveOp(MoveOp op);

/// The same for an op whose result has the elements of its first operand.
LogicalResult verifyIndexingOp(IndexingOp op, Type element = {});
/// `tensor`, which has the op's `what`, has integers, and any `rank` by
/// default.
LogicalResult verifyIntegers(Operation *op, Value tensor, StringRef what,
                             std::optional<int64_t> rank = std::nullopt);
/// Each tensor of `op` is within the limits.
LogicalResult verifyLimits(Operation *op);

/// `dim` is a dimension of the first operand of `op`.
LogicalResult verifyDim(Operation *op, uint64_t dim);

/// Of a gather or a scatter.
LogicalResult verifyIndices(Operation *op, ValueRange indices,
                            ArrayRef<int64_t> dims);

/// Requires that `sizes` can be broadcast to `target`.
void requireBroadcast(Checks &checks, StringRef what, const Exprs &sizes,
                      const Exprs &target);

/// Whether the op cannot fail, and gives its source's type and sizes.
bool keepsShape(MoveOp op);

/// What a type inference sees of the operands, in place of an op.
OpShape getOperandShape(ExprContext &context, ValueRange operands,
                        ArrayRef<int64_t> staticParams, bool isDataDependent);

template <typename OpT>
LogicalResult inferTypes(std::optional<Location> location,
                         typename OpT::Adaptor op,
                         SmallVectorImpl<Type> &types) {
  Value source = op.getSource();
  ArrayRef<int64_t> params = OpT::getParamsOf(op);
  if (!isSupportedTensor(source.getType()) ||
      llvm::count(params, ShapedType::kDynamic) + 1 !=
          std::ssize(op.getOperands()))
    return emitOptionalError(location, "cannot infer the type of '",
                             OpT::getOperationName(), "' for its operands");
  ExprContext context;
  OpShape shape = getOperandShape(context, op.getOperands(), params,
                                  std::is_same_v<OpT, NonzeroOp>);
  Exprs sizes =
      OpT::deriveSizesOf(op, shape.source, shape.params, shape.checks);
  if (const Check *check = shape.checks.findRefuted())
    return emitOptionalError(location, "'", OpT::getOperationName(), "' op ",
                             check->format());

  Type i64 = IntegerType::get(source.getContext(), 64);
  bool selects = llvm::is_one_of<OpT, NonzeroOp, NonzeroStaticOp>::value;
  types.push_back(RankedTensorType::get(
      getStaticSizes(sizes), selects ? i64 : getElementTypeOrSelf(source)));
  if (std::is_same_v<OpT, NonzeroStaticOp>)
    types.push_back(RankedTensorType::get({}, i64));
  return success();
}

LogicalResult reifyShapes(MoveOp op, OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &shapes);
LogicalResult reifyIndexingShapes(IndexingOp op, OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes);
Speculation::Speculatability getSpeculatability(MoveOp op);

} // namespace mlir::td::detail

#endif // TENSORDIALECT_LIB_DIALECT_IR_OPSUPPORT_H
