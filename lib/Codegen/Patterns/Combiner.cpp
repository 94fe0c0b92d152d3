//===- Combiner.cpp - Totals, and how two of them combine -----------------===//

#include "Codegen/Patterns/Combiner.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;
using arith::CmpFPredicate;

static Val compare(CodeBuilder &code, CmpFPredicate relation, Value a,
                   Value b) {
  return code.wrap(arith::CmpFOp::create(code, relation, a, b));
}

/// Between the bits of a float and an integer of the same order, either way.
static Val flipNegative(CodeBuilder &code, Val bits) {
  Val sign = code.wrap(
      arith::ShRSIOp::create(code, bits, bits.like(bits.getBits() - 1)));
  return bits ^ (sign >> 1);
}

namespace {
/// The two `f32` of an online total, which is an `i64`.
struct OnlineSum {
  Value most, sum;

  static OnlineSum unpack(CodeBuilder &code, Val total) {
    return {fromRaw(code, (total >> 32).to(32), code.getF32Type()),
            fromRaw(code, total.to(32), code.getF32Type())};
  }
  static Val pack(Val rawMost, Val rawSum) {
    return (rawMost.to(64) << 32) | rawSum.to(64);
  }

  /// The sum of the lesser maximum is scaled down to the greater.
  Val add(CodeBuilder &code, const OnlineSum &other) const {
    auto pick = [&](Val condition, Value a, Value b) -> Value {
      return condition.select(code.wrap(a), code.wrap(b));
    };
    Value gap = math::AbsFOp::create(
        code, arith::SubFOp::create(code, most, other.most));
    // Equal infinities have no difference.
    Val bits = toRaw(code, arith::NegFOp::create(code, gap));
    bits = compare(code, CmpFPredicate::OEQ, most, other.most)
               .select(bits.like(0), bits);
    Value scale =
        math::ExpOp::create(code, fromRaw(code, bits, code.getF32Type()));
    Val wins = compare(code, CmpFPredicate::OGT, most, other.most);
    Value total = math::FmaOp::create(code, pick(wins, other.sum, sum), scale,
                                      pick(wins, sum, other.sum));
    return pack(toRaw(code, pick(wins, most, other.most)), toRaw(code, total));
  }

  /// A maximum that is not finite makes a term, and so the sum, a NaN.
  Val finish(CodeBuilder &code) const {
    Val raw = toRaw(code, sum);
    Value checked = arith::AddFOp::create(
        code, sum, arith::SubFOp::create(code, most, most));
    return raw.equals(0).select(raw, toRaw(code, checked));
  }
};
} // namespace

Combiner::Combiner(AtomicRMWKind operation, Type element, Form wanted)
    : kind(operation), element(element), totalType(element),
      form(Form::Element) {
  using enum AtomicRMWKind;
  if (wanted == Form::Online) {
    form = wanted;
    totalType = IntegerType::get(element.getContext(), 64);
  } else if (wanted == Form::Element || !getSumType(element)) {
    return;
  } else if ((kind == addf || kind == mulf) && !element.isF64()) {
    form = Form::Wide;
    totalType = getSumType(element);
  } else if (wanted == Form::Ordered &&
             (kind == maximumf || kind == minimumf)) {
    form = wanted;
    kind = kind == maximumf ? maxs : mins;
    totalType =
        IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  }
}

int64_t Combiner::getTotalBytes() const { return getElementBytes(totalType); }

Val Combiner::getIdentity(CodeBuilder &code, int64_t lanes) const {
  Value scalar;
  if (form == Form::Online) {
    float least = -std::numeric_limits<float>::infinity();
    scalar =
        OnlineSum::pack(code.i32(std::bit_cast<int32_t>(least)), code.i32(0));
  } else {
    // Only the negative zero leaves both zeros as they are.
    scalar = arith::ConstantOp::create(
        code, kind == AtomicRMWKind::addf
                  ? code.getFloatAttr(totalType, -0.0)
                  : arith::getIdentityValueAttr(kind, totalType, code,
                                                code.getLoc()));
  }
  return lanes == 0 ? code.wrap(scalar) : code.splat(scalar, lanes);
}

Val Combiner::fromElement(CodeBuilder &code, Val raw) const {
  if (form == Form::Online)
    return OnlineSum::pack(raw, raw.like(std::bit_cast<int32_t>(1.0F)));
  Value value = fromRaw(code, raw, element);
  if (form == Form::Wide)
    return code.wrap(arith::ExtFOp::create(
        code, withElement(value.getType(), totalType), value));
  if (form == Form::Element)
    return code.wrap(value);
  // Both ends of the integers are NaNs, and a NaN of either sign must win.
  unsigned bits = raw.getBits();
  int64_t winner =
      kind == AtomicRMWKind::maxs ? llvm::maxIntN(bits) : llvm::minIntN(bits);
  return compare(code, CmpFPredicate::UNO, value, value)
      .select(raw.like(winner), flipNegative(code, raw));
}

Val Combiner::toElement(CodeBuilder &code, Val total) const {
  if (form == Form::Online)
    return OnlineSum::unpack(code, total).finish(code);
  if (form == Form::Ordered)
    return flipNegative(code, total);
  if (form == Form::Element)
    return toRaw(code, total);
  return toRaw(code, arith::TruncFOp::create(
                         code, withElement(total.getType(), element), total));
}

Val Combiner::combine(CodeBuilder &code, Val a, Val b) const {
  if (form == Form::Online)
    return OnlineSum::unpack(code, a).add(code, OnlineSum::unpack(code, b));
  return code.wrap(arith::getReductionOp(kind, code, code.getLoc(), a, b));
}

Val Combiner::combineLanes(CodeBuilder &code, Val totals) const {
  for (int64_t half = totals.getLanes() / 2; half > 0; half /= 2)
    totals = combine(code, code.slice(totals, 0, half),
                     code.slice(totals, half, half));
  return code.lane(totals, 0);
}

Val Combiner::load(CodeBuilder &code, Ptr place, bool isVolatile) const {
  Type raw = code.getIntegerType(8 * getTotalBytes());
  return code.wrap(fromRaw(
      code, isVolatile ? place.loadVolatile(raw) : place.load(raw), totalType));
}

void Combiner::store(CodeBuilder &code, Ptr place, Val total) const {
  place.store(toRaw(code, total), getTotalBytes());
}
