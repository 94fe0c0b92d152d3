//===- Grid.h - Running a kernel's blocks and warps -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_SIMULATOR_GRID_H
#define TENSORDIALECT_LIB_SIMULATOR_GRID_H

#include "Simulator/Interpreter/Memory.h"
#include "Simulator/Profiler.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <random>

namespace mlir::td::sim {

using Dim3 = std::array<uint64_t, 3>;
inline uint64_t getVolume(Dim3 size) { return size[0] * size[1] * size[2]; }

/// Why the driver would refuse the launch, or nothing.
std::string checkLaunch(const Kernel &kernel, Dim3 grid, Dim3 block);

/// One launch. Blocks run one after the other, and each warp runs until it has
/// to wait; the order of both is random.
class Grid {
public:
  /// Returns what went wrong, or nothing. `profiler` may be null.
  static std::string run(const Kernel &kernel, Dim3 gridSize, Dim3 blockSize,
                         void **parameters, GlobalMemory &global,
                         std::mt19937_64 &random, Profiler *profiler);

private:
  /// Lanes of a warp that are at the same instruction.
  struct Path {
    size_t pc;
    Mask lanes;
  };

  struct Warp {
    unsigned firstThread = 0;
    Mask lanes = 0, alive = 0;
    std::vector<Register> registers;
    /// Ordered by rank.
    llvm::SmallVector<Path, 4> paths;
  };

  Grid(const Kernel &kernel, Dim3 gridSize, Dim3 blockSize, void **arguments,
       GlobalMemory &global);

  void runBlock(uint64_t index, std::mt19937_64 &random);
  /// Lets all threads past the barrier that they wait at. False if they are
  /// done.
  bool passBarrier();
  void addPath(Warp &warp, Path path) const;
  void runWarp(Warp &warp);
  bool isWaiting(const Warp &warp, const Path &path) const;
  void runPath(Warp &warp, Path path);
  void transfer(const Instruction &instruction, Warp &warp, unsigned lane);
  void update(const Instruction &instruction, Warp &warp, Mask lanes);
  /// Notes a store, or a read-only load.
  bool isIncoherent(const std::byte *allocation, bool isStore);
  std::byte *locate(const Instruction &instruction, unsigned thread,
                    uint64_t address, uint64_t bytes);
  void fail(const Instruction &instruction, unsigned thread,
            const llvm::Twine &message);

  const Kernel &kernel;
  Dim3 gridSize;
  GlobalMemory &global;
  std::vector<Warp> warps;
  std::vector<std::byte> parameters, shared, local;
  RaceDetector races;
  llvm::SmallPtrSet<const std::byte *, 8> written, readOnly;
  Profiler *profiler = nullptr;
  uint64_t block = 0;
  std::string error;
};

} // namespace mlir::td::sim

#endif // TENSORDIALECT_LIB_SIMULATOR_GRID_H
