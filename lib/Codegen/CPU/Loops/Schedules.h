//===- Schedules.h - The schedules of the CPU -------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SCHEDULES_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SCHEDULES_H

#include "Codegen/CPU/Builder/TaskBuilder.h"
#include "Codegen/Loops/Contraction.h"
#include "Codegen/Patterns/Accumulation.h"
#include "Codegen/Patterns/Interleaving.h"
#include "Codegen/Patterns/RowStages.h"
#include "Codegen/Patterns/Selection.h"
#include "Codegen/Patterns/Transposition.h"

namespace mlir::td::cpu {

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
Expr hasConsecutiveRows(const LoopNest &nest, const Payload &body);

/// Each runs `body` for `count` steps of the innermost loop. `offsets` has the
/// first one's place in each input and output.
void emitRow(TaskBuilder &task, const LoopNest &nest, const Payload &body,
             ArrayRef<Val> offsets, Val count, const Bypass &bypass = {});
void emitStridedRow(TaskBuilder &task, const LoopNest &nest,
                    const Payload &body, ArrayRef<Val> offsets, Val count);
void emitPixels(TaskBuilder &task, const Interleaving &pixels,
                const Payload &body, ArrayRef<Val> offsets, Val count,
                int64_t vectorBytes, Expr isLarge);
/// The same for one step.
void emitElement(TaskBuilder &task, const LoopNest &nest, const Payload &body,
                 ArrayRef<Val> offsets);

/// The cost of `accesses` loads or stores of each operand, for vectors of
/// `lanes`. One access counts as 1.
inline int64_t getAccessCost(const LoopNest &nest, int64_t accesses,
                             int64_t lanes) {
  return kCostElements * accesses * std::ssize(nest.inputs) / lanes +
         kCostElements * accesses * std::ssize(nest.outputs) / lanes;
}

/// `isLarge` tells whether the results of the map's group exceed the caches.
Candidate getStream(CpuHostBuilder &host, const Computation &map, Expr isLarge);
Candidate getPackedStream(CpuHostBuilder &host, const Computation &map,
                          Expr isLarge);
Candidate getShuffled(CpuHostBuilder &host, const Computation &map);
/// One task for all the `maps`, which are several.
Candidate getPlanes(CpuHostBuilder &host, ArrayRef<Computation> maps,
                    Expr isLarge);
Candidate getStridedStream(CpuHostBuilder &host, const Computation &map);
Candidate getInterleaved(CpuHostBuilder &host, const Computation &map,
                         Expr isLarge);
Candidate getStaged(CpuHostBuilder &host, const Computation &map, Expr isLarge);
Candidate getScatteredRows(CpuHostBuilder &host, const Computation &scatter);
Candidate getAccumulation(CpuHostBuilder &host, const Accumulation &sums);
Candidate getProduct(CpuHostBuilder &host, const Contraction &product);
void scheduleRows(CpuHostBuilder &host, const RowNest &nest);

/// A selection has a word of its bitmap for each 64 elements, and a count for
/// each segment. Positions within one fit in 16 bits, and their list in the
/// cache.
inline constexpr int64_t kWordBits = 64, kSegment = int64_t{1} << 13;
void scheduleCount(CpuHostBuilder &host, Count &count);
void scheduleWriter(CpuHostBuilder &host, const Writer &writer);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SCHEDULES_H
