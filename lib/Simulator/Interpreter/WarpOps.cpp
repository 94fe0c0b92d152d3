//===- WarpOps.cpp - Shuffles and votes -----------------------------------===//

#include "Simulator/Interpreter/Memory.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

namespace {
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
enum class Vote : uint8_t { Ballot, Any, All };
} // namespace

/// The third operand holds a bound within a group of lanes, and the mask of the
/// bits that number the group.
template <Shuffle Kind>
static void shuffle(const Instruction &op, Registers registers, Mask mask) {
  Register values = registers[op.sources[0]];
  forEachLane(mask, [&](unsigned id) {
    auto operand = [&](size_t index, unsigned shift = 0) {
      return static_cast<int>(registers[op.sources[index]][id] >> shift & 31);
    };
    int lane = static_cast<int>(id), distance = operand(1),
        group = operand(2, 8);
    int bound = (lane & group) | (operand(2) & ~group);
    int from = Kind == Shuffle::Up     ? lane - distance
               : Kind == Shuffle::Down ? lane + distance
               : Kind == Shuffle::Butterfly
                   ? lane ^ distance
                   : (lane & group) | (distance & ~group);
    bool isValid = Kind == Shuffle::Up ? from >= bound : from <= bound;
    if (!isValid)
      from = lane;
    registers[op.results[0]][id] =
        (mask >> from & 1) != 0 ? values[from] : kPoison * uint64_t{0x01010101};
    if (op.results.size() == 2)
      registers[op.results[1]][id] = isValid ? 1 : 0;
  });
}

template <Vote Kind>
static void vote(const Instruction &op, Registers registers, Mask mask) {
  Mask ayes = 0;
  forEachLane(mask, [&](unsigned lane) {
    ayes |= (registers[op.sources[0]][lane] & 1) << lane;
  });
  forEachLane(mask, [&](unsigned lane) {
    Mask voters = mask & registers[op.sources[1]][lane], votes = ayes & voters;
    bool carries = Kind == Vote::Any ? votes != 0 : votes == voters;
    registers[op.results[0]][lane] =
        Kind == Vote::Ballot ? votes : Mask{carries};
  });
}

Semantics findWarpSemantics(StringRef name) {
  return StringSwitch<Semantics>(name)
      .Case("shfl.up", shuffle<Shuffle::Up>)
      .Case("shfl.down", shuffle<Shuffle::Down>)
      .Case("shfl.bfly", shuffle<Shuffle::Butterfly>)
      .Case("shfl.idx", shuffle<Shuffle::Index>)
      .Case("vote.ballot", vote<Vote::Ballot>)
      .Case("vote.any", vote<Vote::Any>)
      .Case("vote.all", vote<Vote::All>)
      .Default(nullptr);
}

} // namespace mlir::td::sim
