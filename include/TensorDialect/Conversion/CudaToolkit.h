//===- CudaToolkit.h - ptxas and libdevice ----------------------*- C++ -*-===//

#ifndef TENSORDIALECT_CONVERSION_CUDATOOLKIT_H
#define TENSORDIALECT_CONVERSION_CUDATOOLKIT_H

#include "llvm/Support/Error.h"

#include <string>

namespace mlir::td {

/// Both look under `CUDA_ROOT`, `CUDA_HOME` and `CUDA_PATH`, beside the `ptxas`
/// on the `PATH`, in `/usr/local/cuda`, and where the build found NVIDIA's
/// wheel.
llvm::Expected<std::string> findPtxas();
llvm::Expected<std::string> findLibdevice();

/// Runs `ptxas`, and returns the cubin.
llvm::Expected<std::string> assemblePtx(llvm::StringRef ptx,
                                        llvm::StringRef chip);

} // namespace mlir::td

#endif // TENSORDIALECT_CONVERSION_CUDATOOLKIT_H
