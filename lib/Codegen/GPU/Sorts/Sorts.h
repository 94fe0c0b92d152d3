//===- Sorts.h - Sorts and selections of ranks on a GPU ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_SORTS_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_SORTS_H

#include "Codegen/GPU/Sorts/Network.h"
#include "Codegen/Sorts/Suppression.h"

namespace mlir::td::cuda {

void scheduleSort(GpuHostBuilder &host, const Sort &sort);
void scheduleSuppression(GpuHostBuilder &host, const Suppression &work);

/// Words of 64 bits that a kernel sets to 0.
Value allocateZeros(GpuHostBuilder &host, Expr count);

/// What the schedules with several kernels share.
struct SortLaunches {
  /// A block reads so many elements of a row for one histogram.
  static constexpr int64_t kSpan = 1 << 14;

  GpuHostBuilder &host;
  const Sort &sort;
  /// The rows that this schedule has: none if another one applies, which only
  /// the device may know.
  Expr rows;

  Expr getParts() const { return divideUp(sort.length, kSpan); }
  /// Calls `body(key, position, isValid)` for each element of a `part` of
  /// `row`.
  void readPart(GpuKernelBuilder &k, Val row, Val part,
                function_ref<void(Val, Val, Val)> body) const;
};

void emitRadixSort(const SortLaunches &launches);

/// The most ranks that a selection can sort in one block.
inline constexpr int64_t kMostSelected = 4096;
void emitRadixSelection(const SortLaunches &launches);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_SORTS_H
