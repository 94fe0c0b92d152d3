//===- OpSupport.cpp - Everything that follows from a shape function ------===//

#include "Dialect/IR/OpSupport.h"

#include "TensorDialect/Dialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;

#include "TensorDialect/Dialect/IR/TDInterfaces.cpp.inc"

SmallVector<OpFoldResult> MoveOp::getMixedParams() {
  return getMixedValues(getStaticParams(), (*this)->getOperands().drop_front(),
                        getContext());
}

void MoveOp::setMixedParams(ArrayRef<OpFoldResult> params) {
  auto [constants, operands] = decomposeMixedValues(params);
  setStaticParams(constants);
  (*this)->setOperands(1, (*this)->getNumOperands() - 1, operands);
}

static Exprs importParams(ArrayRef<int64_t> constants, ValueRange operands,
                          function_ref<Expr(Value)> importIndex) {
  Exprs params;
  auto operand = operands.begin();
  for (int64_t constant : constants) {
    Expr param =
        ShapedType::isStatic(constant) ? constant : importIndex(*operand++);
    params.push_back(param.isConstant() ? asStaticParam(param.getStatic())
                                        : param);
  }
  return params;
}

OpShape OpShape::get(MoveOp op, ExprContext &context, Exprs source,
                     function_ref<Expr(Value)> importIndex) {
  OpShape shape;
  shape.source = std::move(source);
  shape.params = importParams(op.getStaticParams(),
                              op->getOperands().drop_front(), importIndex);
  if (isa<NonzeroOp>(op))
    shape.params = {context.getLeaf(AtomKind::Size, op.getResult())};
  shape.sizes = op.deriveSizes(shape.source, shape.params, shape.checks);
  if (std::ssize(shape.sizes) == op.getType().getRank())
    shape.checks.requireShape(shape.sizes, op.getType().getShape());
  return shape;
}

OpShape OpShape::get(MoveOp op, ExprContext &context) {
  return get(op, context, context.getSizes(op.getSource()), [&](Value index) {
    return context.getLeaf(AtomKind::Scalar, index);
  });
}

OpShape td::detail::getOperandShape(ExprContext &context, ValueRange operands,
                                    ArrayRef<int64_t> staticParams,
                                    bool isDataDependent) {
  auto unknown = [&](Value value) {
    return context.getLeaf(AtomKind::Scalar, value);
  };
  OpShape shape;
  shape.source = context.getSizes(operands.front());
  shape.params = importParams(staticParams, operands.drop_front(), unknown);
  if (isDataDependent)
    shape.params = {unknown(operands.front())};
  return shape;
}

static LogicalResult verifyLimits(MoveOp op, RankedTensorType type) {
  if (type.getRank() > kMaxRank)
    return op.emitOpError() << "has a tensor of rank " << type.getRank()
                            << ", above the limit of " << kMaxRank;
  std::vector<int64_t> sizes(type.getShape().begin(), type.getShape().end());
  if (!fitsInMemory(sizes, getElementBytes(type.getElementType())))
    return op.emitOpError() << "has the type " << type << ", whose size "
                            << "overflows: a tensor must have fewer than 2^63 "
                               "bytes";
  return success();
}

LogicalResult td::detail::verifyMoveOp(MoveOp op) {
  int64_t expected = llvm::count(op.getStaticParams(), ShapedType::kDynamic);
  if (expected + 1 != op->getNumOperands())
    return op.emitOpError() << "expects " << expected << " index operands, but "
                            << "has " << op->getNumOperands() - 1;
  if (std::ssize(op.getStaticParams()) > kMaxRank)
    return op.emitOpError() << "gives rank " << op.getStaticParams().size()
                            << ", above the limit of " << kMaxRank;
  auto sourceType = cast<RankedTensorType>(op.getSource().getType());
  if (failed(verifyLimits(op, sourceType)) ||
      failed(verifyLimits(op, op.getType())))
    return failure();

  auto infer = cast<InferTypeOpInterface>(op.getOperation());
  SmallVector<Type, 2> types;
  if (failed(infer.inferReturnTypes(
          op.getContext(), op.getLoc(), op->getOperands(),
          op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, types)))
    return failure();
  auto inferred = cast<RankedTensorType>(types.front());
  if (inferred.getElementType() != op.getType().getElementType() ||
      failed(verifyCompatibleShape(inferred, op.getType())))
    return op.emitOpError() << "has the result type " << op.getType()
                            << ", but its operands give " << inferred;
  return success();
}

bool td::detail::keepsShape(MoveOp op) {
  if (op.getSource().getType() != op.getType())
    return false;
  ExprContext context;
  OpShape shape =
      OpShape::get(op, context, context.getSizes(op.getSource()),
                   [&](Value index) { return context.import(index); });
  return shape.checks.areProved() && shape.sizes == shape.source;
}

LogicalResult td::detail::reifyShapes(MoveOp op, OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes) {
  // Only running the op tells its count.
  if (isa<NonzeroOp>(op) && op.getType().isDynamicDim(0))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  ExprEmitter emitter(b, [&](const Atom &size) -> Value {
    return tensor::DimOp::create(b, size.value, size.dim);
  });
  ExprContext context;
  shapes.assign(op->getNumResults(), {});
  for (auto [dim, size] : llvm::enumerate(OpShape::get(op, context).sizes)) {
    shapes.front().push_back(op.getType().isDynamicDim(dim)
                                 ? OpFoldResult(emitter.emit(size))
                                 : b.getIndexAttr(size.getStatic()));
  }
  return success();
}

Speculation::Speculatability td::detail::getSpeculatability(MoveOp op) {
  // Whether a view exists depends on strides, which the op alone does not know.
  auto reshape = dyn_cast<ReshapeOp>(op.getOperation());
  if (reshape && reshape.getAliasing() == Aliasing::View)
    return Speculation::NotSpeculatable;
  ExprContext context;
  return OpShape::get(op, context).checks.getOpen().empty()
             ? Speculation::Speculatable
             : Speculation::NotSpeculatable;
}
