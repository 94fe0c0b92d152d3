//===- LinalgToCPU.cpp - The pass, and its choice of schedule -------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/CPU/Builder/JointLaunch.h"
#include "Codegen/CPU/Loops/Schedules.h"
#include "Codegen/CPU/Routing/Routing.h"
#include "Codegen/Linalg/Linalg.h"
#include "Codegen/Schedule/Scheduler.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTLINALGTOCPUPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Whether one task has done all the `pieces`.
static bool schedulePlanes(CpuHostBuilder &host, ArrayRef<Computation> pieces,
                           Expr isLarge) {
  constexpr std::array kOthers = {"staged",          "interleaved",
                                  "stream",          "stream_packed",
                                  "stream_shuffled", "stream_strided"};
  if (pieces.size() < 2)
    return false;
  Candidate planes = getPlanes(host, pieces, isLarge);
  auto isPreferred = [&](StringRef name) {
    return getSchedule(name, pieces[0].op).isPreferred;
  };
  if (!isProved(planes.applies()) ||
      (!planes.schedule.isPreferred && llvm::any_of(kOthers, isPreferred)))
    return false;
  host.emitChosen(pieces[0].op, {planes});
  return true;
}

static void scheduleMaps(CpuHostBuilder &host, const LaunchGroup &group) {
  ArrayRef<Computation> maps = group.maps;
  Expr bytes = 0;
  for (const Computation &map : maps)
    for (const Operand &output : map.nest.outputs)
      bytes = bytes + map.nest.getCount() * output.getBytes();
  // Larger results would mostly be gone from the caches before they are read.
  Expr isLarge = isLess(host.target.farCacheBytes, bytes);
  if (schedulePlanes(host, group.pieces, isLarge))
    return;
  // Once, and not in the branch of each map.
  host.test(isLarge);
  launchJointly(host, maps.size(), bytes, [&](size_t number) {
    const Computation &map = maps[number];
    host.emitChosen(map.op,
                    {getStaged(host, map, isLarge),
                     getInterleaved(host, map, isLarge), getRuns(host, map),
                     getShuffled(host, map), getStream(host, map, isLarge),
                     getPackedStream(host, map, isLarge),
                     getStridedStream(host, map)});
  });
}

static void scheduleAccumulation(CpuHostBuilder &host,
                                 const Accumulation &sums) {
  std::optional<Contraction> product = Contraction::find(sums.op, host);
  SmallVector<Candidate, 0> candidates;
  if (product)
    candidates.push_back(getProduct(host, *product));
  candidates.push_back(getAccumulation(host, sums));
  host.emitChosen(sums.op, std::move(candidates));
}

/// Threads share only the parallel loops. So in a scatter the last index wins,
/// and sums do not vary.
static Candidate getInOrder(CpuHostBuilder &host, const Computation &serial) {
  auto emit = [&host, &serial] {
    const LoopNest &nest = serial.nest;
    TaskBuilder task(host, "reduce");
    task.loop(task.begin, task.end, 1,
              [&](Val index) { nest.emitReduction(task, serial.body, index); });
    task.run(nest.getParallelCount(),
             nest.getReducedCount() * nest.getMaxBytes());
  };
  return {getSchedule("in_order", serial.op), 1, kCostElements, emit};
}

namespace {
class CpuScheduler final : public Scheduler {
public:
  explicit CpuScheduler(const CpuTarget &target) : target(target) {}

private:
  bool hasDevice() const override { return false; }

  LogicalResult schedule(Operation *launch) override {
    CpuHostBuilder host(launch, symbols, target);
    LaunchGroup group = analyze(launch, host);
    if (!group.checks.empty() ||
        (isa<tdk::GroupOp>(launch) && launch->getNumOperands() != 0))
      return launch->emitOpError("has a guard or a check, which are for a GPU");
    for (Count *count : group.counts) {
      scheduleCount(host, *count);
      count->freeScratch(host);
    }
    for (const Writer &writer : group.writers)
      host.emitChosen(writer.op, {{getSchedule("select", writer.op), 1, 0,
                                   [&] { scheduleWriter(host, writer); }}});
    for (const Sort &sort : group.sorts)
      host.emitChosen(sort.source.op, {getSort(host, sort)});
    for (const Suppression &work : group.suppressions)
      host.emitChosen(work.op, {getSuppression(host, work)});
    for (const Accumulation &sums : group.accumulations)
      scheduleAccumulation(host, sums);
    for (const RowNest &rows : group.rows)
      scheduleRows(host, rows);

    for (Operation *op : group.scatters) {
      Payload body = Payload::whole(op);
      Computation scatter{LoopNest::get(op, body.getInputs(), host), body, op};
      SmallVector<Candidate, 0> candidates = {getScatteredRows(host, scatter),
                                              getInOrder(host, scatter)};
      addSharedScatters(host, scatter, candidates);
      host.emitChosen(op, std::move(candidates));
    }
    for (const Computation &serial : group.serial)
      host.emitChosen(serial.op, {getInOrder(host, serial)});
    scheduleMaps(host, group);
    return success();
  }

  CpuTarget target;
};

struct ConvertLinalgToCPU
    : td::impl::ConvertLinalgToCPUPassBase<ConvertLinalgToCPU> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(abi::kOnDevice) ||
        module->hasAttr(tdk::TDKDialect::kWaitsPlaced)) {
      emitError(module.getLoc(), "this module is lowered for the GPU already, "
                                 "and cannot be lowered for the CPU");
      return signalPassFailure();
    }
    FailureOr<CpuTarget> target = CpuTarget::get(module);
    if (failed(target) || failed(Scheduler::prepare(module)) ||
        failed(CpuScheduler(*target).run(module)))
      return signalPassFailure();
    convertChecksToAsserts(module);
  }
};
} // namespace
