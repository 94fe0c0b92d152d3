//===- IntegerOps.cpp - Instructions on integers and bits -----------------===//

#include "Simulator/Interpreter/Lanewise.h"
#include "Simulator/Interpreter/Memory.h"
#include "llvm/ADT/APInt.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

static bool isSigned(const Lane &x) { return x.type().kind == Type::Signed; }

static bool isLess(const Lane &x) {
  return isSigned(x) ? static_cast<int64_t>(x[0]) < static_cast<int64_t>(x[1])
                     : x[0] < x[1];
}

static uint64_t multiplyHigh(const Lane &x) {
  if (x.type().bits < 64)
    return x[0] * x[1] >> x.type().bits;
  APInt a(64, x[0]), b(64, x[1]);
  return (isSigned(x) ? APIntOps::mulhs(a, b) : APIntOps::mulhu(a, b))
      .getZExtValue();
}

/// The hardware does not trap: a division by 0 gives some value.
static uint64_t divide(const Lane &x) {
  if (x[1] == 0)
    return ~uint64_t{0};
  if (!isSigned(x))
    return x[0] / x[1];
  return APInt(64, x[0]).sdiv(APInt(64, x[1])).getZExtValue();
}

/// A shift by the width or more leaves only the sign.
static uint64_t shiftRight(const Lane &x) {
  auto amount = static_cast<uint32_t>(x.raw[1]);
  if (isSigned(x))
    return static_cast<int64_t>(x[0]) >> std::min(amount, 63U);
  return amount < 64 ? x[0] >> amount : 0;
}

template <bool IsLeft, bool Wraps>
static Semantics funnelShift() {
  return lanewise([](const Lane &x) {
    uint64_t amount = Wraps ? x[2] % 32 : std::min<uint64_t>(x[2], 32);
    uint64_t both = x[1] << 32 | x[0];
    return IsLeft ? both << amount >> 32 : both >> amount;
  });
}

static uint64_t extractField(const Lane &x) {
  unsigned bits = x.type().bits;
  unsigned position = x.raw[1] & 0xff, length = x.raw[2] & 0xff;
  if (length == 0)
    return 0;
  if (position >= bits)
    return isSigned(x) ? static_cast<int64_t>(x[0]) >> 63 : 0;
  return Type{x.type().kind, std::min(length, bits - position)}.read(x[0] >>
                                                                     position);
}

static uint64_t insertField(const Lane &x) {
  unsigned position = x.raw[2] & 0xff, length = x.raw[3] & 0xff;
  if (position >= x.type().bits)
    return x[1];
  uint64_t field = maskTrailingOnes<uint64_t>(std::min(length, 64U))
                   << position;
  return (x[1] & ~field) | (x[0] << position & field);
}

