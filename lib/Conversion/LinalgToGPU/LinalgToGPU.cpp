//===- LinalgToGPU.cpp - The pass, and its choice of schedule -------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/LinalgToGPU/Schedules.h"
#include "Conversion/Schedule/KernelDialects.h"
#include "Conversion/Schedule/Scheduler.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTLINALGTOGPUPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
class GpuScheduler final : public Scheduler {
  void scheduleElementwise(Host &host, LoopNest &nest,
                           const Body &body) override {
    std::optional<Transposition> found = nest.findTransposition();
    bool stages = found && !isRefuted(found->isWorthStaging);
    GpuKernel kernel(
        host, modules, stages ? "staged" : "stream",
        stages ? getStagedBlockSize(nest.inputs[found->input].getBytes())
               : kBlockSize);
    SmallVector<Variant> variants;
    if (stages)
      addStagedVariants(kernel, nest, body, *found, variants);
    addStreamVariants(kernel, nest, body, variants);
    kernel.launchFirst(variants, isEqual(nest.getCount(), 0));
  }

  void scheduleReduction(Host &host, const LoopNest &nest,
                         const Body &body) override {
    GpuKernel k(host, modules, "reduce");
    Int index = k.block.to(64) * k.blockSize + k.thread.to(64);
    k.when(index < k.get(nest.getParallelCount()),
           [&] { nest.emitReduction(k, body, index); });
    k.launch(divideUp(nest.getParallelCount(), k.blockSize));
  }

  void scheduleSelection(Host &host, Selection &count,
                         Selection *compaction) override {
    scheduleSelect(host, modules, count, compaction);
  }

  KernelModules modules;
};

struct ConvertLinalgToGPU
    : td::impl::ConvertLinalgToGPUPassBase<ConvertLinalgToGPU> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(abi::kOnDevice))
      return markAllAnalysesPreserved();
    if (!module.getOps<LLVM::LLVMFuncOp>().empty()) {
      emitError(module.getLoc(), "this module is lowered for the CPU already, "
                                 "and cannot be lowered for the GPU");
      return signalPassFailure();
    }
    if (failed(GpuScheduler().run(module)) ||
        failed(moveBuffersToDevice(module)))
      return signalPassFailure();
    module->setAttr(abi::kOnDevice, UnitAttr::get(&getContext()));
  }
};
} // namespace
