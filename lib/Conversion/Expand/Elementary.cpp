//===- Elementary.cpp - Exponentials, logarithms and sines of f32 ---------===//
//
// Upstream's polynomials flush denormals, and lose all digits of a large angle.
// Those here are Taylor series on a reduced argument. `exp`, `log` and `tanh`
// are summed in f32, for speed. The others are summed in f64 and rounded once,
// so a result that f32 can hold is exact.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Expand/Elementary.h"

#include "Conversion/Expand/Doubles.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::td;
using Relation = arith::CmpFPredicate;

/// As `kRounder64`.
static constexpr float kRounder32 = 0x1.8p23;
static constexpr int64_t kFractionBits32 = 23, kBias32 = 127;
/// Its few digits make the product with an exponent exact in f32.
static constexpr double kRoughLn2 = 0x1.62ep-1;

/// For an f32: `exp(x)` is `exp(r) * 2^n`, with `r` within half of `ln 2`. The
/// lowest bits of the second result hold `n + bias`.
static std::pair<Real, Val> splitExp(Real x, int64_t bias) {
  double rounder = kRounder32 + static_cast<double>(bias);
  Real rounded = x * std::numbers::log2e + rounder, n = rounded - rounder;
  Real r = n * -kRoughLn2 + x;
  r = n * (kRoughLn2 - std::numbers::ln2) + r;
  return {sumSeries(r, 7, overFactorial), rounded.getBits()};
}

static Val shiftSigned(CodeBuilder &code, Val bits, int64_t count) {
  return code.wrap(arith::ShRSIOp::create(code, bits, bits.like(count)));
}

static Real emitExp(Real x) {
  // Beyond these bounds the result is 0 or infinite.
  constexpr double kLeast = -104, kMost = 89;
  auto [factor, exponents] = splitExp(x.clamp(kLeast, kMost), 2 * kBias32);
  // In two steps, each power of 2 is a normal number.
  Val first = (exponents << (kFractionBits32 - 1)) & -(1 << kFractionBits32);
  Val second = (exponents << kFractionBits32) - first;
  // A product that underflows takes a CPU a hundred cycles, and a masked
  // softmax is full of them.
  return factor * x.withBits(first).unless(x.is(Relation::OLT, kLeast), 0) *
         x.withBits(second);
}

/// Of `x^(2k + 1)` in the series of `tanh`, whose derivative is `1 - tanh^2`.
static double getTanhCoefficient(int k) {
  double square = 0;
  for (int first : llvm::seq(k))
    square += getTanhCoefficient(first) * getTanhCoefficient(k - 1 - first);
  return k == 0 ? 1 : -square / (2 * k + 1);
}

static Real emitTanh(Real x) {
  Real size = x.abs(), square = size * size;
  Real series =
      sumSeries(square, 7, [](int k) { return getTanhCoefficient(k + 1); });
  Real near = series * square * size + size;

  // The result is 1 from 9.1 on.
  size = size.unless(size.is(Relation::OGT, 10), 10);
  auto [factor, exponent] = splitExp(size + size, kBias32);
  Real sum = factor * x.withBits(exponent << kFractionBits32) + 1;
  Real far = x.like(-2) / sum + 1;
  // Below a result of one half, the difference would lose digits.
  return far.unless(size.is(Relation::OLT, 0.55), near).withSignOf(x);
}

/// For an f64: `2^t` is `power + power * excess`, within the range of f32.
static std::pair<Real, Real> splitExp2(Real t) {
  t = t.clamp(-160, 130);
  Real rounded = t + kRounder64, r = t - (rounded - kRounder64);
  Real series = sumSeries(r, 7, [](int k) {
    return std::pow(std::numbers::ln2, k + 1) * overFactorial(k + 1);
  });
  return {t.withBits((rounded.getBits() + kBias64) << kFractionBits64),
          series * r};
}

static Real emitWideExp2(Real t) {
  auto [power, excess] = splitExp2(t);
  return power * excess + power;
}

