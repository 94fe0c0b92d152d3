//===- Scheduler.h - From the ops of each launch to kernels -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SCHEDULE_SCHEDULER_H
#define TENSORDIALECT_LIB_CODEGEN_SCHEDULE_SCHEDULER_H

#include "Codegen/Patterns/Accumulation.h"
#include "Codegen/Patterns/RowStages.h"
#include "Codegen/Patterns/Selection.h"
#include "Codegen/Sorts/Sort.h"
#include "Codegen/Sorts/Suppression.h"

#include <map>

namespace mlir::td {

/// The work of a `tdk.group`, or of an op alone, sorted by its kind. The
/// writers must follow the counts, and all that is listed later the sorts.
struct LaunchGroup {
  SmallVector<Count *> counts;
  SmallVector<Writer, 0> writers;
  SmallVector<Sort, 0> sorts;
  SmallVector<Suppression, 0> suppressions;
  SmallVector<Accumulation, 0> accumulations;
  SmallVector<RowNest, 0> rows;

  SmallVector<tdk::ScatterOp> scatters;
  /// Each of their parallel points does its reductions in order.
  SmallVector<Computation, 0> serial;
  /// All their loops are parallel.
  SmallVector<Computation, 0> maps;
  /// The same, before any were merged.
  SmallVector<Computation, 0> pieces;
  SmallVector<tdk::CheckOp> checks;
};

/// What both targets do around their schedules.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Makes `module` fit for `run`, or reports why it is not.
  static LogicalResult prepare(ModuleOp module);
  /// Replaces every op of linalg and tdk.
  LogicalResult run(ModuleOp module);

  SymbolTableCollection symbols;

protected:
  /// Emits the kernels of a group, or of an op alone, before it.
  virtual LogicalResult schedule(Operation *launch) = 0;
  /// Whether a size must be waited for.
  virtual bool hasDevice() const = 0;

  LaunchGroup analyze(Operation *launch, HostBuilder &host);

private:
  Count &getCount(tdk::CountOp op);
  LogicalResult replaceSizes(ModuleOp module);

  std::map<Operation *, Count> counts;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SCHEDULE_SCHEDULER_H
