//===- Simulator.h - The gpu-sim target -------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_SIMULATOR_H
#define TENSORDIALECT_EXECUTION_SIMULATOR_H

#include "TensorDialect/Runtime/CudaDriver.h"

namespace mlir::td {

/// A CUDA driver whose GPU is an interpreter of PTX. A launch fails on an
/// access that is out of bounds or misaligned, a race in shared memory, a
/// divergent barrier, or an illegal size. Fresh memory is poisoned, and `seed`
/// decides the order of blocks and warps.
runtime::CudaDriver createSimulatedDriver(uint64_t seed = 0);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_SIMULATOR_H