/// Each digit of the selector picks a byte; its top bit asks for the sign.
static uint64_t permuteBytes(const Lane &x) {
  uint64_t bytes = x[1] << 32 | x[0], result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    uint64_t digit = x[2] >> 4 * i, byte = bytes >> 8 * (digit & 7) & 0xff;
    result |= ((digit & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static uint64_t convertInteger(const Lane &x) {
  const Type &to = x.instruction.type;
  if (!x.instruction.saturates)
    return to.read(x[0]);
  APInt value = isSigned(x) ? APInt(64, x[0]).sext(65) : APInt(65, x[0]);
  value = to.kind == Type::Signed ? value.truncSSat(to.bits)
          : value.isNegative()    ? APInt(to.bits, 0)
                                  : value.truncUSat(to.bits);
  return to.read(value.getZExtValue());
}

static void pack(const Instruction &move, Registers registers, Mask mask) {
  Type part{Type::Unsigned,
            move.type.bits / static_cast<unsigned>(move.sources.size())};
  forEachLane(mask, [&](unsigned lane) {
    uint64_t whole = 0;
    for (auto [index, source] : enumerate(move.sources))
      whole |= part.read(registers[source][lane]) << index * part.bits;
    registers[move.results[0]][lane] = whole;
  });
}

static void unpack(const Instruction &move, Registers registers, Mask mask) {
  forEachLane(mask, [&](unsigned lane) {
    uint64_t whole = registers[move.sources[0]][lane];
    for (auto [index, result] : enumerate(move.results))
      registers[result][lane] =
          whole >> index * move.type.bits / move.results.size();
  });
}

namespace {
enum class Sum : uint8_t { Add, Subtract, AddLow, AddHigh };
} // namespace

/// A step of a sum that is wider than a register.
template <Sum Kind, bool Reads, bool Writes>
static void carry(const Instruction &step, Registers registers, Mask mask) {
  forEachLane(mask, [&](unsigned id) {
    Lane x{step,
           {registers[step.sources[0]][id], registers[step.sources[1]][id],
            registers[step.sources[2]][id]}};
    Type word{Type::Unsigned, step.type.bits};
    auto widen = [&](uint64_t value) { return APInt(66, word.read(value)); };
    APInt in = widen(Reads ? registers[kCarry][id] : 0), total;
    if (Kind == Sum::Add)
      total = widen(x[0]) + widen(x[1]) + in;
    else if (Kind == Sum::Subtract)
      total = widen(x[0]) - widen(x[1]) - in;
    else
      total = widen(Kind == Sum::AddLow ? x[0] * x[1] : multiplyHigh(x)) +
              widen(x[2]) + in;
    registers[step.results[0]][id] = total.trunc(64).getZExtValue();
    if (Writes)
      registers[kCarry][id] = total[word.bits] ? 1 : 0;
  });
}

static Semantics findCarrySemantics(StringRef name) {
  return StringSwitch<Semantics>(name)
      .Case("add.cc", carry<Sum::Add, false, true>)
      .Case("addc", carry<Sum::Add, true, false>)
      .Case("addc.cc", carry<Sum::Add, true, true>)
      .Case("sub.cc", carry<Sum::Subtract, false, true>)
      .Case("subc", carry<Sum::Subtract, true, false>)
      .Case("subc.cc", carry<Sum::Subtract, true, true>)
      .Case("mad.lo.cc", carry<Sum::AddLow, false, true>)
      .Case("madc.lo", carry<Sum::AddLow, true, false>)
      .Case("madc.lo.cc", carry<Sum::AddLow, true, true>)
      .Case("mad.hi.cc", carry<Sum::AddHigh, false, true>)
      .Case("madc.hi", carry<Sum::AddHigh, true, false>)
      .Case("madc.hi.cc", carry<Sum::AddHigh, true, true>)
      .Default(nullptr);
}

Semantics findIntegerSemantics(StringRef name) {
  return StringSwitch<Semantics>(name)
      .Case("mov", TD_LANE(x.raw[0]))
      .Case("pack", pack)
      .Case("unpack", unpack)
      .Case("selp", TD_LANE(x.raw[(x.raw[2] & 1) ^ 1]))
      .Case("cvt", TD_LANE(convertInteger(x)))
      .Case("cvta", TD_LANE(x[0] + getWindow(x.instruction.space)))
      .Case("cvta.to", TD_LANE(x[0] - getWindow(x.instruction.space)))
      .Case("add", TD_LANE(x[0] + x[1]))
      .Case("sub", TD_LANE(x[0] - x[1]))
      .Cases({"mul.lo", "mul.wide"}, TD_LANE(x[0] * x[1]))
      .Cases({"mad.lo", "mad.wide"}, TD_LANE(x[0] * x[1] + x.raw[2]))
      .Case("mul.hi", TD_LANE(multiplyHigh(x)))
      .Case("mad.hi", TD_LANE(multiplyHigh(x) + x[2]))
      .Case("div", TD_LANE(divide(x)))
      .Case("rem", TD_LANE(x[0] - divide(x) * x[1]))
      .Case("neg", TD_LANE(-x[0]))
      .Case("abs", TD_LANE(x[0] >> 63 != 0 ? -x[0] : x[0]))
      .Case("min", TD_LANE(isLess(x) ? x[0] : x[1]))
      .Case("max", TD_LANE(isLess(x) ? x[1] : x[0]))
      .Case("setp",
            TD_LANE((x.instruction.relation & (x[0] == x[1] ? kEqual
                                               : isLess(x)  ? kLess
                                                            : kGreater)) != 0))
      .Case("and", TD_LANE(x[0] & x[1]))
      .Case("or", TD_LANE(x[0] | x[1]))
      .Case("xor", TD_LANE(x[0] ^ x[1]))
      .Case("not", TD_LANE(~x[0]))
      .Case("shl", TD_LANE(static_cast<uint32_t>(x.raw[1]) < 64
                               ? x[0] << (x.raw[1] & 63)
                               : 0))
      .Case("shr", TD_LANE(shiftRight(x)))
      .Case("shf.l.wrap", funnelShift<true, true>())
      .Case("shf.r.wrap", funnelShift<false, true>())
      .Case("shf.l.clamp", funnelShift<true, false>())
      .Case("shf.r.clamp", funnelShift<false, false>())
      .Case("popc", TD_LANE(std::popcount(x[0])))
      .Case("clz", TD_LANE(x.type().bits - std::bit_width(x[0])))
      .Case("brev", TD_LANE(reverseBits(x[0]) >> (64 - x.type().bits)))
      .Case("bfe", TD_LANE(extractField(x)))
      .Case("bfi", TD_LANE(insertField(x)))
      .Case("prmt", TD_LANE(permuteBytes(x)))
      .Case("prmt.f4e", TD_LANE((x[1] << 32 | x[0]) >> 8 * (x[2] & 3)))
      .Default(findCarrySemantics(name));
}

} // namespace mlir::td::sim
