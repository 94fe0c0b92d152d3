//===- LinalgToCPU.cpp - The pass, and its choice of schedule -------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/LinalgToCPU/Schedules.h"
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
    Expr bytes = 0;
    for (const Job &job : jobs)
      for (const Operand &output : job.nest.outputs)
        bytes = bytes + job.nest.getCount() * output.getBytes();
    for (const Job &job : jobs)
      schedule(host, job, isLess(kCachedBytes, bytes));
  }

  static void schedule(Host &host, const Job &job, Expr isLarge) {
    auto stream = [&] { scheduleStream(host, job, isLarge); };
    std::optional<Transposition> found = Transposition::findForStaging(job);
    if (!found)
      return stream();
    host.when(
        host.test(found->isWorthStaging()),
        [&] { scheduleStaged(host, *found, job.body, isLarge); }, stream);
  }

  void scheduleInOrder(Host &host, const Job &job) override {
    const LoopNest &nest = job.nest;
    Task task(host, "reduce");
    task.loop(task.begin, task.end, 1,
              [&](Int index) { nest.emitReduction(task, job.body, index); });
    task.run(nest.getParallelCount(),
             nest.getReducedCount() * nest.getMaxBytes());
  }

  void scheduleAccumulation(Host &host, const Accumulation &sums) override {
    cpu::scheduleAccumulation(host, sums);
  }

  /// Threads share only the parallel loops, so the last index wins, and sums do
  /// not vary.
  void scheduleScatter(Host &host, linalg::LinalgOp op, Body body) override {
    LoopNest nest = LoopNest::get(op, body.getInputs(), host);
    if (nest.numReductions < nest.rank() && op.getNumLoops() != 0 &&
        op.getIteratorTypesArray().back() == utils::IteratorType::parallel)
      return scheduleScatteredRows(host, nest, body);
    scheduleInOrder(host, {nest, body});
  }

  void scheduleCounts(Host &host, ArrayRef<Count *> counts) override {
    for (Count *count : counts)
      scheduleCount(host, *count);
  }

  void scheduleWriters(Host &host, ArrayRef<Writer> writers) override {
    for (const Writer &writer : writers)
      scheduleWriter(host, writer);
  }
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
