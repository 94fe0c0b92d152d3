//===- Decode.cpp - From a mnemonic to what it does -----------------------===//

#include "Simulator/Interpreter/Lanewise.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

std::optional<Type> Type::parse(StringRef name) {
  if (name == "pred")
    return Type{Unsigned, 1};
  Type type;
  type.isPair = name.consume_back("x2");
  if (name.consume_front("bf"))
    type.kind = BrainFloat;
  else if (name.consume_front("f"))
    type.kind = Float;
  else if (name.consume_front("s"))
    type.kind = Signed;
  else if (!name.consume_front("u") && !name.consume_front("b"))
    return std::nullopt;
  if (name.getAsInteger(10, type.bits) ||
      !is_contained({8U, 16U, 32U, 64U}, type.bits))
    return std::nullopt;
  return type;
}

template <typename Enum>
static bool setFrom(ArrayRef<StringRef> names, StringRef word, Enum &value) {
  const StringRef *found = find(names, word);
  if (found != names.end())
    value = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

/// Returns false if `word` is none of the modifiers that all forms share.
static bool applyModifier(StringRef word, Instruction &instruction) {
  if (word == "ftz")
    return instruction.flushesDenormals = true;
  if (word == "nc")
    return instruction.isReadOnly = true;
  if (word == "volatile")
    return instruction.isVolatile = true;
  if (word == "sat")
    return instruction.saturates = true;
  if (setFrom({"rni", "rzi", "rmi", "rpi"}, word, instruction.rounding))
    return instruction.roundsToInteger = true;
  // The position in this list is the relation's set of outcomes.
  return setFrom({"", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                  "equ", "leu", "gtu", "neu", "geu"},
                 word, instruction.relation) ||
         setFrom({"rn", "rz", "rm", "rp"}, word, instruction.rounding) ||
         setFrom({"", "global", "shared", "local", "param"},
                 word == "const" ? "global" : word, instruction.space) ||
         // These make no difference to an interpreter.
         is_contained({"sync", "aligned", "uni", "approx", "full", "v2", "v4",
                       "cta", "gpu", "sys", "gl", "relaxed", "acq_rel", "sc",
                       "noftz"},
                      word);
}

/// The first source is the address. While `compute` runs, the old value takes
/// its place.
static bool decodeAtomic(StringRef operation, Instruction &instruction) {
  instruction.effect = Effect::Atomic;
  instruction.results.resize(1, kDiscard);
  if (instruction.sources.size() != (operation == "cas" ? 3 : 2))
    return false;
  instruction.sources.resize(4, kZero);
  if (operation == "cas") {
    instruction.compute = TD_LANE(x[0] == x[1] ? x[2] : x[0]);
  } else if (operation == "or") {
    // LLVM makes it of an addition of 0.
    instruction.compute = findIntegerSemantics("or");
  } else if (operation == "add") {
    // As the hardware does.
    instruction.flushesDenormals = instruction.type.bits == 32;
    instruction.compute =
        (instruction.type.isFloat() ? findFloatSemantics
                                    : findIntegerSemantics)("add");
  }
  return instruction.compute != nullptr;
}

bool decode(StringRef mnemonic, Instruction &instruction) {
  auto [name, modifiers] = mnemonic.split('.');
  std::string form = name.str();
  bool hasType = false;
  for (StringRef word : split(modifiers, '.')) {
    if (std::optional<Type> type = Type::parse(word)) {
      instruction.sourceType = *type;
      if (!std::exchange(hasType, true))
        instruction.type = *type;
    } else if (!word.empty() && !applyModifier(word, instruction)) {
      form += "." + word.str();
    }
  }

  if (name == "atom" || name == "red")
    return decodeAtomic(StringRef(form).split('.').second, instruction);
  instruction.effect = StringSwitch<Effect>(form)
                           .Case("ld", Effect::Load)
                           .Case("st", Effect::Store)
                           .Cases({"fence", "membar"}, Effect::Fence)
                           .Case("bra", Effect::Branch)
                           .Cases({"bar", "barrier"}, Effect::Barrier)
                           .Cases({"ret", "exit"}, Effect::Exit)
                           .Case("trap", Effect::Trap)
                           .Default(Effect::Compute);
  if (instruction.effect == Effect::Barrier)
    return instruction.sources.empty();
  if (instruction.effect == Effect::Load || instruction.effect == Effect::Store)
    return instruction.sources.size() + instruction.results.size() >= 2 &&
           !instruction.sources.empty();
  if (instruction.effect != Effect::Compute)
    return true;
  if (instruction.results.empty() || instruction.sources.empty())
    return false;

  instruction.compute = findWarpSemantics(form);
  if (instruction.compute) {
    instruction.effect = Effect::Collective;
    return instruction.sources.size() == (name == "shfl" ? 4 : 2);
  }
  bool movesBits = name == "mov" || name == "selp";
  if (name == "mov" &&
      instruction.sources.size() + instruction.results.size() > 2)
    form = instruction.sources.size() > 1 ? "pack" : "unpack";
  else
    instruction.sources.resize(4, kZero);
  instruction.compute = !movesBits && (instruction.type.isFloat() ||
                                       instruction.sourceType.isFloat())
                            ? findFloatSemantics(form)
                            : findIntegerSemantics(form);
  return instruction.compute != nullptr;
}

} // namespace mlir::td::sim
