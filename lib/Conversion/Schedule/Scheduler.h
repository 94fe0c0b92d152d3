//===- Scheduler.h - Choosing a schedule for each linalg op -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H

#include "Conversion/Schedule/Selection.h"

namespace mlir::td {

struct Job {
  LoopNest nest;
  Body body;
};

/// Sorts linalg ops by their access pattern. Each target supplies the
/// schedules.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Replaces every linalg op under `root`.
  LogicalResult run(Operation *root);

protected:
  /// All loops are parallel, and the jobs may run in any order.
  virtual void scheduleElementwise(Host &host, ArrayRef<Job> jobs) = 0;
  virtual void scheduleReduction(Host &host, const LoopNest &nest,
                                 const Body &body) = 0;
  /// Fills the counter of `count`. If there is a `compaction`, which may be the
  /// same op, does its work too, at its place in the host's code.
  virtual void scheduleSelection(Host &host, Selection &count,
                                 Selection *compaction) = 0;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H
