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
  /// Each job has parameters of its own.
  static constexpr size_t kMaxJobs = 16;

  /// One kernel has one block size, which its transpositions decide.
  void scheduleElementwise(Host &host, ArrayRef<Job> jobs) override {
    llvm::MapVector<int64_t, SmallVector<const Job *>> byBlockSize;
    SmallVector<const Job *> streams;
    for (const Job &job : jobs) {
      std::optional<Transposition> found = findStaging(job.nest);
      (found ? byBlockSize[getStagedBlockSize(
                   job.nest.inputs[found->input].getBytes())]
             : streams)
          .push_back(&job);
    }
    StringRef name = byBlockSize.empty() ? "stream" : "staged";
    llvm::append_range(byBlockSize.empty() ? byBlockSize[kBlockSize]
                                           : byBlockSize.front().second,
                       streams);
    for (auto &[blockSize, shared] : byBlockSize) {
      for (ArrayRef<const Job *> rest = shared; !rest.empty();
           rest = rest.drop_front(std::min(rest.size(), kMaxJobs))) {
        GpuKernel kernel(host, modules, name, blockSize);
        launchTogether(kernel, rest.take_front(kMaxJobs));
      }
    }
  }

  static std::optional<Transposition> findStaging(const LoopNest &nest) {
    std::optional<Transposition> found = nest.findTransposition();
    return found && !isRefuted(found->isWorthStaging) ? found : std::nullopt;
  }

  static void launchTogether(GpuKernel &kernel, ArrayRef<const Job *> jobs) {
    int64_t sharedBytes = 0;
    for (const Job *job : jobs)
      if (std::optional<Transposition> found = findStaging(job->nest))
        sharedBytes = std::max(
            sharedBytes,
            getStagedSharedBytes(job->nest.inputs[found->input].getBytes()));
    Ptr shared = sharedBytes == 0 ? Ptr() : kernel.allocateShared(sharedBytes);

    // Transpositions hold whole squares in registers, and several jobs add
    // theirs.
    if (sharedBytes != 0 && jobs.size() > 1)
      kernel.allowMoreRegisters();

    SmallVector<Variant> parts;
    for (const auto &[nest, body] : llvm::make_pointee_range(jobs)) {
      SmallVector<Variant> variants;
      if (std::optional<Transposition> found = findStaging(nest))
        addStagedVariants(kernel, nest, body, *found, shared, variants);
      addStreamVariants(kernel, nest, body, variants);
      Variant &part = parts.emplace_back(kernel.chooseFirst(variants));
      part.blocks = choose(isEqual(nest.getCount(), 0), Expr(0), part.blocks);
    }
    kernel.launchAll(parts);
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
