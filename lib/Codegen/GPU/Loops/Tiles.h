//===- Tiles.h - What the transposing schedules share -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_TILES_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_TILES_H

#include "Codegen/GPU/Loops/Costs.h"
#include "Codegen/GPU/Loops/Schedules.h"

namespace mlir::td::cuda {

/// Shared memory serves this many 16-byte accesses at once.
inline constexpr int64_t kVectorBanks = 8;

/// The last two loops of a transposition: the source is read across, and the
/// results are written along.
auto &acrossOf(auto &loops) { return loops.end()[-2]; }
auto &alongOf(auto &loops) { return loops.back(); }

/// A thread transposes one square of 16 bytes a side. Squares of narrow
/// elements have many rows, so a tile has fewer of them and stays at 16 KiB.
struct WideTile {
  int64_t side, squaresAcross, squaresAlong;

  explicit WideTile(int64_t bytes)
      : side(kVectorBytes / bytes), squaresAcross(bytes <= 2 ? 8 : 16),
        squaresAlong(bytes == 1 ? 8 : 16) {}
  int64_t getThreads() const { return squaresAcross * squaresAlong; }

  /// Vector `column` of a row lies at `column ^ square`: the threads that
  /// write together differ in the square, and those that read, in the column.
  Ptr getSlot(GpuKernelBuilder &k, Val row, Val column) const {
    Val swizzled = column ^ (row / side % kVectorBanks);
    return k.borrowShared(getThreads() * side * kVectorBytes) +
           (row * squaresAlong + swizzled) * kVectorBytes;
  }
  /// Stores the square whose `rows` start at `across`, transposed.
  void storeTransposed(GpuKernelBuilder &k, const Vals &rows, Val across,
                       Val column) const {
    for (auto [row, vector] : llvm::enumerate(k.transpose(rows)))
      getSlot(k, across + static_cast<int64_t>(row), column).store(vector);
  }
};

/// With `lanes` elements in each access, and `more` instructions for each
/// besides those that store and load the tile.
inline int64_t getStagedCost(const Transposition &transposed, int64_t lanes,
                             int64_t more) {
  LoopNest nest = transposed.nest;
  nest.inputs[transposed.input] = transposed.source;
  int64_t cost = getInstructionCost(2 + more, lanes);
  for (const Operand &operand : nest.getOperands())
    cost += getOperandCost(operand, lanes,
                           /*isWide=*/operand.getInnerStride() == 1);
  return cost;
}

/// For narrow elements in rows at any alignment. `canBeWide` says when the
/// aligned schedule is legal.
Candidate getSkewed(GpuKernelBuilder &kernel,
                    const Transposition &transposition, const Computation &map,
                    Expr canBeWide);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_TILES_H
