//===- LinalgToCPU.cpp - The pass, and its choice of schedule -------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/LinalgToCPU/Task.h"
#include "Conversion/Schedule/KernelDialects.h"
#include "Conversion/Schedule/Scheduler.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTLINALGTOCPUPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

namespace {
class CpuScheduler final : public Scheduler {
  void scheduleElementwise(Host &host, ArrayRef<Job> jobs) override {
    for (const Job &job : jobs)
      schedule(host, job.nest, job.body);
  }

  void schedule(Host &host, const LoopNest &nest, const Body &body) {
    auto stream = [&] { scheduleStream(host, symbols, nest, body); };
    std::optional<Transposition> found = nest.findTransposition();
    if (!found)
      return stream();
    host.when(
        host.test(found->isWorthStaging),
        [&] {
          scheduleStaged(host, symbols, nest, body, found->input, found->loop);
        },
        stream);
  }

  void scheduleReduction(Host &host, const LoopNest &nest,
                         const Body &body) override {
    Task task(host, symbols, "reduce");
    task.loop(task.begin, task.end, 1,
              [&](Int index) { nest.emitReduction(task, body, index); });
    task.run(nest.getParallelCount(),
             divide(nest.getCount(), nest.getParallelCount()) *
                 nest.getMaxBytes());
  }

  void scheduleSelection(Host &host, Selection &count,
                         Selection *compaction) override {
    scheduleSelect(host, symbols, count, compaction);
  }

  SymbolTableCollection symbols;
};

struct ConvertLinalgToCPU
    : td::impl::ConvertLinalgToCPUPassBase<ConvertLinalgToCPU> {
  void runOnOperation() override {
    if (getOperation()->hasAttr(abi::kOnDevice)) {
      emitError(getOperation().getLoc(), "this module is lowered for the GPU ")
          << "already, and cannot be lowered for the CPU";
      return signalPassFailure();
    }
    if (failed(CpuScheduler().run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
