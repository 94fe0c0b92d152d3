//===- ExpandOps.cpp - The ops that a back end lacks ----------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Conversion/Expand/Floats.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::td {
#define GEN_PASS_DEF_EXPANDOPSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using arith::CmpFPredicate;

/// Upstream's expansion takes the two zeros for equal.
static Value expandExtremum(CodeBuilder &code, Value a, Value b,
                            bool isMaximum) {
  Type element = getElementTypeOrSelf(a);
  if (element.getIntOrFloatBitWidth() > 8 &&
      isInGpuKernel(&*code.getInsertionPoint())) {
    if (isMaximum)
      return LLVM::MaximumOp::create(code, a, b);
    return LLVM::MinimumOp::create(code, a, b);
  }
  // Against a constant it is one comparison, which a CPU has an instruction
  // for.
  if (APFloat bound(0.0);
      matchPattern(b, m_ConstantFloat(&bound)) && !bound.isNaN()) {
    bool takesTies = bound.isZero() && bound.isNegative() != isMaximum;
    CmpFPredicate loses =
        isMaximum ? (takesTies ? CmpFPredicate::OLE : CmpFPredicate::OLT)
                  : (takesTies ? CmpFPredicate::OGE : CmpFPredicate::OGT);
    return arith::SelectOp::create(code, compare(code, loses, a, b), b, a);
  }
  Val x = toRaw(code, a), y = toRaw(code, b);
  Val wins =
      compare(code, isMaximum ? CmpFPredicate::OGT : CmpFPredicate::OLT, a, b) |
      compare(code, CmpFPredicate::UNO, a, a);
  Val other = compare(code, CmpFPredicate::OEQ, a, b)
                  .select(isMaximum ? x & y : x | y, y);
  return fromRaw(code, wins.select(x, other), element);
}

static Value testClass(CodeBuilder &code, Operation *op) {
  Value x = op->getOperand(0);
  if (isa<math::IsNaNOp>(op))
    return compare(code, CmpFPredicate::UNO, x, x);
  const llvm::fltSemantics &format = getFormat(x.getType());
  Value size = math::AbsFOp::create(code, x),
        largest = createFloat(code, x.getType(), APFloat::getLargest(format));
  if (isa<math::IsInfOp>(op))
    return compare(code, CmpFPredicate::OGT, size, largest);
  Val isFinite = compare(code, CmpFPredicate::OLE, size, largest);
  if (isa<math::IsFiniteOp>(op))
    return isFinite;
  return isFinite &
         compare(code, CmpFPredicate::OGE, size,
                 createFloat(code, x.getType(),
                             APFloat::getSmallestNormalized(format)));
}

/// By squaring. A negative power is 0, unless its base is 1 or -1.
static Value raiseInteger(CodeBuilder &code, Val base, Val exponent) {
  Val isFraction = (exponent < 0) & base.differs(1) & base.differs(-1);
  Val rest = (exponent < 0).select(exponent & 1, exponent);
  auto square = [](Vals state) -> Vals {
    Val power = state[0], factor = state[1], bits = state[2];
    return {(bits & 1).differs(0).select(power * factor, power),
            factor * factor, bits / 2};
  };
  if (getElementTypeOrSelf(base.getType()).isInteger(1))
    return base | exponent.equals(0);
  Vals state = {base.like(1), base, rest};
  if (APInt known; matchPattern(Value(rest), m_ConstantInt(&known))) {
    for (unsigned step = 0; step < known.getActiveBits(); ++step)
      state = square(state);
  } else {
    // A lane that holds no element must not make the branch undefined.
    state[2] =
        code.wrap(LLVM::FreezeOp::create(code, Value(toRaw(code, rest))));
    state = code.loopWhile(
        state, [&](Vals now) { return code.isAny(now[2].differs(0)); }, square);
  }
  return isFraction.select(base.like(0), state[0]);
}

/// No float holds every exponent, so the sign comes from the integer.
static Value raiseFloat(CodeBuilder &code, Value base, Val exponent) {
  if (APInt known; matchPattern(Value(exponent), m_ConstantInt(&known)) &&
                   known.sge(2) && known.sle(3) &&
                   getElementTypeOrSelf(base).getIntOrFloatBitWidth() >= 32) {
    Value square = arith::MulFOp::create(code, base, base);
    return known == 2 ? square : arith::MulFOp::create(code, square, base);
  }
  Type type = withElement(base.getType(), code.getF64Type());
  Value wide =
      type == base.getType() ? base : arith::ExtFOp::create(code, type, base);
  Value size = math::PowFOp::create(
      code, math::AbsFOp::create(code, wide),
      arith::SIToFPOp::create(code, wide.getType(), Value(exponent)));
  Value power = arith::SelectOp::create(
      code, exponent.to(1), math::CopySignOp::create(code, size, wide), size);
  if (wide == base)
    return power;
  return arith::TruncFOp::create(code, base.getType(), power);
}

