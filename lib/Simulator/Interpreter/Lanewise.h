//===- Lanewise.h - Instructions that each lane does alone ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_LANEWISE_H
#define TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_LANEWISE_H

#include "Simulator/Interpreter/Ptx.h"

namespace mlir::td::sim {

/// One lane's operands, as they are in the registers.
struct Lane {
  const Instruction &instruction;
  std::array<uint64_t, 4> raw;

  const Type &type() const { return instruction.sourceType; }
  uint64_t operator[](size_t index) const { return type().read(raw[index]); }
};

/// Outcomes of a comparison, as bits of `Instruction::relation`.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// Semantics from a function of one lane. A pair is computed half by half.
template <typename Function>
Semantics lanewise(Function) {
  return [](const Instruction &instruction, Registers registers, Mask mask) {
    llvm::ArrayRef<uint32_t> in = instruction.sources,
                             out = instruction.results;
    forEachLane(mask, [&](unsigned id) {
      Lane lane{instruction,
                {registers[in[0]][id], registers[in[1]][id],
                 registers[in[2]][id], registers[in[3]][id]}};
      uint64_t result = Function()(lane);
      if (instruction.type.isPair) {
        // A conversion takes the upper half from its first source.
        bool converts = !instruction.sourceType.isPair;
        for (uint64_t &operand : lane.raw)
          operand = converts ? lane.raw[1] : operand >> 16;
        uint64_t other = Function()(lane);
        if (converts)
          std::swap(result, other);
        if (out.size() == 2)
          registers[out[1]][id] = other;
        result = (result & 0xffff) | other << 16;
      }
      registers[out[0]][id] = result;
    });
  };
}

/// Semantics from an expression of the lane `x`.
#define TD_LANE(...)                                                           \
  lanewise([](const Lane &x) -> uint64_t { return __VA_ARGS__; })

} // namespace mlir::td::sim

#endif // TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_LANEWISE_H
