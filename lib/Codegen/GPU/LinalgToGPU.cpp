//===- LinalgToGPU.cpp - The pass, and what shares a launch ---------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/GPU/Finishing.h"
#include "Codegen/GPU/Loops/Schedules.h"
#include "Codegen/GPU/Sorts/Sorts.h"
#include "Codegen/GPU/Waits/Waits.h"
#include "Codegen/Linalg/Linalg.h"
#include "Codegen/Schedule/Scheduler.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTLINALGTOGPUPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Each part of a kernel has parameters of its own.
static constexpr size_t kMaxParts = 16;

template <typename T>
static SmallVector<ArrayRef<T>> divideAmongKernels(ArrayRef<T> parts) {
  SmallVector<ArrayRef<T>> kernels;
  for (; !parts.empty(); parts = parts.drop_front(kernels.back().size()))
    kernels.push_back(parts.take_front(kMaxParts));
  return kernels;
}

static void launchTogether(GpuKernelBuilder &kernel,
                           ArrayRef<const Computation *> maps) {
  SmallVector<KernelPart> parts;
  for (const Computation *map : maps) {
    SmallVector<Candidate, 0> candidates;
    addStaged(kernel, *map, candidates);
    candidates.push_back(getInterleaved(kernel, *map));
    addStreams(kernel, *map, candidates);
    KernelPart &part = parts.emplace_back(
        kernel.chooseSchedule(map->op, std::move(candidates)));
    part.blocks =
        choose(isEqual(map->nest.getCount(), 0), Expr(0), part.blocks);
  }
  kernel.launchAll(parts);
}

/// One kernel has one block size, which its transpositions decide.
static void scheduleMaps(GpuHostBuilder &host, ArrayRef<Computation> maps) {
  llvm::MapVector<int64_t, SmallVector<const Computation *>> byBlockSize;
  SmallVector<const Computation *> streams;
  for (const Computation &map : maps) {
    std::optional<int64_t> blockSize = getStagedBlockSize(map);
    (blockSize ? byBlockSize[*blockSize] : streams).push_back(&map);
  }
  StringRef name = byBlockSize.empty() ? "stream" : "staged";
  llvm::append_range(byBlockSize.empty() ? byBlockSize[kBlockSize]
                                         : byBlockSize.front().second,
                     streams);
  for (auto &[blockSize, shared] : byBlockSize) {
    for (ArrayRef<const Computation *> part :
         divideAmongKernels(ArrayRef(shared))) {
      host.setLoc(part.back()->op->getLoc());
      GpuKernelBuilder kernel(host, name, blockSize);
      launchTogether(kernel, part);
    }
  }
}

static void scheduleScatter(GpuHostBuilder &host, Operation *op) {
  Payload body = Payload::whole(op);
  LoopNest nest = LoopNest::getInOrder(op, body.getInputs(), host);
  body.setSteps(nest.getInnerSteps(), host);
  scheduleMaps(host, Computation{nest, body, op});
}

static void scheduleInOrder(GpuHostBuilder &host, const Computation &serial) {
  host.setLoc(serial.op->getLoc());
  GpuKernelBuilder k(host, "reduce");
  Expr count = serial.nest.getParallelCount();
  auto emit = [&] {
    Val index = k.block.to(64) * k.blockSize + k.thread.to(64);
    k.when(index < k.get(count),
           [&] { serial.nest.emitReduction(k, serial.body, index); });
  };
  k.launchAll(
      k.chooseSchedule(serial.op, {{getSchedule("in_order", serial.op), 1, 0,
                                    emit, 1, divideUp(count, k.blockSize)}}));
}

static void scheduleChecks(GpuHostBuilder &host,
                           ArrayRef<tdk::CheckOp> checks) {
  GpuKernelBuilder k(host, "check", /*blockSize=*/1);
  auto capture = [&](Value value) -> Value {
    return k.capture(host.wrap(value));
  };
  for (tdk::CheckOp check : checks)
    k.when(k.wrap(capture(check.getCondition())).equals(0), [&] {
      k.fail(check, llvm::map_to_vector(check.getValues(), capture));
    });
  k.launch(1);
}

