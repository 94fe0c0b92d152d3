//===- Doubles.cpp - Elementary functions to the digits of f64 ------------===//
//
// Taylor series on a reduced argument, in which the first term is added last.
// `pow` and `log10` are left to the C library: exact results, such as those of
// the powers of 10, would need more digits than f64 has.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Expand/Doubles.h"

#include "llvm/ADT/TypeSwitch.h"

#include <array>
#include <numbers>

using namespace mlir;
using namespace mlir::td;
using Relation = arith::CmpFPredicate;

/// The first one's product with an exponent is exact.
static constexpr double kHeadOfLn2 = 0x1.62e42feep-1,
                        kRestOfLn2 = 0x1.a39ef35793c76p-33;

namespace {
/// The number `2^exponent * (1 + excess)`, whose exponent is whole.
struct Exponential {
  Real exponent, excess;

  /// Of `x` within 1,100 doublings of 0.
  static Exponential ofNatural(Real x) {
    Real n = roundToWhole(x * std::numbers::log2e);
    Real r = n * -kHeadOfLn2 + x;
    return {n, sumExcess(n * -kRestOfLn2 + r)};
  }
  static Exponential ofBinary(Real x) {
    Real n = roundToWhole(x);
    return {n, sumExcess((x - n) * std::numbers::ln2)};
  }

  /// Times `2^shift`. In two steps, each power of 2 is a normal number.
  Real get(double shift = 0) const {
    Real first = roundToWhole(exponent * 0.5);
    Real power = raiseTwo(first), rest = raiseTwo(exponent - first + shift);
    // A product that underflows takes a CPU a hundred cycles.
    constexpr double kLeast = -1075;
    return (power * excess + power) *
           rest.unless(exponent.is(Relation::OLT, kLeast), 0);
  }
  /// For an exponent from -1000 on. Half of it does not overflow too early.
  Real getLessOne() const {
    Real half = raiseTwo(exponent - 1);
    Real result = (half * excess + (half - 0.5)) * 2;
    return result.unless(exponent.is(Relation::OEQ, 0), excess);
  }

private:
  static Real roundToWhole(Real x) { return x + kRounder64 - kRounder64; }
  static Real raiseTwo(Real n) {
    return n.withBits((n + (kRounder64 + kBias64)).getBits()
                      << kFractionBits64);
  }
  static Real sumExcess(Real r) {
    return sumSeries(r, 11, [](int k) { return overFactorial(k + 2); }) *
               (r * r) +
           r;
  }
};
} // namespace

static Real emitDoubleExpm1(Real x) {
  return Exponential::ofNatural(x.clamp(-40, 710)).getLessOne().withSignOf(x);
}

static Real emitDoubleTanh(Real x) {
  Real excess = Exponential::ofNatural(x.abs().clamp(0, 20) * 2).getLessOne();
  return (excess / (excess + 2)).withSignOf(x);
}

static Real emitHyperbolic(Real x, bool isCosine) {
  Real size = x.abs();
  auto exponential = Exponential::ofNatural(size.clamp(0, 711));
  Real half = exponential.get(-1);
  if (isCosine)
    return x.like(0.25) / half + half;
  Real excess = exponential.getLessOne();
  Real sine = (excess / (excess + 1) + excess) * 0.5;
  return sine.unless(size.is(Relation::OGT, 20), half).withSignOf(x);
}

/// A positive `x` is `2^k * (1 + f)`, and `ln(1 + f)` is `f - less`.
static std::array<Real, 3> splitLog(Real x) {
  constexpr auto kOne = std::bit_cast<int64_t>(1.0),
                 kLeast = std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  Val isDenormal = x.is(Relation::OLT, std::numeric_limits<double>::min());
  Val bits = x.unless(isDenormal, x * 0x1p54).getBits();
  Val biased = (bits + (kOne - kLeast)) >> kFractionBits64;
  Real f = x.withBits(bits + kOne - (biased << kFractionBits64)) - 1;
  Real k = x.withBits(biased | std::bit_cast<int64_t>(kRounder64)) -
           (kRounder64 + kBias64);
  Real s = f / (f + 2), square = s * s;
  Real series = sumSeries(square, 9, [](int n) { return 2.0 / (2 * n + 3); });
  return {k.unless(isDenormal, k - 54), f, (f - series * square) * s};
}

/// `lost` is a small number that is added to the logarithm.
static Real emitDoubleLog(Real x, Real lost) {
  auto [k, f, less] = splitLog(x);
  Real small = less - (k * kRestOfLn2 + lost);
  return fixLogEdges(k * kHeadOfLn2 + (f - small), x);
}

static Real emitDoubleLog2(Real x) {
  auto [k, f, less] = splitLog(x);
  return fixLogEdges((f - less) * std::numbers::log2e + k, x);
}

static Real emitDoubleLog1p(Real x) {
  Real sum = x + 1;
  return emitDoubleLog(sum, (x - (sum - 1)) / sum).withSignOf(x);
}

