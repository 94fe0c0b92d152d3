//===- Memory.h - The simulated GPU's memory --------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_MEMORY_H
#define TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_MEMORY_H

#include "Simulator/Interpreter/Ptx.h"
#include "llvm/ADT/STLExtras.h"

#include <map>

namespace mlir::td::sim {

/// What memory and registers hold before they are written.
inline constexpr uint8_t kPoison = 0xcd;

/// A generic address has its state space in the top byte. Global addresses are
/// generic ones, so the host cannot follow one by mistake.
inline constexpr unsigned kSpaceShift = 56;
inline uint64_t getWindow(Space space) {
  return space == Space::Global ? 0
                                : static_cast<uint64_t>(space) << kSpaceShift;
}

class GlobalMemory {
public:
  /// 0 if there is no memory.
  uint64_t allocate(uint64_t bytes);
  bool free(uint64_t address);

  /// Null unless all the bytes lie in one allocation.
  std::byte *find(uint64_t address, uint64_t bytes);
  /// Within its allocation.
  uint64_t getOffset(uint64_t address) const {
    return address - std::prev(allocations.upper_bound(address))->first;
  }
  /// Where an address lies, relative to the nearest allocation.
  std::string describe(uint64_t address) const;

private:
  struct Allocation {
    std::unique_ptr<std::byte, llvm::FreeDeleter> data;
    uint64_t bytes;
  };

  std::map<uint64_t, Allocation> allocations;
  uint64_t next = uint64_t{1} << kSpaceShift;
};

/// Finds two threads that touch one byte of shared memory, one of them writing,
/// with no barrier between.
class RaceDetector {
public:
  /// A write races with every kind, and an atomic operation with a plain read.
  enum class Kind : uint8_t { Read, VolatileRead, Atomic, Write };

  explicit RaceDetector(uint64_t bytes) : history(bytes) {}

  void passBarrier() { ++epoch; }
  /// Returns the other thread of a race.
  std::optional<unsigned> access(uint64_t offset, uint64_t bytes,
                                 unsigned thread, Kind kind);

private:
  static constexpr uint16_t kNobody = 0xffff;
  using Pair = std::array<uint16_t, 2>;
  static constexpr Pair kNone = {kNobody, kNobody};
  struct History {
    uint64_t epoch = 0;
    /// By kind. Two threads are enough to have one that is another.
    std::array<Pair, 4> threads = {kNone, kNone, kNone, kNone};
  };

  std::vector<History> history;
  uint64_t epoch = 1;
};

} // namespace mlir::td::sim

#endif // TENSORDIALECT_LIB_SIMULATOR_INTERPRETER_MEMORY_H
