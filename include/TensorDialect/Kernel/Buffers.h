//===- Buffers.h - Which ops touch which memory -----------------*- C++ -*-===//

#ifndef TENSORDIALECT_KERNEL_BUFFERS_H
#define TENSORDIALECT_KERNEL_BUFFERS_H

#include "mlir/IR/Operation.h"

namespace mlir::td {

/// `memref` before its casts between ranked types.
Value skipCasts(Value memref);
/// The allocation, or the argument, that `memref` is a view of.
Value getRootBuffer(Value memref);
bool isUpdatedArgument(Value root);
inline constexpr StringLiteral kMisfitUpdate =
    "a result differs in size from the argument that it updates";
/// Whether two roots are certain to share no memory. The arguments of a
/// function may overlap, and a buffer that has come through control flow may be
/// any.
bool areApart(Value a, Value b);
/// The ops that do more with `root`, or a view of it, than describe or free it.
SmallVector<Operation *> getAccesses(Value root);
/// The memref that `op` loads from, stores to or adds to; or null.
Value getAccessedBuffer(Operation *op);

} // namespace mlir::td

#endif // TENSORDIALECT_KERNEL_BUFFERS_H