namespace {
class GpuScheduler final : public Scheduler {
public:
  explicit GpuScheduler(const GpuTarget &target) : target(target) {}

private:
  bool hasDevice() const override { return true; }

  /// Whether it has done the first writer of a deferred count.
  bool scheduleDeferred(GpuHostBuilder &host, const Writer &writer) {
    tdk::CountOp count = writer.count->op;
    if (!writer.count->isDeferred() || !written.insert(count).second)
      return false;
    // The grid follows from the mask, and not from the count.
    llvm::SaveAndRestore isGridOnDevice(
        host.isGridOnDevice,
        count.getSinglePass() && (host.guard || onDevice.isUsedBy(count)));
    if (count.getSinglePass())
      scheduleSinglePass(host, writer);
    else
      scheduleOneBlock(host, writer, host.guard);
    return true;
  }

  LogicalResult schedule(Operation *launch) override {
    GpuHostBuilder host(launch, symbols, target, onDevice);
    LaunchGroup group = analyze(launch, host);
    if (auto guarded = dyn_cast<tdk::GroupOp>(launch))
      host.guard = guarded.getGuard();
    host.isGridOnDevice =
        host.guard || (group.checks.empty() && onDevice.isUsedBy(launch));

    for (ArrayRef<Count *> part : divideAmongKernels(ArrayRef(group.counts)))
      scheduleCounts(host, part);
    for (Count *count : group.counts)
      count->freeScratch(host);
    llvm::erase_if(group.writers, [&](const Writer &writer) {
      return scheduleDeferred(host, writer);
    });
    for (ArrayRef<Writer> part : divideAmongKernels(ArrayRef(group.writers)))
      scheduleWriters(host, part);
    for (const Sort &sort : group.sorts)
      scheduleSort(host, sort);
    for (const Suppression &work : group.suppressions)
      scheduleSuppression(host, work);
    for (const Accumulation &sums : group.accumulations) {
      host.setLoc(sums.op->getLoc());
      (sums.isScan() ? scheduleScan : scheduleReduce)(host, sums);
    }
    for (const RowNest &rows : group.rows) {
      host.setLoc(rows.op->getLoc());
      scheduleRows(host, rows);
    }

    for (tdk::ScatterOp op : group.scatters)
      if (!scheduleUpdate(host, op))
        scheduleScatter(host, op);
    for (const Computation &serial : group.serial)
      scheduleInOrder(host, serial);
    scheduleMaps(host, group.maps);
    if (!group.checks.empty())
      scheduleChecks(host, group.checks);
    if (host.hasFailed)
      return launch->emitOpError(
          "needs scratch memory whose size has no bound on the host");
    return success();
  }

  GpuTarget target;
  DeviceValues onDevice;
  /// The deferred counts that a writer has done.
  DenseSet<Operation *> written;
};

struct ConvertLinalgToGPU
    : td::impl::ConvertLinalgToGPUPassBase<ConvertLinalgToGPU> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module->hasAttr(abi::kOnDevice) && failed(convert(module)))
      return signalPassFailure();
    convertChecksToAsserts(module);
  }

  static LogicalResult convert(ModuleOp module) {
    FailureOr<GpuTarget> target = GpuTarget::get(module);
    if (failed(target) || failed(placeWaits(module)))
      return failure();
    DenseSet<Operation *> usersOwn;
    module.walk([&](gpu::GPUFuncOp kernel) { usersOwn.insert(kernel); });
    GpuScheduler scheduler(*target);
    if (failed(scheduler.run(module)))
      return failure();
    markReadOnlyLoads(module, usersOwn, scheduler.symbols);
    if (failed(moveBuffersToDevice(module, scheduler.symbols)))
      return failure();
    mergeEqualKernels(module, usersOwn, scheduler.symbols);
    module->setAttr(abi::kOnDevice, UnitAttr::get(module.getContext()));
    return success();
  }
};
} // namespace
