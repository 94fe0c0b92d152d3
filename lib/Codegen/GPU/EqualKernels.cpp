//===- EqualKernels.cpp - One kernel for all launches of the same code ----===//

#include "Codegen/GPU/Finishing.h"

using namespace mlir;
using namespace mlir::td;

namespace {
/// Compares all of two kernels but their names and locations.
struct KernelInfo : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *kernel) {
    llvm::hash_code hash = llvm::hash_value(kernel->getParentOp());
    kernel->getRegion(0).walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    return hash;
  }

  static NamedAttrList getAllButName(Operation *kernel) {
    NamedAttrList attributes(kernel->getAttrDictionary());
    attributes.erase(SymbolTable::getSymbolAttrName());
    return attributes;
  }

  static bool isEqual(Operation *a, Operation *b) {
    auto isMarker = [](Operation *op) {
      return op == getEmptyKey() || op == getTombstoneKey();
    };
    if (a == b || isMarker(a) || isMarker(b))
      return a == b;
    return a->getParentOp() == b->getParentOp() &&
           getAllButName(a) == getAllButName(b) &&
           OperationEquivalence::isRegionEquivalentTo(
               &a->getRegion(0), &b->getRegion(0),
               OperationEquivalence::IgnoreLocations);
  }
};
} // namespace

void cuda::mergeEqualKernels(ModuleOp module,
                             const DenseSet<Operation *> &usersOwn,
                             SymbolTableCollection &symbols) {
  DenseSet<Operation *, KernelInfo> kept;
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
