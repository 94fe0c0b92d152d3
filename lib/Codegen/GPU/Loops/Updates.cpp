//===- Updates.cpp - Scatters that combine before their atomics -----------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/Patterns/Update.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
/// The points of a scatter as rows, which may collide, and columns, which do
/// not.
struct UpdateSchedule {
  GpuKernelBuilder &k;
  Update update;
  Expr rows = update.parts.nest.getReducedCount(),
       columns = update.parts.nest.getParallelCount();

  /// A row past the last does nothing.
  Update::Step evaluate(Val row, Val column) const {
    const LoopNest &nest = update.parts.nest;
    Vals at = k.delinearize(column, nest.getParallelExtents());
    at.append(
        k.delinearize(row.min(k.get(rows - 1)), nest.getReducedExtents()));
    Update::Step step = update.evaluate(k, at);
    step.isValid = step.isValid & (row < k.get(rows));
    return step;
  }

  void flush(Val condition, Val offset, Val raw) const {
    k.when(condition, [&] {
      update.accumulate(k, k.getPointer(update.target) + offset, raw);
    });
  }

  /// A thread follows one column down `steps` rows.
  void emitColumns(int64_t steps) const {
    Val item = k.block.to(64) * k.blockSize + k.thread.to(64);
    Expr runs = divideUp(rows, steps);
    k.when(item < k.get(runs * columns), [&] {
      Vals at = k.delinearize(item, {runs, columns});
      SmallVector<Update::Step> points;
      for (int64_t step : llvm::seq(steps))
        points.push_back(evaluate(at[0] * steps + step, at[1]));
      Update::Step run = points.front();
      for (Update::Step next : llvm::drop_begin(points)) {
        Val goesOn =
            run.isValid & next.isValid & run.offset.equals(next.offset);
        flush(run.isValid & goesOn.equals(0), run.offset, run.raw);
        next.raw =
            goesOn.select(update.combine(k, run.raw, next.raw), next.raw);
        run = next;
      }
      flush(run.isValid, run.offset, run.raw);
    });
  }

  /// Each lane has a row, and the first of a run gets all its values.
  void emitLanes() const {
    Update::Step own =
        evaluate(k.block.to(64) * k.blockSize + k.thread.to(64), k.i64(0));
    Val lane = k.thread % kWarpSize;
    Val place = own.isValid.select(own.offset, k.i64(INT64_MIN));
    Val isFirst =
        lane.equals(0) | place.differs(k.shuffleFrom(place, lane - 1));
    Val firsts = k.ballot(isFirst);
    Val raw = k.choose(
        firsts.equals(-1), [&] { return own.raw; },
        [&] {
          Val others = (firsts >> lane >> 1)
                           .countTrailingZeros()
                           .min(k.i32(kWarpSize - 1) - lane);
          Val total = own.raw;
          for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
            total =
                (others < distance)
                    .select(total, update.combine(
                                       k, total,
                                       k.shuffleFrom(total, lane + distance)));
          return total;
        });
    flush(isFirst & own.isValid, own.offset, raw);
  }

  /// Each block has the whole target in shared memory.
  void emitPrivate(Expr blocks, int64_t sharedBytes) const {
    constexpr int64_t kLoads = 8;
    int64_t bytes = update.target.elementBytes;
    Expr size = update.target.layout.numElements();
    Ptr own = k.borrowShared(
        std::min((size * bytes).getConstant().value_or(kMaxInt), sharedBytes));
    Val identity = update.getIdentity(k);
    k.loop(k.thread, k.get(size, 32), k.blockSize,
           [&](Val index) { (own + index * bytes).store(identity); });
    k.barrier();
    k.loop(k.block.to(64) * (kLoads * k.blockSize) + k.thread.to(64),
           k.get(rows), k.get(blocks * kLoads * k.blockSize), {},
           [&](Val first, Vals none) {
             SmallVector<Update::Step> points;
             for (int64_t load : llvm::seq(kLoads))
               points.push_back(evaluate(first + load * k.blockSize, k.i64(0)));
             for (const Update::Step &point : points)
               k.when(point.isValid, [&] {
                 update.accumulate(k, own + point.offset.to(32), point.raw);
               });
             return none;
           });
    k.barrier();
    k.loop(k.thread, k.get(size, 32), k.blockSize, [&](Val index) {
      Val total = (own + index * bytes).load(identity.getType());
      flush(total.differs(identity), index.to(64) * bytes, total);
    });
  }
};
} // namespace

bool cuda::scheduleUpdate(GpuHostBuilder &host, Operation *scatter) {
  std::optional<Update> update = Update::find(scatter, host);
  if (!update || !update->combines() || update->parts.nest.numReductions == 0)
    return false;
  // Otherwise the columns are far apart, and the rows lie side by side.
  LoopOp op = scatter;
  bool isScalar = update->parts.nest.getParallelCount() == 1;
  if (!isScalar && !op.isParallel(op.getNumLoops() - 1))
    return false;

  host.setLoc(scatter->getLoc());
  GpuKernelBuilder k(host, "scatter");
  UpdateSchedule schedule{k, *update};
  Schedule byRuns = getSchedule("scatter_runs", scatter),
           byCopies = getSchedule("scatter_private", scatter);
  int64_t steps = isScalar ? 1 : byRuns["steps"],
          bytes = update->target.elementBytes,
          sharedBytes = byCopies["shared_bytes"];
  Expr size = update->target.layout.numElements();
  // A block has many more points than it has elements to write back.
  Expr blocks = minimum(divideUp(schedule.rows, maximum(8 * size, Expr(4096))),
                        Expr(1024));
  KernelPart part = k.chooseSchedule(
      scatter,
      {{byCopies,
        both(both(isScalar && bytes >= 4, update->target.layout.isRowMajor()),
             isAtMost(size * bytes, sharedBytes)),
        1, [&] { schedule.emitPrivate(blocks, sharedBytes); },
        isAtMost(4 * size, schedule.rows), blocks},
       {byRuns, 1, 2,
        [&] { isScalar ? schedule.emitLanes() : schedule.emitColumns(steps); },
        1,
        divideUp(divideUp(schedule.rows, steps) * schedule.columns,
                 k.blockSize)}});
  k.launchAll(part);
  return true;
}
