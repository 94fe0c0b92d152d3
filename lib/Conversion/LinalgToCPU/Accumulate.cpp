//===- Accumulate.cpp - Reductions and scans on threads -------------------===//
//
// An item is one part of the reduction for a tile of parallel points. Where
// there are too few tiles to share, a first pass leaves the total of each part.
// The parts do not depend on the number of threads, and nor do the results.
// LLVM vectorizes the innermost loops.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// The totals of a tile stay in the nearest cache.
static constexpr int64_t kTileColumns = 1024;
static constexpr int64_t kWantedItems = 64, kMinPartElements = 1 << 16;

namespace {
struct AccumulateSchedule {
  Host &host;
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  int64_t width = sums.isAcrossRows() ? kTileColumns : 1;
  Expr length = nest.getReducedCount();
  Exprs space = getSpace();
  Expr tiles = productOf(space);
  Expr columns =
      width == 1 ? 1 : minimum(nest.getParallelExtents().back(), Expr(width));
  Expr parts = maximum(minimum(divide(kWantedItems, maximum(tiles, Expr(1))),
                               divide(length *columns, kMinPartElements)),
                       Expr(1));
  Value partials =
      host.allocate(choose(isEqual(parts, 1), Expr(0), tiles * parts * width),
                    8 * sums.getTotalBytes());

  Exprs getSpace() const {
    Exprs extents = nest.getParallelExtents();
    if (width != 1)
      extents.back() = divideUp(extents.back(), width);
    return extents;
  }

  /// One tile, and a total for each of its columns.
  struct Tile {
    const AccumulateSchedule &schedule;
    Task &task;
    Int index;
    Ptr totals;

    /// `body` maps a column's coordinates, number and total to its next total.
    void update(function_ref<Int(Ints, Int, Int)> body) const {
      const Accumulation &sums = schedule.sums;
      Ints corner = task.delinearize(index, schedule.space);
      Int count = task.i64(1);
      if (schedule.width != 1) {
        corner.back() = corner.back() * schedule.width;
        count =
            (task.get(sums.nest.getParallelExtents().back()) - corner.back())
                .min(schedule.width);
      }
      task.loop(task.i64(0), count, 1, [&](Int column) {
        Ints at = corner;
        if (schedule.width != 1)
          at.back() = at.back() + column;
        Ptr total = totals + column * sums.getTotalBytes();
        sums.store(task, total, body(at, column, sums.load(task, total)));
      });
    }

    Ptr getPartial(Int part, Int column) const {
      Int item = index * task.get(schedule.parts) + part;
      return task.getPointer(schedule.partials) +
             (item * schedule.width + column) * schedule.sums.getTotalBytes();
    }

    /// Starts from the op's own start, and the first `count` parts.
    void start(Int count) const {
      const Accumulation &sums = schedule.sums;
      update([&](Ints at, Int column, Int) {
        return task.loop(
            task.i64(0), count, 1, sums.getStart(task, at),
            [&](Int part, Ints total) -> Ints {
              return {sums.combine(task, total[0],
                                   sums.load(task, getPartial(part, column)))};
            })[0];
      });
    }

    void walk(Int part, bool finishes) const {
      const Accumulation &sums = schedule.sums;
      Exprs extents = sums.nest.getReducedExtents();
      Int step = task.get(divideUp(schedule.length, schedule.parts));
      auto advance = [&](Ints at, const Ints &first, Int offset, Int total) {
        at.append(first);
        if (!extents.empty())
          at.back() = at.back() + offset;
        return sums.step(task, at, total, finishes);
      };
      task.forEachRun(
          extents.empty() ? Exprs{1} : extents, part * step,
          ((part + 1) * step).min(task.get(schedule.length)), {},
          [&](Ints first, Int begin, Int end, const Ints &) {
            first.truncate(extents.size());
            if (schedule.width != 1)
              task.loop(task.i64(0), end - begin, 1, [&](Int offset) {
                update([&](Ints at, Int, Int total) {
                  return advance(at, first, offset, total);
                });
              });
            else
              update([&](Ints at, Int, Int total) {
                return task.loop(task.i64(0), end - begin, 1, total,
                                 [&](Int offset, Ints sum) -> Ints {
                                   return {advance(at, first, offset, sum[0])};
                                 })[0];
              });
            return Ints();
          });
    }
  };

  /// Runs `body` for `perTile` parts of each tile.
  void run(StringRef name, Expr perTile, Expr elements,
           function_ref<void(const Tile &, Int)> body) const {
    Task task(host, name);
    Ptr totals = task.allocateScratch(width * sums.getTotalBytes());
    task.loop(task.begin, task.end, 1, [&](Int item) {
      Ints at = task.delinearize(item, {tiles, perTile});
      body({*this, task, at[0], totals}, at[1]);
    });
    task.run(tiles * perTile,
             elements * columns * nest.outputs.back().getBytes());
  }

  void sumParts() const {
    run("sum_parts", parts, divide(length, parts),
        [&](const Tile &tile, Int part) {
          tile.update([&](const Ints &, Int, Int) {
            return sums.getIdentity(tile.task);
          });
          tile.walk(part, /*finishes=*/false);
          tile.update([&](const Ints &, Int column, Int total) {
            sums.store(tile.task, tile.getPartial(part, column), total);
            return total;
          });
        });
  }

  /// A scan goes over each part again; a reduction, over one that is not cut.
  void finish() const {
    Expr isWhole = isEqual(parts, 1), perTile = sums.isScan() ? parts : 1;
    Expr walks = sums.isScan() ? 1 : isWhole;
    run(sums.isScan() ? "scan" : "reduce", perTile,
        choose(walks, divide(length, parts), parts),
        [&](const Tile &tile, Int part) {
          Task &task = tile.task;
          tile.start(sums.isScan() ? part
                                   : task.get(choose(isWhole, Expr(0), parts)));
          task.when(task.test(walks),
                    [&] { tile.walk(part, /*finishes=*/true); });
          task.when(part.equals(task.get(perTile - 1)), [&] {
            tile.update([&](Ints at, Int, Int total) {
              sums.storeTotal(task, at, total);
              return total;
            });
          });
        });
  }
};
} // namespace

void cpu::scheduleAccumulation(Host &host, const Accumulation &sums) {
  AccumulateSchedule schedule{host, sums};
  host.when(host.test(isLess(1, schedule.parts)), [&] { schedule.sumParts(); });
  schedule.finish();
  memref::DeallocOp::create(host, schedule.partials);
}