static Real emitExpm1(Real x) {
  auto [power, excess] = splitExp2(x.widen() * std::numbers::log2e);
  Real whole = power - 1;
  return (power * excess + whole).narrow().withSignOf(x);
}

/// The logarithm to `base` of an f64 that is normal, finite and positive. It is
/// `2^k * m`, with `m` near 1, and `ln m` is `2 atanh((m - 1) / (m + 1))`.
/// `lessOne` is `x - 1`, where that has digits which `x` lacks.
static Real emitWideLog(Real x, double base,
                        std::optional<Real> lessOne = std::nullopt) {
  constexpr auto kOne = std::bit_cast<int64_t>(1.0),
                 kLeast = std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  Val bits = x.getBits(), biased = (bits + (kOne - kLeast)) >> kFractionBits64;
  Real f = x.withBits(bits + kOne - (biased << kFractionBits64)) - 1;
  if (lessOne)
    f = f.unless(biased.equals(kBias64), *lessOne);
  // Few CPUs convert a vector of 64-bit integers.
  Real k = x.withBits(biased | std::bit_cast<int64_t>(kRounder64)) -
           (kRounder64 + kBias64);
  Real s = f / (f + 2);
  Real series = sumSeries(
      s * s, 5, [&](int n) { return 2 / ((2 * n + 1) * std::log(base)); });
  Real whole = k * (1 / std::log2(base));
  return series * s + whole;
}

/// The same series in f32. With `f` for `m - 1`, `ln m` is `f` less a small
/// number, whose own error hardly shows.
static Real emitNaturalLog(Real x) {
  constexpr auto kLeast =
      std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  Val isDenormal = x.is(Relation::OLT, std::numeric_limits<float>::min());
  Val bits = x.unless(isDenormal, x * 0x1p24).getBits();
  Val exponent = shiftSigned(*x.code, bits - kLeast, kFractionBits32);
  Real f = x.withBits(bits - (exponent << kFractionBits32)) - 1;
  Real k{x.code, arith::SIToFPOp::create(*x.code, x.value.getType(), exponent)};
  k = k.unless(isDenormal, k - 24);

  Real s = f / (f + 2), square = s * s;
  Real series = sumSeries(square, 3, [](int n) { return 2.0 / (2 * n + 3); });
  Real less = (f - series * square) * s;
  less = k * (kRoughLn2 - std::numbers::ln2) + less;
  Real rest = f - less;
  return fixLogEdges(k * kRoughLn2 + rest, x);
}

static Real emitLog(Real x, double base) {
  return fixLogEdges(emitWideLog(x.widen(), base).narrow(), x);
}

static Real emitLog1p(Real x) {
  Real wide = x.widen();
  Real logarithm = emitWideLog(wide + 1, std::numbers::e, wide).narrow();
  return fixLogEdges(logarithm, x + 1).withSignOf(x);
}

/// Both are f64, and `x` was an f32. The special cases are those of C.
static Real emitPow(Real x, Real y) {
  Real size = x.abs();
  Real logarithm = fixLogEdges(emitWideLog(size, 2), size);
  Real power = emitWideExp2(logarithm * y);
  power = power.unless(
      size.is(Relation::OEQ, 1) & y.abs().is(Relation::OEQ, kInf), 1);

  Val isWhole = y.isInteger(), isEven = (y * 0.5).isInteger();
  power = power.unless(isWhole & isEven.equals(0), power.withSignOf(x));
  Val isNegative = x.is(Relation::OLT, 0);
  isNegative = isNegative & x.is(Relation::OGT, -kInf);
  power = power.unless(isNegative & isWhole.equals(0), kNotANumber);
  Val isOne = x.is(Relation::OEQ, 1);
  return power.unless(isOne | y.is(Relation::OEQ, 0), 1).narrow();
}

