//===- Scheduler.h - Choosing a schedule for each linalg op -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H

#include "Conversion/Schedule/Accumulation.h"
#include "Conversion/Schedule/Selection.h"

#include <list>

namespace mlir::td {

/// Sorts linalg ops by their access pattern. Each target supplies the
/// schedules.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Replaces every linalg op under `root`.
  LogicalResult run(Operation *root);

  SymbolTableCollection symbols;

protected:
  /// All loops are parallel, and the jobs may run in any order.
  virtual void scheduleElementwise(Host &host, ArrayRef<Job> jobs) = 0;
  /// Each parallel point does its reductions in order.
  virtual void scheduleInOrder(Host &host, const Job &job) = 0;
  virtual void scheduleAccumulation(Host &host, const Accumulation &sums) = 0;
  /// The op stores at computed places, which its reduction loops may repeat.
  virtual void scheduleScatter(Host &host, linalg::LinalgOp op, Body body) = 0;
  /// Fills each counter, and gives each count its scratch memory.
  virtual void scheduleCounts(Host &host, ArrayRef<Count *> counts) = 0;
  virtual void scheduleWriters(Host &host, ArrayRef<Writer> writers) = 0;

private:
  void classify(ArrayRef<linalg::LinalgOp> ops);
  /// Leaves in `ops` those that are not done by it.
  void scheduleSelections(Host &host, SmallVectorImpl<linalg::LinalgOp> &ops);
  void scheduleBatch(SmallVector<linalg::LinalgOp> ops);

  std::list<Count> counts;
  /// By the count's op, and by the ops of its compactions.
  DenseMap<Operation *, Count *> countOf;
  /// The fills that other ops' kernels make needless.
  DenseSet<Operation *> absorbed;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_SCHEDULER_H
