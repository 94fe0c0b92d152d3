//===- Selection.h - Recognising counts and compactions ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SELECTION_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SELECTION_H

#include "Conversion/Schedule/LoopNest.h"

namespace mlir::td {

/// A linalg op that counts, from 0, the elements for which a predicate holds.
/// If it is a compaction, it also acts on each of them, knowing its rank.
struct Selection {
  linalg::LinalgOp op;
  /// The `linalg.fill` that clears the counter.
  Operation *clear;
  Body predicate;
  /// What a compaction does with a selected element.
  std::optional<Body> action;
  /// A host value: the action does nothing from this rank on. It may be null.
  Value capacity;

  static std::optional<Selection> match(linalg::LinalgOp op);

  Value getCounter() { return op.getDpsInits().front(); }

  /// The later compaction that selects the same elements, and so can share the
  /// predicate's evaluation. Its own count is not needed.
  std::optional<Selection> findCompaction();

  /// The loops for the action, without the counter among their inputs.
  LoopNest getActionNest(Host &host);
  /// Whether the action may do anything at `rank` or after it.
  Int mayAct(Kernel &kernel, Int rank) const;
  /// Acts on the element at `coordinates`, which has `rank` before it.
  void emitAction(Kernel &kernel, const LoopNest &nest,
                  ArrayRef<Int> coordinates, Int rank);
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SELECTION_H
