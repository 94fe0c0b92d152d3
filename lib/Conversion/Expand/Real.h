//===- Real.h - Floats of the generated code, with operators ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_EXPAND_REAL_H
#define TENSORDIALECT_LIB_CONVERSION_EXPAND_REAL_H

#include "Conversion/Expand/Floats.h"

namespace mlir::td {

inline constexpr double kInf = std::numeric_limits<double>::infinity(),
                        kNotANumber = std::numeric_limits<double>::quiet_NaN();
/// Adding this rounds an f64 to an integer, and leaves that in the lowest bits.
inline constexpr double kRounder64 = 0x1.8p52;
inline constexpr int64_t kFractionBits64 = 52, kBias64 = 1023;

/// A float of the generated code, or a vector of them. LLVM may fuse a product
/// with a sum.
struct Real {
  CodeBuilder *code;
  Value value;

  Real like(double number) const {
    APFloat constant(number);
    bool isInexact = false;
    constant.convert(getFormat(value.getType()), APFloat::rmNearestTiesToEven,
                     &isInexact);
    return {code, createFloat(*code, value.getType(), constant)};
  }
  template <typename OpT, typename... Reals>
  Real apply(Reals... others) const {
    return {code, OpT::create(*code, value, others.value...,
                              arith::FastMathFlags::contract)};
  }
  Real operator+(Real other) const { return apply<arith::AddFOp>(other); }
  Real operator-(Real other) const { return apply<arith::SubFOp>(other); }
  Real operator*(Real other) const { return apply<arith::MulFOp>(other); }
  Real operator/(Real other) const { return apply<arith::DivFOp>(other); }
  Real operator+(double other) const { return *this + like(other); }
  Real operator-(double other) const { return *this - like(other); }
  Real operator*(double other) const { return *this * like(other); }
  Real sqrt() const { return {code, math::SqrtOp::create(*code, value)}; }
  Real abs() const { return apply<math::AbsFOp>(); }
  Real withSignOf(Real other) const { return apply<math::CopySignOp>(other); }

  Val is(arith::CmpFPredicate relation, double bound) const {
    return compare(*code, relation, value, like(bound).value);
  }
  Val isInteger() const {
    return compare(*code, arith::CmpFPredicate::OEQ, value,
                   apply<math::FloorOp>().value);
  }
  Real unless(Val condition, Real other) const {
    return {code,
            arith::SelectOp::create(*code, condition, other.value, value)};
  }
  Real unless(Val condition, double other) const {
    return unless(condition, like(other));
  }
  /// A NaN passes.
  Real clamp(double low, double high) const {
    Real above = unless(is(arith::CmpFPredicate::OLT, low), low);
    return above.unless(above.is(arith::CmpFPredicate::OGT, high), high);
  }

  Val getBits() const { return toRaw(*code, value); }
  Real withBits(Val bits) const {
    return {code, fromRaw(*code, bits, getElementTypeOrSelf(value))};
  }
  Real widen() const {
    Type wide = withElement(value.getType(), code->getF64Type());
    return {code, arith::ExtFOp::create(*code, wide, value)};
  }
  Real narrow() const {
    Type narrow = withElement(value.getType(), code->getF32Type());
    return {code, arith::TruncFOp::create(*code, narrow, value)};
  }
};

/// The sum of `coefficient(k) * x^k` for `k` up to `degree`.
inline Real sumSeries(Real x, int degree,
                      function_ref<double(int)> coefficient) {
  Real sum = x.like(coefficient(degree));
  for (int k = degree - 1; k >= 0; --k)
    sum = sum * x + coefficient(k);
  return sum;
}

inline double overFactorial(int n) { return 1 / std::tgamma(n + 1); }

/// `logarithm`, except where `x` is 0, negative, infinite or a NaN.
inline Real fixLogEdges(Real logarithm, Real x) {
  logarithm = logarithm.unless(x.is(arith::CmpFPredicate::UEQ, kInf), x);
  logarithm = logarithm.unless(x.is(arith::CmpFPredicate::OEQ, 0), -kInf);
  return logarithm.unless(x.is(arith::CmpFPredicate::OLT, 0), kNotANumber);
}

/// `result`, except that the C library computes `op` for each large angle, in
/// its own lane.
inline Real unlessLargeAngle(Real result, Operation *op, Real x) {
  // Up to this, a multiple of the first 33 bits of pi is exact.
  constexpr double kMaxAngle = 0x1p20;
  CodeBuilder &code = *x.code;
  Val isLarge = x.abs().is(arith::CmpFPredicate::OGT, kMaxAngle);
  auto callLibrary = [&] {
    Real exact{&code, code.clone(*op)->getResult(0)};
    return code.wrap(result.unless(isLarge, exact).value);
  };
  return {&code, code.choose(code.isAny(isLarge), callLibrary,
                             [&] { return code.wrap(result.value); })};
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_EXPAND_REAL_H
