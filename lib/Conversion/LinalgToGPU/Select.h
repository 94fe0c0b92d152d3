//===- Select.h - How a selection is divided among blocks -------*- C++ -*-===//
//
//   count  reads the input once, and leaves a bitmap and a count per segment;
//          the last block to finish turns the counts into offsets;
//   write  expands each segment's bits in shared memory, and writes its outputs
//          in order, coalesced.
//
// No block waits for another, so nothing depends on how blocks are scheduled.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_SELECT_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_SELECT_H

#include "Conversion/LinalgToGPU/Schedules.h"

namespace mlir::td::cuda {

/// A chunk gives each thread one 32-bit word of the bitmap.
inline constexpr int64_t kChunk = kBlockSize * 32;

/// A block takes a segment: as many chunks as it takes for one block to scan
/// all the counts.
struct Segments {
  static constexpr int64_t kCountsPerThread = 8;
  /// One block gets through this many chunks in less time than a launch takes.
  static constexpr int64_t kSmallChunks = 2;

  explicit Segments(Expr total)
      : total(total), chunks(divideUp(total, kChunk)),
        isSmall(isAtMost(total, kSmallChunks * kChunk)),
        length(choose(isSmall, Expr(kSmallChunks),
                      divideUp(chunks, kBlockSize * kCountsPerThread))),
        count(maximum(divideUp(chunks, length), Expr(1))) {}

  /// The first chunk of this block, and the one after its last.
  std::pair<Int, Int> getChunks(GpuKernel &k) const {
    Int first = k.block.to(64) * k.get(length);
    return {first, (first + k.get(length)).min(k.get(chunks))};
  }

  Expr total, chunks;
  /// Whether there is one segment, however large the device.
  Expr isSmall;
  Expr length, count;
};

/// The count's work for a block. `ticket` is null if no other block has any.
void emitCount(GpuKernel &k, Count &count, Ptr scratch,
               std::optional<int64_t> ticket);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_SELECT_H
