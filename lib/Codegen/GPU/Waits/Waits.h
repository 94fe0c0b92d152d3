//===- Waits.h - Where the host learns each size ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_WAITS_WAITS_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_WAITS_WAITS_H

#include "Codegen/GPU/Selection/Select.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::td::cuda {

/// What `--td-place-waits` does, unless it is done.
LogicalResult placeWaits(ModuleOp module);

/// Chooses the schedule of each selection in `function`. Where one kernel is to
/// count and to write, it defers the count, and puts the host's wait after
/// that.
void deferCounts(func::FuncOp function, bool isBounded,
                 SymbolTableCollection &symbols);

/// Rewrites the host code not to need the bounded sizes.
LogicalResult keepSizesOnDevice(func::FuncOp function,
                                SymbolTableCollection &symbols);

/// Gives `allocation` the larger `sizes`. Its users get a view with the true
/// ones, which is returned unless none needs it.
Operation *growAllocation(memref::AllocOp allocation, ValueRange sizes,
                          SymbolTableCollection &symbols);
/// Has `launch` run only if all `conditions` hold.
void guardLaunch(Operation *launch, ArrayRef<Value> conditions);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_WAITS_WAITS_H
