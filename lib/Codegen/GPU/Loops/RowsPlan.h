//===- RowsPlan.h - How threads and blocks share rows -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_ROWSPLAN_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_ROWSPLAN_H

#include "Codegen/GPU/Builder/RowAccess.h"
#include "Codegen/Patterns/RowStages.h"

namespace mlir::td::cuda {

/// The least power of two that is at least `count`, or else `limit`.
Expr roundUpToPowerOfTwo(Expr count, int64_t limit);

/// The numbers of one of the row schedules. Those that divide a row do not
/// follow the target, so that float sums have one order.
struct RowsPlan {
  enum class Kind : uint8_t {
    Resident,
    ResidentElements,
    Turning,
    Long,
    LongElements
  };
  /// Of the squares that a block turns at a time. Its warps move whole sectors
  /// on both sides.
  static constexpr int64_t kSquaresAlong = 8,
                           kSquaresAcross = kBlockSize / kSquaresAlong;

  RowsPlan(GpuHostBuilder &host, const RowNest &nest, Kind kind);

  /// Whether every vector of every batch exists.
  bool hasWholeBatches() const;
  bool isTurned(const Operand &output) const {
    return turnedLoop != 0 && output.getStrides()[turnedLoop] == 1;
  }
  /// Whether it is memory along a row that is the same for all, as weights are.
  bool isShared(const Operand &input) const;
  Expr getBlocks() const;
  /// Of 8 bytes, for the totals of the parts.
  Expr getPartialSlots() const;

  const RowNest &nest;
  bool isResident;
  Schedule settings;
  SmallVector<RowStage, 0> stages;
  Expr isLegal = 1, pays = 1;

  RowAccess access{1};
  /// The loops of a row, counted in vectors; for turning, in blocks of squares
  /// and then within one.
  Exprs vectors;
  Expr items = 0;
  /// The vectors that a thread has at a time.
  int64_t batch = 1;
  /// The loop along which the turned outputs are contiguous, or 0.
  size_t turnedLoop = 0;

  /// The rows that neighbouring threads take, the threads of a row, and the
  /// rows of a tile.
  Expr minor = 1, depth = 1, width = 1;
  Expr rows = nest.getParallelCount(), tiles = 1, parts = 1;
  /// The tiles that a block takes in turn, with one load of what they share.
  Expr turns = 1;

private:
  void planAccess(bool isWide, bool turns);
  void planThreads(const GpuTarget &target);
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_ROWSPLAN_H
