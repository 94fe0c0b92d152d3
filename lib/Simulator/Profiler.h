//===- Profiler.h - Counting what a launch costs ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_SIMULATOR_PROFILER_H
#define TENSORDIALECT_LIB_SIMULATOR_PROFILER_H

#include "Simulator/Interpreter/Ptx.h"
#include "TensorDialect/Execution/Simulator.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::td::sim {

class Profiler {
public:
  explicit Profiler(LaunchProfile &profile) : profile(profile) {}

  /// One lane's part in the current instruction. `place` is an address of
  /// global memory, or an offset in shared memory.
  void access(Space space, unsigned lane, uint64_t place, uint64_t bytes,
              bool isStore);
  /// It `hasRun` if its guard held in a lane.
  void finishInstruction(const Instruction &instruction, bool hasRun);

private:
  /// A word of shared memory, and the part of the warp that is served with it.
  using Word = std::pair<uint64_t, uint64_t>;

  LaunchProfile &profile;
  /// Sectors are numbered twice, for loads and for stores.
  llvm::DenseSet<uint64_t> needed;
  llvm::SmallVector<uint64_t, kWarpSize> sectors;
  llvm::SmallVector<Word, kWarpSize> words;
  uint64_t laneBytes = 0;
};

} // namespace mlir::td::sim

#endif // TENSORDIALECT_LIB_SIMULATOR_PROFILER_H
