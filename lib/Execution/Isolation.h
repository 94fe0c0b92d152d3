//===- Isolation.h - Work that cannot take its caller down ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_ISOLATION_H
#define TENSORDIALECT_LIB_EXECUTION_ISOLATION_H

#include "TensorDialect/Runtime/Status.h"

#include <atomic>
#include <functional>

namespace mlir::td {

/// It may stop early once its argument is set.
using IsolatedWork = std::function<runtime::Status(const std::atomic<bool> &)>;

/// Runs `work` on a thread with a large stack. A crash or a fatal error of
/// LLVM's there becomes an error, and what the work has allocated is lost. An
/// interrupt returns at once and abandons the work, which must own its data.
runtime::Status runIsolated(IsolatedWork work);

/// Has a thread of low priority run `work`, after all that it was given before.
/// No interrupt reaches it. A forked child does not inherit the work. Returns
/// whether the system has granted that thread.
bool runInBackground(std::function<void()> work);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_ISOLATION_H
