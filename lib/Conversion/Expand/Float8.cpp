//===- Float8.cpp - Conversions of 8-bit floats, which LLVM lacks ---------===//

#include "Conversion/Expand/Floats.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <cmath>

using namespace mlir;
using namespace mlir::td;

static constexpr int64_t kMantissaBits = 23, kBias = 127,
                         kInfinity = 0x7f800000, kQuietNan = 0x7fc00000;

namespace {
struct Float8 {
  explicit Float8(Type type) : format(getFormat(type)) {}

  static int64_t getBits(const APFloat &value) {
    return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
  }

  const llvm::fltSemantics &format;
  int64_t mantissaBits = APFloat::semanticsPrecision(format) - 1,
          leastExponent = APFloat::semanticsMinExponent(format);
  int64_t largest = getBits(APFloat::getLargest(format)),
          nan = getBits(APFloat::getQNaN(format));
  bool hasInfinity = APFloat::semanticsHasInf(format),
       hasSign = APFloat::semanticsHasSignedRepr(format);
  /// Then its bits are the NaN's.
  bool lacksNegativeZero = nan == 0x80;
  int64_t shift = kMantissaBits - mantissaBits;
  /// What turns a normal number's shifted bits into an `f32`'s. A format with a
  /// zero gives its lowest exponent to the denormals.
  int64_t rebias = (kBias + leastExponent - (hasSign ? 1 : 0)) << kMantissaBits;
};
} // namespace

static Value multiplyByPowerOfTwo(CodeBuilder &code, Value x,
                                  int64_t exponent) {
  APFloat factor(std::ldexp(1.0F, static_cast<int>(exponent)));
  return arith::MulFOp::create(code, x, createFloat(code, x.getType(), factor));
}

Value td::extendFloat8(CodeBuilder &code, Value narrow) {
  Float8 type(narrow.getType());
  Val bits = toRaw(code, narrow).to(32),
      size = type.hasSign ? bits & 0x7f : bits;
  Val wide = (size << type.shift) + type.rebias;
  if (type.hasSign) {
    Value units = arith::SIToFPOp::create(
        code, withElement(narrow.getType(), code.getF32Type()), Value(size));
    Val denormal =
        toRaw(code, multiplyByPowerOfTwo(
                        code, units, type.leastExponent - type.mantissaBits));
    wide = (size < (int64_t{1} << type.mantissaBits)).select(denormal, wide);
  } else {
    // Its least power of 2 is a denormal `f32`.
    wide = wide.max(int64_t{1} << (kMantissaBits - 1));
  }
  Val isNan =
      type.lacksNegativeZero ? bits.equals(type.nan) : size > type.largest;
  wide = isNan.select(wide.like(kQuietNan), wide);
  if (type.hasInfinity)
    wide = size.equals(type.largest + 1).select(wide.like(kInfinity), wide);
  return fromRaw(code, wide | ((bits ^ size) << 24), code.getF32Type());
}

/// The chip rounds two numbers at a time. It saturates, and drops the sign of a
/// NaN.
Value td::truncateToFloat8OnChip(CodeBuilder &code, Value wide, Type element) {
  Float8 type(element);
  StringAttr intrinsic =
      code.getStringAttr(type.hasInfinity ? "llvm.nvvm.ff.to.e5m2x2.rn"
                                          : "llvm.nvvm.ff.to.e4m3x2.rn");
  bool isVector = isa<VectorType>(wide.getType());
  Val numbers = isVector ? code.wrap(wide) : code.splat(wide, 1);
  int64_t lanes = numbers.getLanes();
  Vals pairs;
  for (int64_t lane = 0; lane < lanes; lane += 2) {
    Value low = code.lane(numbers, lane),
          high = code.lane(numbers, std::min(lane + 1, lanes - 1));
    pairs.push_back(
        code.wrap(LLVM::CallIntrinsicOp::create(
                      code, code.getI16Type(), intrinsic, ValueRange{high, low})
                      .getResult(0)));
  }
  Val narrow =
      code.slice(code.bitcast(code.pack(pairs),
                              code.getLanesType(2 * std::ssize(pairs), 1)),
                 0, lanes);
  narrow = (isVector ? narrow : code.lane(narrow, 0)).to(32);

  // The tie above the largest number goes to the even side.
  int64_t tie = (type.largest << type.shift) + type.rebias +
                (int64_t{1} << (type.shift - 1));
  Val bits = toRaw(code, wide), size = bits & 0x7fffffff;
  Val overflows = size > tie - type.largest % 2;
  narrow = overflows.select(narrow.like(type.largest + 1), narrow);
  if (type.hasInfinity)
    narrow = (size > kInfinity).select(narrow.like(type.nan), narrow);
  return fromRaw(code, (narrow | ((bits >> 24) & 0x80)).to(8), element);
}

Value td::truncateToFloat8(CodeBuilder &code, Value wide, Type element) {
  Float8 type(element);
  Val bits = toRaw(code, wide), size = bits & 0x7fffffff;
  // As upstream defines it, a power of 2 without a sign keeps the exponent.
  if (!type.hasSign)
    return fromRaw(code, (size >> kMantissaBits).to(8), element);

  Val half = size.like((int64_t{1} << (type.shift - 1)) - 1);
  Val normal =
      (size - type.rebias + half + ((size >> type.shift) & 1)) >> type.shift;
  // Adding 2^23 rounds to an integer, and leaves that in the lowest bits.
  Value units =
      multiplyByPowerOfTwo(code, fromRaw(code, size, code.getF32Type()),
                           type.mantissaBits - type.leastExponent);
  Val denormal =
      toRaw(code, arith::AddFOp::create(
                      code, units,
                      createFloat(code, wide.getType(), APFloat(0x1p23F)))) &
      0xff;
  Val narrow = (size < ((kBias + type.leastExponent) << kMantissaBits))
                   .select(denormal, normal);
  narrow =
      (narrow > type.largest)
          .select(narrow.like(type.hasInfinity ? type.largest + 1 : type.nan),
                  narrow);
  narrow = (size > kInfinity).select(narrow.like(type.nan), narrow);
  Val withSign = narrow | ((bits >> 24) & 0x80);
  if (type.lacksNegativeZero)
    withSign = narrow.equals(0).select(narrow, withSign);
  return fromRaw(code, withSign.to(8), element);
}
