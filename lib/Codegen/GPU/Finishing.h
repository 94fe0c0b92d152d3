//===- Finishing.h - What follows the schedules of a GPU --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_FINISHING_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_FINISHING_H

#include "Codegen/Builder/HostBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::td::cuda {

/// Marks the loads of buffers that their kernel cannot write.
void markReadOnlyLoads(ModuleOp module, const DenseSet<Operation *> &usersOwn,
                       SymbolTableCollection &symbols);

/// Puts the buffers of the host code under `root` in device memory.
LogicalResult moveBuffersToDevice(Operation *root,
                                  SymbolTableCollection &symbols);

/// Launches of equal kernels, as the layers of a model have, get one of them.
/// Those in `usersOwn` keep their names.
void mergeEqualKernels(ModuleOp module, const DenseSet<Operation *> &usersOwn,
                       SymbolTableCollection &symbols);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_FINISHING_H
