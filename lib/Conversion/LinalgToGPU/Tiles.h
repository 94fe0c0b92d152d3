//===- Tiles.h - What the transposing schedules share -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_TILES_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_TILES_H

#include "Conversion/LinalgToGPU/Schedules.h"

namespace mlir::td::cuda {

/// Shared memory serves this many 16-byte accesses at once.
inline constexpr int64_t kVectorBanks = 8;

/// The last two loops of a transposition: the source is read across, and the
/// results are written along.
auto &acrossOf(auto &loops) { return loops.end()[-2]; }
auto &alongOf(auto &loops) { return loops.back(); }

/// A thread turns one square of 16 bytes a side. Squares of narrow elements
/// have many rows, so a tile has fewer of them and stays at 16 KiB.
struct WideTile {
  int64_t side, squaresAcross, squaresAlong;

  explicit WideTile(int64_t bytes)
      : side(kVectorBytes / bytes), squaresAcross(bytes <= 2 ? 8 : 16),
        squaresAlong(bytes == 1 ? 8 : 16) {}
  int64_t getThreads() const { return squaresAcross * squaresAlong; }

  /// Vector `column` of a row lies at `column ^ square`: the threads that
  /// write together differ in the square, and those that read, in the column.
  Ptr getSlot(GpuKernel &k, Int row, Int column) const {
    Int swizzled = column ^ (row / side % kVectorBanks);
    return k.borrowShared(getThreads() * side * kVectorBytes) +
           (row * squaresAlong + swizzled) * kVectorBytes;
  }
  /// Stores the square whose `rows` start at `across`, turned.
  void turn(GpuKernel &k, const Ints &rows, Int across, Int column) const {
    for (auto [row, vector] : llvm::enumerate(k.transpose(rows)))
      getSlot(k, across + static_cast<int64_t>(row), column).store(vector);
  }
};

/// For narrow elements in rows at any alignment. `canBeWide` says when the
/// aligned variant applies.
Variant getSkewedVariant(GpuKernel &kernel, const Transposition &transposition,
                         const Body &body, Expr canBeWide);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_TILES_H
