//===- IsNonzero.cpp - What counts as zero, for each type -----------------===//

#include "Conversion/TDToLinalg/Fusion/FusedBody.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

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

Value td::isNonzero(ImplicitLocOpBuilder &b, Value element) {
  if (isa<FloatType>(element.getType()))
    return isNonzeroFloat(b, element);
  if (!isa<ComplexType>(element.getType()))
    return isNonzeroInteger(b, element);
  Value real = isNonzeroFloat(b, complex::ReOp::create(b, element));
  Value imaginary = isNonzeroFloat(b, complex::ImOp::create(b, element));
  return arith::OrIOp::create(b, real, imaginary);
}