/// LLVM takes a rounding mode as a promise about the thread's, and rounds to
/// nearest. The right value is that one, or its neighbour on the other side.
static Value roundByMode(CodeBuilder &code, arith::TruncFOp op,
                         arith::RoundingMode mode) {
  using Mode = arith::RoundingMode;
  Value exact = op.getIn();
  Value nearest = arith::TruncFOp::create(code, op.getType(), exact);
  if (mode == Mode::to_nearest_even)
    return nearest;
  Type element = getElementTypeOrSelf(nearest);
  Value size = math::AbsFOp::create(code, exact);
  auto getSize = [&](Val bits) -> Value {
    return math::AbsFOp::create(
        code, arith::ExtFOp::create(code, exact.getType(),
                                    fromRaw(code, bits, element)));
  };
  Val bits = toRaw(code, nearest);
  Val isShort = compare(code, CmpFPredicate::OLT, getSize(bits), size);
  Val smaller = compare(code, CmpFPredicate::OGT, getSize(bits), size)
                    .select(bits - 1, bits),
      larger = isShort.select(bits + 1, bits);
  Val isNegative = toRaw(code, exact) < 0;
  if (mode == Mode::to_nearest_away) {
    Val isTie = compare(code, CmpFPredicate::OEQ,
                        arith::SubFOp::create(code, size, getSize(bits)),
                        arith::SubFOp::create(code, getSize(larger), size));
    return fromRaw(code, isTie.select(larger, bits), element);
  }
  return fromRaw(code,
                 mode == Mode::toward_zero ? smaller
                 : mode == Mode::upward    ? isNegative.select(smaller, larger)
                                           : isNegative.select(larger, smaller),
                 element);
}

/// The new results of `op`; none if it stays.
static SmallVector<Value> expand(CodeBuilder &code, Operation *op) {
  using Results = SmallVector<Value>;
  return TypeSwitch<Operation *, Results>(op)
      .Case<arith::MaximumFOp, arith::MinimumFOp>([&](auto extremum) {
        return Results{expandExtremum(code, extremum.getLhs(),
                                      extremum.getRhs(),
                                      isa<arith::MaximumFOp>(op))};
      })
      .Case([&](math::ClampFOp clamp) {
        Value capped = expandExtremum(code, clamp.getValue(), clamp.getMax(),
                                      /*isMaximum=*/false);
        return Results{
            expandExtremum(code, capped, clamp.getMin(), /*isMaximum=*/true)};
      })
      .Case<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp, math::IsNormalOp>(
          [&](Operation *) { return Results{testClass(code, op)}; })
      .Case([&](math::AbsIOp abs) {
        Val x = code.wrap(abs.getOperand());
        return Results{x.max(x.like(0) - x)};
      })
      .Case([&](math::SincosOp both) {
        return Results{math::SinOp::create(code, both.getOperand()),
                       math::CosOp::create(code, both.getOperand())};
      })
      .Case([&](math::IPowIOp power) {
        return Results{raiseInteger(code, code.wrap(power.getLhs()),
                                    code.wrap(power.getRhs()))};
      })
      .Case([&](math::FPowIOp power) {
        return Results{
            raiseFloat(code, power.getLhs(), code.wrap(power.getRhs()))};
      })
      .Case([&](arith::TruncFOp narrow) {
        std::optional<arith::RoundingMode> mode = narrow.getRoundingmode();
        return mode ? Results{roundByMode(code, narrow, *mode)} : Results();
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](Operation *) {
        // NVPTX converts to one bit by a test that is the wrong way round.
        Type type = op->getResult(0).getType();
        if (!getElementTypeOrSelf(type).isInteger(1))
          return Results();
        Value wide = arith::FPToSIOp::create(
            code, withElement(type, code.getI32Type()), op->getOperand(0));
        return Results{code.wrap(wide).to(1)};
      })
      .Case([&](arith::AddUIExtendedOp add) {
        // Upstream's lowering leaves an `index` as it is.
        Value sum = arith::AddIOp::create(code, add.getLhs(), add.getRhs());
        return Results{sum,
                       arith::CmpIOp::create(code, arith::CmpIPredicate::ult,
                                             sum, add.getLhs())};
      })
      .Default(Results());
}

namespace {
struct ExpandOps : td::impl::ExpandOpsPassBase<ExpandOps> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    arith::populateExpandScalingExtTruncPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
    getOperation()->walk([](Operation *op) {
      if (!computesOnNumbers(op))
        return;
      CodeBuilder code(op->getLoc());
      code.setInsertionPoint(op);
      if (SmallVector<Value> results = expand(code, op); !results.empty()) {
        op->replaceAllUsesWith(results);
        op->erase();
      }
    });
  }
};
} // namespace
