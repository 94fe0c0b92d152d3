//===- FloatOps.cpp - Instructions on floating-point numbers --------------===//
//
// What PTX rounds exactly is exact here. What it approximates is computed in
// double precision, so it may differ from a GPU in the last bits.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Interpreter/Lanewise.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

static const fltSemantics &getSemantics(const Type &type) {
  if (type.bits == 16)
    return type.kind == Type::Float ? APFloat::IEEEhalf() : APFloat::BFloat();
  return type.bits == 32 ? APFloat::IEEEsingle() : APFloat::IEEEdouble();
}

static RoundingMode getRounding(const Lane &x) {
  static constexpr std::array kModes = {
      RoundingMode::NearestTiesToEven, RoundingMode::TowardZero,
      RoundingMode::TowardNegative, RoundingMode::TowardPositive};
  return kModes[static_cast<size_t>(x.instruction.rounding)];
}

static APFloat flush(const Lane &x, const APFloat &value) {
  return x.instruction.flushesDenormals && value.isDenormal()
             ? APFloat::getZero(value.getSemantics(), value.isNegative())
             : value;
}

static APFloat read(const Lane &x, size_t index) {
  return flush(x,
               APFloat(getSemantics(x.type()), APInt(x.type().bits, x[index])));
}

static double readDouble(const Lane &x, size_t index) {
  if (x.type().bits == 32 && !x.instruction.flushesDenormals)
    return std::bit_cast<float>(static_cast<uint32_t>(x[index]));
  return read(x, index).convertToDouble();
}

/// Rounds to the result's type.
static uint64_t write(const Lane &x, APFloat value) {
  const fltSemantics &semantics = getSemantics(x.instruction.type);
  bool losesInfo = false;
  value.convert(semantics, getRounding(x), &losesInfo);
  if (x.instruction.saturates)
    value = value.isNaN() || value.isNegative()
                ? APFloat::getZero(semantics)
                : minimum(value, APFloat::getOne(semantics));
  return flush(x, value).bitcastToAPInt().getZExtValue();
}

static uint64_t write(const Lane &x, double value) {
  return write(x, APFloat(value));
}

using Operation = APFloat::opStatus (APFloat::*)(const APFloat &, RoundingMode);

static uint64_t apply(const Lane &x, Operation operation) {
  APFloat value = read(x, 0);
  (value.*operation)(read(x, 1), getRounding(x));
  return write(x, value);
}

static uint64_t multiplyAdd(const Lane &x) {
  APFloat value = read(x, 0);
  value.fusedMultiplyAdd(read(x, 1), read(x, 2), getRounding(x));
  return write(x, value);
}

static uint64_t reciprocal(const Lane &x) {
  APFloat value = APFloat::getOne(getSemantics(x.type()));
  value.divide(read(x, 0), getRounding(x));
  return write(x, value);
}

static uint64_t convert(const Lane &x) {
  const Type &to = x.instruction.type;
  if (!x.type().isFloat()) {
    APFloat value(getSemantics(to));
    value.convertFromAPInt(APInt(64, x[0]), x.type().kind == Type::Signed,
                           getRounding(x));
    return write(x, value);
  }
  APFloat value = read(x, 0);
  if (!to.isFloat()) {
    // Both PTX and APFloat clamp to the integer's range.
    APSInt integer(to.bits, /*isUnsigned=*/to.kind != Type::Signed);
    bool isExact = false;
    value.convertToInteger(integer, getRounding(x), &isExact);
    return to.read(integer.getZExtValue());
  }
  if (x.instruction.roundsToInteger)
    value.roundToIntegral(getRounding(x));
  return write(x, value);
}

/// The first source goes to the upper byte.
static uint64_t convertToFloat8Pair(const Lane &x, const fltSemantics &format) {
  auto narrow = [&](APFloat value) -> uint64_t {
    if (value.isNaN())
      return 0x7f;
    bool isNegative = value.isNegative(), losesInfo = false;
    value.convert(format, RoundingMode::NearestTiesToEven, &losesInfo);
    return (value.isFinite() ? value : APFloat::getLargest(format, isNegative))
        .bitcastToAPInt()
        .getZExtValue();
  };
  return narrow(read(x, 0)) << 8 | narrow(read(x, 1));
}

static bool compare(const Lane &x) {
  double a = readDouble(x, 0), b = readDouble(x, 1);
  Outcome outcome = a < b    ? kLess
                    : a == b ? kEqual
                    : a > b  ? kGreater
                             : kUnordered;
  return (x.instruction.relation & outcome) != 0;
}

Semantics findFloatSemantics(StringRef name) {
  return StringSwitch<Semantics>(name)
      .Case("cvt", TD_LANE(convert(x)))
      .Case("cvt.satfinite.e4m3x2",
            TD_LANE(convertToFloat8Pair(x, APFloat::Float8E4M3FN())))
      .Case("cvt.satfinite.e5m2x2",
            TD_LANE(convertToFloat8Pair(x, APFloat::Float8E5M2())))
      .Case("setp", TD_LANE(compare(x)))
      .Case("add", TD_LANE(apply(x, &APFloat::add)))
      .Case("sub", TD_LANE(apply(x, &APFloat::subtract)))
      .Case("mul", TD_LANE(apply(x, &APFloat::multiply)))
      .Case("div", TD_LANE(apply(x, &APFloat::divide)))
      .Cases({"fma", "mad"}, TD_LANE(multiplyAdd(x)))
      .Case("rcp", TD_LANE(reciprocal(x)))
      .Case("neg", TD_LANE(write(x, -read(x, 0))))
      .Case("abs", TD_LANE(write(x, abs(read(x, 0)))))
      .Case("copysign",
            TD_LANE(write(x, APFloat::copySign(read(x, 1), read(x, 0)))))
      .Case("min", TD_LANE(write(x, minimumnum(read(x, 0), read(x, 1)))))
      .Case("max", TD_LANE(write(x, maximumnum(read(x, 0), read(x, 1)))))
      .Case("min.NaN", TD_LANE(write(x, minimum(read(x, 0), read(x, 1)))))
      .Case("max.NaN", TD_LANE(write(x, maximum(read(x, 0), read(x, 1)))))
      .Case("sqrt", TD_LANE(write(x, std::sqrt(readDouble(x, 0)))))
      .Case("rsqrt", TD_LANE(write(x, 1 / std::sqrt(readDouble(x, 0)))))
      .Case("ex2", TD_LANE(write(x, std::exp2(readDouble(x, 0)))))
      .Case("lg2", TD_LANE(write(x, std::log2(readDouble(x, 0)))))
      .Case("sin", TD_LANE(write(x, std::sin(readDouble(x, 0)))))
      .Case("cos", TD_LANE(write(x, std::cos(readDouble(x, 0)))))
      .Case("tanh", TD_LANE(write(x, std::tanh(readDouble(x, 0)))))
      .Default(nullptr);
}

} // namespace mlir::td::sim
