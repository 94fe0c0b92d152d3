//===- Schedules.h - The schedules of the CPU -------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_SCHEDULES_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_SCHEDULES_H

#include "Conversion/LinalgToCPU/Task.h"
#include "Conversion/Schedule/Accumulation.h"
#include "Conversion/Schedule/Pixels.h"
#include "Conversion/Schedule/Selection.h"
#include "Conversion/Schedule/Transposition.h"

namespace mlir::td::cpu {

/// Larger results would mostly be gone from the caches before they are read.
inline constexpr int64_t kCachedBytes = int64_t{16} << 20;

/// When the stores of a row go around the caches.
struct Bypass {
  /// All of them, since they are aligned to small vectors.
  Expr always = 0;
  /// Those that fill the whole lines of a long row.
  Expr withinLines = 0;

  /// For large results that are written in runs of `length` elements.
  static Bypass get(const LoopNest &nest, Expr isLarge, Expr length,
                    Expr runsFollowEachOther);
};

/// Whether vectors can be loaded and stored as they are.
Expr hasConsecutiveRows(const LoopNest &nest, const Body &body);

/// Each runs `body` for `count` steps of the innermost loop. `offsets` has the
/// first one's place in each input and output.
void emitRow(Task &task, const LoopNest &nest, const Body &body,
             ArrayRef<Int> offsets, Int count, const Bypass &bypass = {});
void emitStridedRow(Task &task, const LoopNest &nest, const Body &body,
                    ArrayRef<Int> offsets, Int count);
void emitPixels(Task &task, const Pixels &pixels, const Body &body,
                ArrayRef<Int> offsets, Int count, Expr isLarge);

/// `isLarge` tells whether the results of the job's batch exceed the caches.
void scheduleStream(Host &host, const Job &job, Expr isLarge);
void scheduleStaged(Host &host, const Transposition &transposition,
                    const Body &body, Expr isLarge);
/// The last parallel loop of `nest` is the op's innermost.
void scheduleScatteredRows(Host &host, LoopNest nest, Body body);
void scheduleAccumulation(Host &host, const Accumulation &sums);

/// A selection has a word of its bitmap for each 64 elements, and a count for
/// each segment. Positions within one fit in 16 bits, and their list in the
/// cache.
inline constexpr int64_t kWordBits = 64, kSegment = int64_t{1} << 13;
void scheduleCount(Host &host, Count &count);
void scheduleWriter(Host &host, const Writer &writer);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_SCHEDULES_H
