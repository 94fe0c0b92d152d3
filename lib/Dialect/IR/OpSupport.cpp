//===- OpSupport.cpp - Everything that follows from a shape function ------===//

#include "Dialect/IR/OpSupport.h"

#include "TensorDialect/Symbolic/ExprEmitter.h"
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
    shape.params = {getRowCount(op, shape.source, context)};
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

LogicalResult td::detail::verifyLimits(Operation *op) {
  for (Type any : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                     llvm::to_vector(op->getResultTypes()))) {
    auto type = dyn_cast<RankedTensorType>(any);
    if (!type)
      continue;
    // common.C2
    if (type.getRank() > kMaxRank)
      return op->emitOpError() << "has a tensor of rank " << type.getRank()
                               << ", above the limit of " << kMaxRank;
    // common.C3
    if (!fitsInMemory(type.getShape().vec(),
                      getElementBytes(type.getElementType())))
      return op->emitOpError()
             << "has the type " << type << ", whose size "
             << "overflows: a tensor must have fewer than 2^63 "
                "bytes";
  }
  return success();
}

Exprs td::deriveOwnSizes(IndexingOp op, ExprContext &context, Checks &checks) {
  SmallVector<Exprs, 3> operands;
  for (Value operand : op->getOperands())
    if (operand.getType().isIndex())
      operands.push_back({context.getLeaf(AtomKind::Scalar, operand)});
    else if (isa<ShapedType>(operand.getType()))
      operands.push_back(context.getSizes(operand));
  return op.deriveSizes(operands, context, checks);
}

LogicalResult td::detail::verifyIndexingOp(IndexingOp op, Type element) {
  if (failed(verifyLimits(op)))
    return failure();
  ExprContext context;
  Checks checks;
  Exprs sizes = deriveOwnSizes(op, context, checks);
  if (const Check *check = checks.findRefuted())
    return op.emitOpError(check->format());
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  auto inferred = RankedTensorType::get(
      getStaticSizes(sizes),
      element ? element : getElementTypeOrSelf(op->getOperand(0)));
  // common.C6
  if (inferred.getElementType() != type.getElementType() ||
      failed(verifyCompatibleShape(inferred, type)))
    return op.emitOpError() << "has the result type " << type
                            << ", but its operands give " << inferred;
  return success();
}

LogicalResult td::detail::verifyMoveOp(MoveOp op) {
  int64_t expected = llvm::count(op.getStaticParams(), ShapedType::kDynamic);
  // common.C5
  if (expected + 1 != op->getNumOperands())
    return op.emitOpError() << "expects " << expected << " index operands, but "
                            << "has " << op->getNumOperands() - 1;
  // common.C2
  if (std::ssize(op.getStaticParams()) > kMaxRank)
    return op.emitOpError() << "gives rank " << op.getStaticParams().size()
                            << ", above the limit of " << kMaxRank;
  if (failed(verifyLimits(op)))
    return failure();

  auto infer = cast<InferTypeOpInterface>(op.getOperation());
  SmallVector<Type, 2> types;
  if (failed(infer.inferReturnTypes(
          op.getContext(), op.getLoc(), op->getOperands(),
          op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, types)))
    return failure();
  auto inferred = cast<RankedTensorType>(types.front());
  // common.C6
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

static LogicalResult reifySizes(Operation *op, const Exprs &sizes,
                                OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  // Only running the op tells its count.
  if (hasCountedRows(op) && type.isDynamicDim(0) && !getCountOp(op))
    return failure();
  ImplicitLocOpBuilder b(op->getLoc(), builder);
  ExprEmitter emitter(b);
  shapes.assign(op->getNumResults(), {});
  for (auto [size, declared] : llvm::zip_equal(sizes, type.getShape()))
    shapes.front().push_back(ShapedType::isDynamic(declared)
                                 ? OpFoldResult(emitter.emit(size))
                                 : b.getIndexAttr(declared));
  if (isa<IndexingOp>(op))
    llvm::fill(llvm::drop_begin(shapes), shapes.front());
  return success();
}

LogicalResult td::detail::reifyShapes(MoveOp op, OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes) {
  ExprContext context;
  return reifySizes(op, OpShape::get(op, context).sizes, builder, shapes);
}

LogicalResult
td::detail::reifyIndexingShapes(IndexingOp op, OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  ExprContext context;
  Checks checks;
  return reifySizes(op, deriveOwnSizes(op, context, checks), builder, shapes);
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
