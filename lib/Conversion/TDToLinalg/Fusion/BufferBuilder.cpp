//===- BufferBuilder.cpp - Views, copies and checks on memrefs ------------===//

#include "Conversion/TDToLinalg/Fusion/BufferBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

Value BufferBuilder::view(Value storage, const SymbolicLayout &layout) {
  SmallVector<OpFoldResult> sizes = exprs.emitFolded(layout.sizes);
  SmallVector<OpFoldResult> strides = exprs.emitFolded(layout.strides);
  OpFoldResult offset = exprs.emitFolded(layout.offset);
  // Only an empty slice starts before its storage.
  if (getConstantIntValue(offset).value_or(0) < 0)
    offset = getIndexAttr(0);
  auto type = MemRefType::get(
      decomposeMixedValues(sizes).first, getElementTypeOrSelf(storage),
      StridedLayoutAttr::get(getContext(),
                             decomposeMixedValues(offset).first.front(),
                             decomposeMixedValues(strides).first));
  return memref::ReinterpretCastOp::create(*this, type, storage, offset, sizes,
                                           strides);
}

Value BufferBuilder::allocate(Type elementType, const SymbolicLayout &layout) {
  bool isPlain = isProved(layout.isRowMajor()) && layout.offset == 0;
  Exprs sizes = isPlain ? layout.sizes : Exprs{layout.span()};
  return memref::AllocOp::create(*this, exprs.emitFolded(sizes), elementType);
}

void BufferBuilder::copy(Value from, const SymbolicLayout &source, Value to,
                         const SymbolicLayout &target) {
  if (isProved(target.isEmpty()))
    return;
  // A dimension of size 1 needs no loop, and a broadcast one no input index.
  SymbolicLayout in{{}, {}, source.offset}, out{{}, {}, target.offset};
  SmallVector<AffineExpr> indices;
  for (auto [dim, size] : llvm::enumerate(target.sizes)) {
    if (size == 1)
      continue;
    if (source.strides[dim] != 0) {
      indices.push_back(getAffineDimExpr(out.rank()));
      in.sizes.push_back(size);
      in.strides.push_back(source.strides[dim]);
    }
    out.sizes.push_back(size);
    out.strides.push_back(target.strides[dim]);
  }
  Value input = view(from, in), output = view(to, out);
  linalg::GenericOp::create(
      *this, input, output,
      ArrayRef<AffineMap>{AffineMap::get(out.rank(), 0, indices, getContext()),
                          getMultiDimIdentityMap(out.rank())},
      SmallVector(out.rank(), utils::IteratorType::parallel),
      [](OpBuilder &builder, Location loc, ValueRange elements) {
        linalg::YieldOp::create(builder, loc, elements.front());
      });
}

Strided BufferBuilder::allocateFilled(const Exprs &sizes, TypedAttr value) {
  SymbolicLayout layout = SymbolicLayout::rowMajor(sizes);
  Value storage = allocate(value.getType(), layout);
  if (!isProved(layout.isEmpty()))
    linalg::FillOp::create(
        *this, Value(arith::ConstantOp::create(*this, value)), storage);
  return {storage, layout};
}

tdk::CheckOp BufferBuilder::require(Operation *op, const Check &check) {
  Value holds = exprs.emitCondition(check.holds);
  SmallVector<Value> values;
  for (Expr value : check.values)
    if (!value.isConstant())
      values.push_back(exprs.emit(value));
  return tdk::CheckOp::create(
      *this, holds,
      op->getName().stripDialect().str() + ": " + check.format("{}"), values,
      check.isIndexCheck ? TD_ERROR_INDEX : TD_ERROR_CHECK, /*continues=*/false,
      check.isSizeLimit);
}
