//===- Faults.h - The checks that kernels have failed -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CUDA_FAULTS_H
#define TENSORDIALECT_LIB_RUNTIME_CUDA_FAULTS_H

#include "Runtime/Cuda/Context.h"
#include "TensorDialect/ABI/Workspace.h"

namespace mlir::td::runtime {

/// A `Fault` in mapped host memory, and the workspaces that point to it.
class Faults {
public:
  explicit Faults(std::shared_ptr<CudaContext> context)
      : context(std::move(context)) {}
  ~Faults();
  Status open();

  Status createWorkspace(Storage &storage);
  /// It needs no wait, and so knows only of the kernels that have run.
  bool hasAny() const;
  /// Copies a fault, whose text lives only as long as the code that raised it.
  void save();
  /// The first fault since the last call.
  Status take();

private:
  std::shared_ptr<CudaContext> context;
  Fault *fault = nullptr;
  Mutex mutex;
  std::vector<std::weak_ptr<void>> workspaces;
  Status saved;
  std::atomic<bool> hasSaved = false;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CUDA_FAULTS_H
