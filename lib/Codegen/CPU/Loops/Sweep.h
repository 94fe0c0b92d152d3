//===- Sweep.h - The innermost loop of the row schedules --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SWEEP_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SWEEP_H

#include "Codegen/CPU/Builder/TaskBuilder.h"
#include "Codegen/Patterns/RowStages.h"

namespace mlir::td::cpu {

/// The innermost loops of a nest, if vectors should span them and the next one.
struct ShortLoops {
  Exprs extents;
  /// The most points that they have, where `areShort` holds.
  int64_t most = 1;

  static ShortLoops find(ArrayRef<Expr> extents);
  Expr getCount() const { return productOf(extents); }
  Expr areShort() const;
  /// The one stride that an operand has along them and the next, if it has.
  std::optional<Expr> findStep(const Operand &operand) const;
};

/// Runs a body on consecutive points. Its first results are the terms of
/// `totals`, and the others go to `outputs`.
struct Sweep {
  /// Narrow floats are computed in 32 bits.
  static constexpr int64_t kLanes = kVectorBytes / 4;

  /// An operand with a stride for the steps and for each `inner` loop, and its
  /// offset at the first point.
  struct Place {
    Operand operand;
    Val offset;
    /// When its stores go around the caches.
    Expr bypasses = 0;

    static Place inScratch(Ptr scratch, int64_t bytes, int64_t stride,
                           Val offset);
    /// For a sweep through some `loops` of its nest, from the point `at`.
    static Place get(TaskBuilder &task, const Operand &operand,
                     ArrayRef<Val> at, ArrayRef<int64_t> loops);
    /// The lines of so many steps, if their points follow each other.
    void prefetch(TaskBuilder &task, const ShortLoops &inner, Val steps) const;
  };
  /// When its stores may go around the caches, in runs of so many points. Those
  /// of a last part of a vector do not, and a line that gets both is slow.
  static Expr suitsBypass(Expr points) {
    return either(isMultipleOf(points, kLanes), isAtMost(4096, points));
  }

  TaskBuilder &task;
  Payload body;
  ArrayRef<RowTotal> totals = {};
  SmallVector<Place, 0> inputs = {}, outputs = {}, prefetched = {};
  /// The points within each step.
  ShortLoops inner = {};
  /// Whether the totals that it adds to are among its inputs.
  bool readsTotals = false;
  /// What its totals may take, in a long run of light work.
  int64_t registerBytes = 0;

  /// For `count` steps of one row: adds their terms to the lanes of `before`.
  Vals addToLanes(Val count, Vals before);
  /// For `count` steps, whose points have their totals side by side at
  /// `places`, with room for whole vectors.
  void addInMemory(Val count, ArrayRef<Ptr> places);

  /// It gets a sweep that needs no packing, the place and the number of its
  /// points, and the carried values.
  using StripBody = function_ref<Vals(Sweep &, Val, Val, Vals)>;
  Vals forEachStrip(Val count, Vals carried, StripBody add) const;
};

/// Stack memory with room for whole squares of `Sweep::kLanes` a side.
struct TurnedBlock {
  Ptr first;
  int64_t bytes;
  /// In elements.
  Val pitch;
};

/// Transposes `count` contiguous runs of `length` elements into `block`. It
/// prefetches what lies `ahead` of them by so many bytes.
void turnBlock(TaskBuilder &task, const TurnedBlock &block, Val count,
               Val length, function_ref<Ptr(Val)> getRun, Val ahead);

/// Some runs of an output that lies across them, on the stack.
class TurnedPatch {
public:
  TurnedPatch(TaskBuilder &task, const Operand &output, int64_t mostRuns,
              int64_t mostPoints);

  Sweep::Place getRun(Val run) const;
  /// Stores it in the output, where its first point is at `corner`.
  void write(const Vals &corner, Val runs, Val points) const;

private:
  TaskBuilder *task;
  const Operand *output;
  /// In bytes. The first has an extra line, which spreads the runs over the
  /// cache's sets.
  int64_t pitch, bandPitch;
  /// The band holds a vector's worth of the points, turned.
  Ptr patch, band;
};

/// A vector of totals, from scratch memory.
Val loadLanes(TaskBuilder &task, const Combiner &total, Ptr place);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_LOOPS_SWEEP_H