/// For an f64, which is `n * pi + r`, or for a cosine `(n + 1/2) * pi + r`.
/// Either result is the sine of `r`, with a sign that follows from `n`.
static Real emitWideSine(Real x, bool isCosine) {
  // The first one's products with `n` are exact.
  constexpr double kRoughPi = 0x1.921fb54p+1, kRestOfPi = 0x1.10b4611a62633p-29;
  Real turns = x * std::numbers::inv_pi;
  Real rounded = (isCosine ? turns - 0.5 : turns) + kRounder64;
  turns = rounded - kRounder64;
  if (isCosine)
    turns = turns + 0.5;
  Real r = x - turns * kRoughPi;
  r = r - turns * kRestOfPi;
  Real sine = r * sumSeries(r * r, 6, [](int k) {
                return std::pow(-1, k) * overFactorial(2 * k + 1);
              });
  Val sign = (rounded.getBits() + (isCosine ? 1 : 0)) << 63;
  return sine.withBits(sine.getBits() ^ sign);
}

static Real emitCircular(Operation *op, Real x) {
  Real wide = x.widen(), result = emitWideSine(wide, isa<math::CosOp>(op));
  if (isa<math::TanOp>(op))
    result = result / emitWideSine(wide, /*isCosine=*/true);
  return unlessLargeAngle(result.narrow(), op, x);
}

/// The type of a scalar, or of the lanes of a plain vector.
static Type getLaneType(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector && vector.getRank() == 1 && !vector.isScalable()
             ? vector.getElementType()
             : value.getType();
}

static bool isSingle(Value value) { return getLaneType(value).isF32(); }

/// The power of an f32 by an f64 that `rounding` makes an f32 again, or null.
static math::PowFOp findWidePower(arith::TruncFOp rounding) {
  auto power = rounding.getIn().getDefiningOp<math::PowFOp>();
  auto base = power ? power.getLhs().getDefiningOp<arith::ExtFOp>() : nullptr;
  return base && isSingle(base.getIn()) && power->hasOneUse() &&
                 getElementTypeOrSelf(power).isF64() &&
                 !rounding.getRoundingmode()
             ? power
             : nullptr;
}

static void expandFunction(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1 ||
      !isa<Float32Type, Float64Type>(getLaneType(op->getResult(0))))
    return;
  CodeBuilder code(op->getLoc());
  code.setInsertionPoint(op);
  Real x{&code, op->getOperand(0)};
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if (math::PowFOp power = rounding ? findWidePower(rounding) : nullptr) {
    rounding.replaceAllUsesWith(
        emitPow({&code, power.getLhs()}, {&code, power.getRhs()}).value);
    rounding.erase();
    return power.erase();
  }
  Real result =
      !isSingle(op->getResult(0))
          ? emitDoubleFunction(op, x)
          : TypeSwitch<Operation *, Real>(op)
                .Case([&](math::ExpOp) { return emitExp(x); })
                .Case([&](math::Exp2Op) {
                  return emitWideExp2(x.widen()).narrow();
                })
                .Case([&](math::ExpM1Op) { return emitExpm1(x); })
                .Case([&](math::LogOp) { return emitNaturalLog(x); })
                .Case([&](math::TanhOp) { return emitTanh(x); })
                .Case([&](math::Log2Op) { return emitLog(x, 2); })
                .Case([&](math::Log10Op) { return emitLog(x, 10); })
                .Case([&](math::Log1pOp) { return emitLog1p(x); })
                .Case([&](math::PowFOp power) {
                  Real base = x.widen();
                  return emitPow(base, Real{&code, power.getRhs()}.widen());
                })
                .Case<math::SinOp, math::CosOp, math::TanOp>(
                    [&](Operation *) { return emitCircular(op, x); })
                .Default(
                    [&](Operation *) { return emitComposedFunction(op, x); });
  if (!result.value)
    return;
  op->getResult(0).replaceAllUsesWith(result.value);
  op->erase();
}

void td::expandElementaryFunctions(Operation *root) {
  root->walk(expandFunction);
}
