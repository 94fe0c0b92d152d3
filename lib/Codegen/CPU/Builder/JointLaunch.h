//===- JointLaunch.h - Several tasks in one parallel loop -------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_JOINTLAUNCH_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_JOINTLAUNCH_H

#include "Codegen/CPU/Builder/TaskBuilder.h"

namespace mlir::td::cpu {

/// Calls `emit` with each number below `count`, which must run one task. The
/// tasks, which write `bytes` in all, then advance together: a thread takes the
/// same share of each. So the parts of a concatenation fill a line while it is
/// in the cache, and the readers of one input fetch it once.
void launchJointly(CpuHostBuilder &host, size_t count, Expr bytes,
                   function_ref<void(size_t)> emit);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_JOINTLAUNCH_H
