//===- Selections.cpp - nonzero as linalg ---------------------------------===//
//
// Both ops are reductions of a predicate into a counter. The second one also
// stores a row at the counter's value wherever the predicate holds. Run in
// order, as upstream does, they are correct as they stand; Schedule/Selection.h
// recognises them by this structure, to run them in parallel.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/BufferBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

static Value isNonzeroInteger(ImplicitLocOpBuilder &b, Value element) {
  Type signless = b.getIntegerType(
      element.getType().isIndex() ? 64
                                  : element.getType().getIntOrFloatBitWidth());
  if (element.getType().isIndex())
    element = arith::IndexCastOp::create(b, signless, element);
  else if (element.getType() != signless)
    element =
        UnrealizedConversionCastOp::create(b, signless, element).getResult(0);
  if (signless.isInteger(1))
    return element;
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, element,
                               arith::ConstantIntOp::create(b, signless, 0));
}

static Value isNonzeroFloat(ImplicitLocOpBuilder &b, Value element) {
  auto type = cast<FloatType>(element.getType());
  if (type.getWidth() > 8)
    return arith::CmpFOp::create(
        b, arith::CmpFPredicate::UNE, element,
        arith::ConstantOp::create(b, b.getZeroAttr(type)));

  // No target compares 8-bit floats. Some have no -0.0, and one has no zero.
  auto isZero = [&](uint8_t bits) {
    return APFloat(type.getFloatSemantics(), APInt(8, bits)).isZero();
  };
  if (!isZero(0))
    return arith::ConstantIntOp::create(b, 1, 1);
  Value bits = arith::BitcastOp::create(b, b.getI8Type(), element);
  if (isZero(0x80))
    bits = arith::AndIOp::create(b, bits,
                                 arith::ConstantIntOp::create(b, 0x7f, 8));
  return isNonzeroInteger(b, bits);
}

static Value isNonzero(ImplicitLocOpBuilder &b, Value element) {
  if (isa<FloatType>(element.getType()))
    return isNonzeroFloat(b, element);
  if (!isa<ComplexType>(element.getType()))
    return isNonzeroInteger(b, element);
  Value real = isNonzeroFloat(b, complex::ReOp::create(b, element));
  Value imaginary = isNonzeroFloat(b, complex::ImOp::create(b, element));
  return arith::OrIOp::create(b, real, imaginary);
}

static void storeRow(ImplicitLocOpBuilder &b, Value counts, Value before,
                     ValueRange coordinates, Value rows, Value capacity) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, counts).thenBlock());
  Value row = arith::IndexCastOp::create(b, b.getIndexType(), before);
  if (capacity) {
    Value fits =
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt, row, capacity);
    b.setInsertionPointToStart(scf::IfOp::create(b, fits).thenBlock());
  }
  for (auto [dim, coordinate] : llvm::enumerate(coordinates)) {
    Value column = arith::ConstantIndexOp::create(b, dim);
    Value number = arith::IndexCastOp::create(b, b.getI64Type(), coordinate);
    memref::StoreOp::create(b, number, rows, ValueRange{row, column});
  }
}

Value td::emitSelectionStep(ImplicitLocOpBuilder &b, Value element,
                            Value before, ValueRange coordinates, Value rows,
                            Value capacity) {
  Value counts = isNonzero(b, element);
  if (!coordinates.empty())
    storeRow(b, counts, before, coordinates, rows, capacity);
  Value step = arith::ExtUIOp::create(b, b.getI64Type(), counts);
  return arith::AddIOp::create(b, before, step);
}

Value BufferBuilder::createCounter() {
  Value counter = allocate(getI64Type(), {});
  fill(counter, 0);
  return counter;
}
