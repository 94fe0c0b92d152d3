//===- KernelOps.h - The tdk dialect ----------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_KERNEL_KERNELOPS_H
#define TENSORDIALECT_KERNEL_KERNELOPS_H

#include "TensorDialect/ABI/Types.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "TensorDialect/Kernel/KernelDialect.h.inc"

#define GET_OP_CLASSES
#include "TensorDialect/Kernel/KernelOps.h.inc"

namespace mlir::td::tdk {

/// The `tdk.group` that `op` is directly in, or else `op`.
Operation *getLaunch(Operation *op);
/// The ops of a group, or any other op alone.
SmallVector<Operation *> getMembers(Operation *launch);
/// Whether `op` becomes a kernel, or a part of one.
bool isKernelOp(Operation *op);
/// Why `ops`, in this order, cannot be a group; empty if they can.
StringRef findGroupObstacle(ArrayRef<Operation *> ops);
/// Moves `ops` into a new group in the place of the last one.
GroupOp createGroup(ArrayRef<Operation *> ops);

} // namespace mlir::td::tdk

#endif // TENSORDIALECT_KERNEL_KERNELOPS_H
