//===- RowsPlan.h - How tiles and parts divide the rows ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_ROWSPLAN_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_ROWSPLAN_H

#include "Codegen/CPU/Loops/Sweep.h"

namespace mlir::td::cpu {

inline Expr roundUpToLanes(Expr count) {
  return divideUp(count, Sweep::kLanes) * Sweep::kLanes;
}

/// The numbers of one of the row schedules.
struct RowsPlan {
  enum class Kind : uint8_t { Grouped, Turning, Resident, Long };
  /// The most columns of a tile.
  static constexpr int64_t kMaxWidth = 1024;

  RowsPlan(CpuHostBuilder &host, const RowNest &nest, Kind kind);

  int64_t getSweeps() const {
    return llvm::count_if(stages, std::mem_fn(&RowStage::hasSweep));
  }
  bool isTurned(const Operand &output) const {
    return turnedLoop != 0 && output.getStrides()[turnedLoop] == 1 &&
           output.getInnerStride() != 1;
  }
  /// From one column of a tile to the next, or else along a row.
  Expr getVectorStride(const Operand &operand) const;
  /// Whether it has one stride from column to column, across groups too.
  bool isLinear(const Operand &operand) const;
  /// When the stores of each point go around the caches.
  Expr findBypass(const CpuTarget &target) const;

  const RowNest &nest;
  bool isResident, isAcross = false;
  Schedule settings;
  SmallVector<RowStage, 0> stages;
  Expr isLegal = 1, pays = 1;

  /// A tile has `width` columns, and so many of them make one row: those of the
  /// row's last loop, where the next row continues it.
  Expr group = 1, width = 1;
  int64_t mostWidth = kMaxWidth;
  /// The loops along a column, and the points that they have.
  Exprs along = nest.getReducedExtents();
  Expr length = nest.getReducedCount();
  /// The parallel loops, with the last one counted in tiles.
  Exprs space = nest.getParallelExtents();
  Expr tiles = 1, parts = 1;

  /// The values that have a block; the first are inputs that are turned.
  SmallVector<Value> blocks, turned;
  /// Of each block, in elements.
  int64_t capacity = 0;
  Expr rowPitch = 0, pointPitch = 0;

  /// The loop of a row along which some outputs are contiguous, or 0. The row
  /// is then swept in patches of so many runs, of so many points.
  size_t turnedLoop = 0;
  int64_t patchRuns = 0, patchPoints = 0;

private:
  void planBlocks();
  void planGroups();
  void planPatches();
  void planParts();
};

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_ROWSPLAN_H
