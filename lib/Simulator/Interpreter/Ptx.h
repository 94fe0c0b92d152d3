//===- Ptx.h - PTX, decoded for the interpreter -----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_PTX_H
#define TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_PTX_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <span>
#include <vector>

namespace mlir::td::sim {

inline constexpr unsigned kWarpSize = 32;
/// A bit for each lane.
using Mask = uint32_t;

template <typename Visit>
void forEachLane(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1)
    visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// One register of a warp. The bits above an instruction's type are arbitrary.
/// Constants and special registers are registers too.
using Register = std::array<uint64_t, kWarpSize>;
using Registers = std::span<Register>;

/// The registers that every kernel has. Each of the last four takes three.
enum FixedRegister : uint8_t {
  kZero,
  kDiscard,
  kCarry,
  /// Holds the value in memory during an atomic instruction.
  kMemory,
  kLaneId,
  kThreadId,
  kBlockSize = kThreadId + 3,
  kBlockId = kBlockSize + 3,
  kGridSize = kBlockId + 3,
  kNumFixedRegisters = kGridSize + 3,
};

struct Type {
  enum Kind : uint8_t { Unsigned, Signed, Float, BrainFloat };
  Kind kind = Unsigned;
  unsigned bits = 64;
  /// Two values of 16 bits in one register.
  bool isPair = false;

  /// From a name such as `s32`.
  static std::optional<Type> parse(llvm::StringRef name);
  bool isFloat() const { return kind >= Float; }
  /// The value of a register, extended to 64 bits.
  uint64_t read(uint64_t raw) const {
    return kind == Signed ? llvm::SignExtend64(raw, bits)
                          : raw & llvm::maskTrailingOnes<uint64_t>(bits);
  }
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Param };
enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

/// What the scheduler of a block has to do for an instruction.
enum class Effect : uint8_t {
  Compute,
  /// Computes once all the lanes of its last operand have arrived.
  Collective,
  Load,
  Store,
  /// Replaces what is in memory by `compute` of it and the operands.
  Atomic,
  /// Blocks run one after the other, so it has nothing to order.
  Fence,
  Branch,
  Barrier,
  Exit,
  Trap,
};

struct Instruction;
using Semantics = void (*)(const Instruction &, Registers, Mask);

struct Instruction {
  Effect effect = Effect::Compute;
  Semantics compute = nullptr;
  /// For `cvt`, the result's type and the source's; else the same.
  Type type, sourceType;
  Space space = Space::Generic;
  Rounding rounding = Rounding::Nearest;
  bool roundsToInteger = false, flushesDenormals = false, saturates = false;
  /// For a load through the cache that does not see stores.
  bool isReadOnly = false;
  bool isVolatile = false;
  /// For `setp`: a bit for each of less, equal, greater and unordered.
  uint8_t relation = 0;

  /// The predicate register, if there is one, and the value that it must have.
  std::optional<uint32_t> guard;
  bool guardValue = true;
  llvm::SmallVector<uint32_t, 4> results, sources;
  /// Added to an address; for a branch, its target.
  int64_t offset = 0;
  unsigned line = 0;
};

/// Sets all of `instruction` but its operands, which it must have already.
/// Returns false for an instruction that the interpreter lacks.
bool decode(llvm::StringRef mnemonic, Instruction &instruction);
/// For `name`, with one modifier that selects a form, as in `mul.hi`.
Semantics findIntegerSemantics(llvm::StringRef name);
Semantics findFloatSemantics(llvm::StringRef name);
Semantics findWarpSemantics(llvm::StringRef name);

/// The variables of a state space lie far apart, so that an access beyond one
/// of them never lands in the next.
struct Variable {
  static constexpr unsigned kAddressShift = 24;
  uint64_t bytes;
  /// Where it is in the space's storage.
  uint64_t offset;
};

struct Variables {
  std::vector<Variable> list;
  uint64_t bytes = 0;

  /// Returns the new variable's address.
  uint64_t add(uint64_t size) {
    list.push_back({size, bytes});
    bytes += size;
    return list.size() << Variable::kAddressShift;
  }
};

/// An order in which each instruction follows all that lead to it within one
/// turn of a loop. Lanes of a lower rank run first, so a warp reconverges as
/// early as it can.
std::vector<size_t> rankInstructions(const std::vector<Instruction> &code);

struct Kernel {
  std::string name;
  /// Of the whole module.
  std::shared_ptr<const std::string> text;
  std::vector<Instruction> code;
  std::vector<size_t> ranks;
  uint32_t numRegisters = kNumFixedRegisters;
  std::vector<std::pair<uint32_t, uint64_t>> constants;
  Variables parameters, shared, local;
  uint64_t maxThreads = 1024, maxParameterBytes = 0;
};

struct Module {
  llvm::StringMap<Kernel> kernels;
};

/// `addGlobal` puts a module's variable in device memory, and gives its
/// address.
llvm::Expected<Module>
parsePtx(llvm::StringRef text,
         llvm::function_ref<uint64_t(llvm::ArrayRef<uint8_t>)> addGlobal);

} // namespace mlir::td::sim

#endif // TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_PTX_H
