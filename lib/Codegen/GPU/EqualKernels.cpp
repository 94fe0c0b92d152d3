//===- EqualKernels.cpp - One kernel for all launches of the same code ----===//

#include "Codegen/GPU/Finishing.h"

#include "Codegen/Builder/SameCode.h"

using namespace mlir;
using namespace mlir::td;

void cuda::mergeEqualKernels(ModuleOp module,
                             const DenseSet<Operation *> &usersOwn,
                             SymbolTableCollection &symbols) {
  DenseSet<Operation *, SameCode> kept;
  llvm::SetVector<Operation *> unused;
  module.walk([&](gpu::LaunchFuncOp launch) {
    auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
        launch, launch.getKernel());
    if (!kernel || usersOwn.contains(kernel))
      return;
    Operation *first = *kept.insert(kernel).first;
    if (first == kernel)
      return;
    launch.setKernelAttr(SymbolRefAttr::get(launch.getKernelModuleName(),
                                            SymbolRefAttr::get(first)));
    unused.insert(kernel);
  });
  for (Operation *kernel : unused)
    symbols.getSymbolTable(kernel->getParentOp()).erase(kernel);
}