/// The angle is a number of quarter turns, and a rest of at most half of one.
static Real emitDoubleCircular(Operation *op, Real x) {
  // All but the last have 33 bits.
  constexpr std::array kQuarterTurn = {0x1.921fb544p+0, 0x1.0b4611a6p-34,
                                       0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
  Real rounded = x * (2 * std::numbers::inv_pi) + kRounder64;
  Real quarters = rounded - kRounder64, r = x;
  for (double part : kQuarterTurn)
    r = r - quarters * part;
  Real square = r * r;
  auto sumFrom = [&](int first) {
    return sumSeries(square, 7,
                     [&](int k) {
                       return std::pow(-1, k + 1) *
                              overFactorial(2 * k + first);
                     }) *
           square;
  };
  Real sine = (sumFrom(3) * r + r).withSignOf(r), cosine = sumFrom(2) + 1;
  Val turns = rounded.getBits() + (isa<math::CosOp>(op) ? 1 : 0);
  Val isEven = (turns & 1).equals(0);
  Real result = cosine.unless(isEven, sine);
  Val sign = (turns >> 1) << 63;
  if (isa<math::TanOp>(op)) {
    result = result / sine.unless(isEven, cosine);
    sign = turns << 63;
  }
  return unlessLargeAngle(x.withBits(result.getBits() ^ sign), op, x);
}

/// `degree` is that of the series, which has less to do for an f32.
static Real emitAngle(Real y, Real x, int degree) {
  Val isSteep = compare(*x.code, Relation::OGT, y.abs().value, x.abs().value);
  Real small = y.abs().unless(isSteep, x.abs());
  Real large = x.abs().unless(isSteep, y.abs());
  // Two zeros lie on the axis, and two infinities on the diagonal.
  Val isInfinite = small.is(Relation::OEQ, kInf);
  large = large.unless(large.is(Relation::OEQ, 0), 1);
  Real ratio =
      (small / large).unless(isInfinite & large.is(Relation::OEQ, kInf), 1);
  // Above this, the angle is measured from the diagonal.
  Val isHigh = ratio.is(Relation::OGT, std::numbers::sqrt2 - 1);
  Real t = ratio.unless(isHigh, (ratio - 1) / (ratio + 1)), square = t * t;
  Real series = sumSeries(
      square, degree, [](int k) { return std::pow(-1, k + 1) / (2 * k + 3); });
  Real angle = series * square * t + t;
  angle = angle.unless(isHigh, angle + std::numbers::pi / 4);
  angle = angle.unless(isSteep, x.like(std::numbers::pi / 2) - angle);
  Val isLeft = x.like(1).withSignOf(x).is(Relation::OLT, 0);
  return angle.unless(isLeft, x.like(std::numbers::pi) - angle).withSignOf(y);
}

/// `ln(1 + near)`, or where `size` is too large to be squared, `ln(2 * size)`.
static Real emitArea(Real size, Real near) {
  Val isLarge = size.is(Relation::OGT, 0x1p28);
  Real area = emitDoubleLog1p(near.unless(isLarge, size - 1));
  return area.unless(isLarge, area + std::numbers::ln2);
}

Real td::emitComposedFunction(Operation *op, Real x) {
  if (!isa<math::SinhOp, math::CoshOp, math::AsinOp, math::AcosOp, math::AtanOp,
           math::Atan2Op, math::AsinhOp, math::AcoshOp, math::AtanhOp>(op))
    return {x.code, nullptr};
  bool isNarrow = getElementTypeOrSelf(x.value).isF32();
  int degree = isNarrow ? 8 : 19;
  x = isNarrow ? x.widen() : x;
  Real size = x.abs(), one = x.like(1);
  auto findLeg = [&] { return ((one - x) * (one + x)).sqrt(); };
  Real result =
      TypeSwitch<Operation *, Real>(op)
          .Case<math::SinhOp, math::CoshOp>([&](Operation *) {
            return emitHyperbolic(x, isa<math::CoshOp>(op));
          })
          .Case([&](math::AsinOp) { return emitAngle(x, findLeg(), degree); })
          .Case([&](math::AcosOp) { return emitAngle(findLeg(), x, degree); })
          .Case([&](math::AtanOp) { return emitAngle(x, one, degree); })
          .Case([&](math::Atan2Op angle) {
            Real run{x.code, angle.getRhs()};
            return emitAngle(x, isNarrow ? run.widen() : run, degree);
          })
          .Case([&](math::AsinhOp) {
            Real square = x * x;
            return emitArea(size, square / ((square + 1).sqrt() + 1) + size)
                .withSignOf(x);
          })
          .Case([&](math::AcoshOp) {
            Real area = emitArea(x, ((x - 1) * (x + 1)).sqrt() + (x - 1));
            return area.unless(x.is(Relation::OLT, 1), kNotANumber);
          })
          .Case([&](math::AtanhOp) {
            return (emitDoubleLog1p((size + size) / (one - size)) * 0.5)
                .withSignOf(x);
          });
  return isNarrow ? result.narrow() : result;
}

Real td::emitDoubleFunction(Operation *op, Real x) {
  return TypeSwitch<Operation *, Real>(op)
      .Case([&](math::ExpOp) {
        return Exponential::ofNatural(x.clamp(-746, 710)).get();
      })
      .Case([&](math::Exp2Op) {
        return Exponential::ofBinary(x.clamp(-1076, 1025)).get();
      })
      .Case([&](math::ExpM1Op) { return emitDoubleExpm1(x); })
      .Case([&](math::TanhOp) { return emitDoubleTanh(x); })
      .Case([&](math::LogOp) { return emitDoubleLog(x, x.like(0)); })
      .Case([&](math::Log2Op) { return emitDoubleLog2(x); })
      .Case([&](math::Log1pOp) { return emitDoubleLog1p(x); })
      .Case<math::SinOp, math::CosOp, math::TanOp>(
          [&](Operation *) { return emitDoubleCircular(op, x); })
      .Default([&](Operation *) { return emitComposedFunction(op, x); });
}
