//===- Choice.h - Choosing among the schedules of one kernel ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CHOICE_H
#define TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CHOICE_H

#include "Codegen/Schedule/Catalog.h"
#include "TensorDialect/Symbolic/Expr.h"

namespace mlir::td {

/// The unit of costs: a candidate's is its estimated time for so many elements.
inline constexpr int64_t kCostElements = 1024;

/// One schedule, for one op. Its conditions may depend on run-time sizes,
/// strides and addresses.
struct Candidate {
  Schedule schedule;
  /// When its code is correct.
  Expr isLegal = 0;
  /// It is comparable only among the candidates of one op.
  int64_t cost = 0;
  std::function<void()> emit = nullptr;
  /// When the cost holds, which it does not if the device is left idle, say.
  /// Otherwise the schedule runs only if it is preferred.
  Expr pays = 1;
  /// On a GPU, the size of the grid.
  Expr blocks = 0;

  Expr applies() const {
    return schedule.isPreferred ? isLegal : both(isLegal, pays);
  }
};

/// The candidates that may run, the preferred ones first and then by their
/// cost. The first that applies is to run, and the last always applies. It
/// explains that in a remark at `loc`.
SmallVector<Candidate, 0> chooseSchedules(Location loc,
                                          SmallVector<Candidate, 0> candidates);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CHOICE_H
