//===- LinalgToGPU.cpp - The pass, and its choice of schedule -------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/LinalgToGPU/Schedules.h"
#include "Conversion/Marks.h"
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

template <typename T>
static SmallVector<ArrayRef<T>> divideAmongKernels(ArrayRef<T> parts) {
  SmallVector<ArrayRef<T>> kernels;
  for (; !parts.empty(); parts = parts.drop_front(kernels.back().size()))
    kernels.push_back(parts.take_front(kMaxParts));
  return kernels;
}

/// A staged kernel holds vectors, and atomics take one element each.
static std::optional<Transposition> findTransposition(const Job &job) {
  if (job.body.contains<memref::AtomicRMWOp>())
    return std::nullopt;
  return Transposition::findForStaging(job);
}

namespace {
class GpuScheduler final : public Scheduler {
public:
  explicit GpuScheduler(bool isBounded) : isBounded(isBounded) {}

private:
  /// One kernel has one block size, which its transpositions decide.
  void scheduleElementwise(Host &host, ArrayRef<Job> jobs) override {
    llvm::MapVector<int64_t, SmallVector<const Job *>> byBlockSize;
    SmallVector<const Job *> streams;
    for (const Job &job : jobs) {
      std::optional<Transposition> found = findTransposition(job);
      (found ? byBlockSize[getStagedBlockSize(found->source.getBytes())]
             : streams)
          .push_back(&job);
    }
    StringRef name = byBlockSize.empty() ? "stream" : "staged";
    llvm::append_range(byBlockSize.empty() ? byBlockSize[kBlockSize]
                                           : byBlockSize.front().second,
                       streams);
    for (auto &[blockSize, shared] : byBlockSize) {
      for (ArrayRef<const Job *> part : divideAmongKernels(ArrayRef(shared))) {
        GpuKernel kernel(host, name, blockSize);
        launchTogether(kernel, part);
      }
    }
  }

  static void launchTogether(GpuKernel &kernel, ArrayRef<const Job *> jobs) {
    SmallVector<Variant> parts;
    for (const Job *job : jobs) {
      const auto &[nest, body] = *job;
      SmallVector<Variant> variants;
      if (std::optional<Transposition> found = findTransposition(*job))
        addStagedVariants(kernel, *found, body, variants);
      variants.push_back(getInterleavedVariant(kernel, nest, body));
      addStreamVariants(kernel, nest, body, variants);
      Variant &part = parts.emplace_back(kernel.chooseFirst(variants));
      part.blocks = choose(isEqual(nest.getCount(), 0), Expr(0), part.blocks);
    }
    kernel.launchAll(parts);
  }

  void scheduleInOrder(Host &host, const Job &job) override {
    GpuKernel k(host, "reduce");
    Expr count = job.nest.getParallelCount();
    Int index = k.block.to(64) * k.blockSize + k.thread.to(64);
    k.when(index < k.get(count),
           [&] { job.nest.emitReduction(k, job.body, index); });
    k.launch(divideUp(count, k.blockSize));
  }

  void scheduleAccumulation(Host &host, const Accumulation &sums) override {
    (sums.isScan() ? scheduleScan : scheduleReduce)(host, sums);
  }

  void scheduleScatter(Host &host, linalg::LinalgOp op, Body body) override {
    LoopNest nest = LoopNest::getInOrder(op, body.getInputs(), host);
    body.setSteps(nest.getInnerSteps(), host);
    scheduleElementwise(host, Job{nest, body});
  }

  void scheduleCounts(Host &host, ArrayRef<Count *> counts) override {
    for (ArrayRef<Count *> part : divideAmongKernels(counts)) {
      gpu::LaunchFuncOp launch = cuda::scheduleCounts(host, part);
      if (counts.size() == 1)
        soleCounts[counts.front()] = launch;
    }
  }

  void scheduleWriters(Host &host, ArrayRef<Writer> writers) override {
    // Only a count's first writer can take its place.
    gpu::LaunchFuncOp sole =
        std::exchange(soleCounts[writers.front().count], nullptr);
    if (writers.size() != 1)
      sole = nullptr;
    if (sole && isBounded &&
        succeeded(scheduleSinglePass(host, writers.front(), sole)))
      return;
    for (ArrayRef<Writer> part : divideAmongKernels(writers))
      cuda::scheduleWriters(host, part, isBounded ? nullptr : sole);
  }

  /// The host then cannot tell whether a mask is small.
  bool isBounded;
  /// The launches that do one count and nothing else.
  DenseMap<Count *, gpu::LaunchFuncOp> soleCounts;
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
    auto findDeviceCount = [](memref::LoadOp load) {
      return WalkResult(failure(load->hasAttr(kStaysOnDevice)));
    };
    DenseSet<Operation *> usersOwn;
    module.walk([&](gpu::GPUFuncOp kernel) { usersOwn.insert(kernel); });
    GpuScheduler scheduler(module.walk(findDeviceCount).wasInterrupted());
    if (failed(scheduler.run(module)) ||
        failed(keepCountsOnDevice(module, scheduler.symbols)))
      return signalPassFailure();
    markReadOnlyLoads(module, usersOwn, scheduler.symbols);
    if (failed(moveBuffersToDevice(module, scheduler.symbols)))
      return signalPassFailure();
    mergeEqualKernels(module, usersOwn, scheduler.symbols);
    module->setAttr(abi::kOnDevice, UnitAttr::get(&getContext()));
  }
};
} // namespace
