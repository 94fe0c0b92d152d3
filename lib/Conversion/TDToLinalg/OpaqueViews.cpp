//===- OpaqueViews.cpp - Checks on views of memrefs and unranked tensors --===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"

using namespace mlir;
using namespace mlir::td;

/// The product of `getSize(d)` for each `d` below `rank`; -1 if one of them is
/// negative, or if it overflows.
static Value multiplySizes(ImplicitLocOpBuilder &b, Value rank,
                           function_ref<Value(Value)> getSize) {
  Value zero = arith::ConstantIndexOp::create(b, 0),
        one = arith::ConstantIndexOp::create(b, 1),
        invalid = arith::ConstantIndexOp::create(b, -1);
  auto step = [&](OpBuilder &, Location, Value dim, ValueRange before) {
    Value size = getSize(dim);
    auto product = arith::MulUIExtendedOp::create(b, before[0], size);
    Value signs = arith::OrIOp::create(
        b, arith::OrIOp::create(b, before[0], size), product.getLow());
    Value isValid = arith::AndIOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, signs, zero),
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, product.getHigh(),
                              zero));
    scf::YieldOp::create(b, Value(arith::SelectOp::create(
                                b, isValid, product.getLow(), invalid)));
  };
  return scf::ForOp::create(b, zero, rank, one, one, step).getResult(0);
}

static void checkReshape(ImplicitLocOpBuilder &b, Operation *op) {
  Value source = op->getOperand(0), shape = op->getOperand(1);
  bool isTensor = isa<tensor::ReshapeOp>(op);
  auto getSize = [&](Value shaped, Value dim) -> Value {
    if (isTensor)
      return tensor::DimOp::create(b, shaped, dim);
    return memref::DimOp::create(b, shaped, dim);
  };
  Value rank = isTensor ? Value(tensor::RankOp::create(b, source))
                        : Value(memref::RankOp::create(b, source));
  Value present =
      multiplySizes(b, rank, [&](Value dim) { return getSize(source, dim); });
  Value length = getSize(shape, arith::ConstantIndexOp::create(b, 0));
  auto read = [&](Value dim) -> Value {
    Value size = isTensor ? Value(tensor::ExtractOp::create(b, shape, dim))
                          : Value(memref::LoadOp::create(b, shape, dim));
    return size.getType().isIndex()
               ? size
               : arith::IndexCastOp::create(b, b.getIndexType(), size);
  };
  auto requireEqual = [&](Value x, Value y, StringRef message) {
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, x, y), message);
  };
  requireEqual(present, multiplySizes(b, length, read),
               "reshape: the element counts differ");
  auto type = cast<ShapedType>(op->getResult(0).getType());
  for (int64_t dim : llvm::seq(type.hasRank() ? type.getRank() : 0))
    if (!type.isDynamicDim(dim))
      requireEqual(read(arith::ConstantIndexOp::create(b, dim)),
                   arith::ConstantIndexOp::create(b, type.getDimSize(dim)),
                   "reshape: the sizes are not those of the result's type");
}

/// The checks of a ranked reshape read its result's sizes, which they take to
/// be valid.
static void checkSigns(ImplicitLocOpBuilder &b, tensor::ReshapeOp op) {
  for (int64_t dim : llvm::seq(op.getResultType().getRank())) {
    Value size = b.createOrFold<tensor::ExtractOp>(
        op.getShape(), Value(arith::ConstantIndexOp::create(b, dim)));
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(size.getType()));
    cf::AssertOp::create(
        b, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, size, zero),
        "reshape: a size is negative");
  }
}

void td::checkOpaqueView(ImplicitLocOpBuilder &b, Operation *op) {
  auto isOpaque = llvm::IsaPred<BaseMemRefType, UnrankedTensorType>;
  if (isa<tensor::ReshapeOp, memref::ReshapeOp>(op) &&
      (isOpaque(op->getOperand(0).getType()) ||
       isOpaque(op->getResult(0).getType())))
    return checkReshape(b, op);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    return checkSigns(b, reshape);
  if (!isa<tensor::CastOp, memref::CastOp, memref::SubViewOp,
           memref::ExpandShapeOp>(op) ||
      !isOpaque(op->getOperand(0).getType()))
    return;
  OpBuilder::InsertionGuard guard(b);
  cast<RuntimeVerifiableOpInterface>(op).generateRuntimeVerification(
      b, b.getLoc(), [](Operation *view, StringRef cause) {
        return (view->getName().stripDialect() + ": " + cause).str();
      });
}
