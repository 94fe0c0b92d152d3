//===- Accumulate.cpp - Reductions and scans on threads -------------------===//
//
// An item is one part of the reduction for a tile of parallel points. Where
// there are too few tiles to share, a first pass leaves the total of each part.
// The parts do not depend on the number of threads, and nor do the results.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static constexpr int64_t kFewLanes = 8;

static Schedule getScheduleOf(const Accumulation &sums) {
  return getSchedule(sums.isScan() ? "scan" : "reduce", sums.op);
}

static int64_t getLanes(const Accumulation &sums) {
  // Narrow floats are computed in 32 bits.
  int64_t bytes = isa<FloatType>(sums.getTotalType()) ? 4 : 2;
  for (const Operand &input : sums.nest.inputs)
    bytes = std::max(bytes, input.getBytes());
  return std::max(getScheduleOf(sums)["register_bytes"] /
                      std::max(bytes, sums.getTotalBytes()),
                  kFewLanes);
}

static Expr canLoadLanes(const LoopNest &nest) {
  Expr consecutive = 1;
  for (const Operand &input : nest.inputs)
    if (!TaskBuilder::hasShortStride(input))
      consecutive = both(consecutive, input.isConsecutive());
  return consecutive;
}

static Vals loadLanes(TaskBuilder &task, const LoopNest &nest, ArrayRef<Val> at,
                      int64_t lanes) {
  return llvm::map_to_vector(nest.inputs, [&](const Operand &input) {
    Val offset = input.getOffset(task, at);
    return TaskBuilder::hasShortStride(input)
               ? task.loadStrided(input, offset, lanes)
               : input.loadLanes(task, offset, lanes, 1);
  });
}

/// Adds to `total` the terms of `count` points, from `at` on along the
/// innermost loop.
static Val reduceRow(TaskBuilder &task, const Accumulation &sums, Vals at,
                     Val count, Val total, bool finishes) {
  Val start = at.back();
  auto addVectors = [&](Val first, Val totals) {
    int64_t lanes = totals.getLanes();
    return task.loop(first, count & -lanes, lanes, totals,
                     [&](Val offset, Vals before) -> Vals {
                       at.back() = start + offset;
                       Val terms = sums.getTerm(
                           task, loadLanes(task, sums.nest, at, lanes), lanes);
                       return {sums.combine(task, before[0], terms)};
                     })[0];
  };
  auto fold = [&](Val totals, int64_t lanes) {
    for (int64_t half = totals.getLanes() / 2; half >= lanes; half /= 2)
      totals = sums.combine(task, task.slice(totals, 0, half),
                            task.slice(totals, half, half));
    return totals;
  };
  auto inVectors = [&]() -> Vals {
    int64_t lanes = getLanes(sums);
    Val totals = addVectors(task.i64(0), sums.getIdentity(task, lanes));
    totals = addVectors(count & -lanes, fold(totals, kFewLanes));
    return {count & -kFewLanes,
            sums.combine(task, total, task.lane(fold(totals, 1), 0))};
  };
  Vals done = {task.i64(0), total};
  Expr isLegal = sums.hasPlainTerms() && sums.nest.numReductions != 0 &&
                         !(finishes && sums.isScan())
                     ? canLoadLanes(sums.nest)
                     : 0;
  if (!isRefuted(isLegal))
    done = task.chooseAll(task.test(isLegal) & (count > kFewLanes - 1),
                          inVectors, [&] { return done; });
  return task.loop(done[0], count, 1, done[1],
                   [&](Val offset, Vals before) -> Vals {
                     at.back() = start + offset;
                     return {sums.step(task, at, before[0], finishes)};
                   })[0];
}

/// Does one step for each of `count` columns, from the point `at` on along the
/// last parallel loop. Their totals are side by side at `totals`.
static void stepColumns(TaskBuilder &task, const Accumulation &sums,
                        const Vals &at, Val count, Ptr totals, bool finishes) {
  size_t loop = sums.nest.getParallelExtents().size() - 1;
  LoopNest across = sums.nest;
  across.moveInwards(loop);
  auto stored =
      ArrayRef(across.outputs).drop_front(finishes ? 1 : across.outputs.size());
  Expr isLegal = sums.isVectorizable() ? canLoadLanes(across) : 0;
  for (const Operand &output : stored)
    isLegal = both(isLegal, isEqual(output.getInnerStride(), 1));

  auto stepVectors = [&](Val first, int64_t lanes) {
    Val last = task.test(isLegal).select(count & -lanes, first);
    task.loop(first, last, lanes, [&](Val column) {
      Vals point = at;
      point[loop] = point[loop] + column;
      std::swap(point[loop], point.back());
      Vals values = loadLanes(task, across, point, lanes);
      Ptr place = totals + column * sums.getTotalBytes();
      Val before = task.wrap(fromRaw(
          task, place.load(task.getLanesType(lanes, sums.getTotalBytes()), 1),
          sums.getTotalType()));
      place.store(toRaw(task, sums.combine(task, before,
                                           sums.getTerm(task, values, lanes))),
                  1);
      if (!stored.empty())
        for (auto [output, results] :
             llvm::zip_equal(stored, sums.finish(task, values, before, lanes)))
          output.getPointer(task, output.getOffset(task, point))
              .store(results, 1);
    });
    return last;
  };
  Val done = task.i64(0);
  if (!isRefuted(isLegal))
    done = stepVectors(stepVectors(done, getLanes(sums)), kFewLanes);
  task.loop(done, count, 1, [&](Val column) {
    Vals point = at;
    point[loop] = point[loop] + column;
    Ptr place = totals + column * sums.getTotalBytes();
    sums.store(task, place,
               sums.step(task, point, sums.load(task, place), finishes));
  });
}

namespace {
struct AccumulateSchedule {
  CpuHostBuilder &host;
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  Schedule settings = getScheduleOf(sums);
  int64_t width = sums.isAcrossRows() ? settings["columns"] : 1;
  Expr length = nest.getReducedCount();
  Exprs space = getSpace();
  Expr tiles = productOf(space);
  Expr columns =
      width == 1 ? 1 : minimum(nest.getParallelExtents().back(), Expr(width));
  Expr parts =
      maximum(minimum(divide(settings["items"], maximum(tiles, Expr(1))),
                      divide(length *columns, settings["part_elements"])),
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
    TaskBuilder &task;
    Val index;
    Ptr totals;

    /// The coordinates of its first column, and the number of its columns.
    std::pair<Vals, Val> getColumns() const {
      Vals corner = task.delinearize(index, schedule.space);
      if (schedule.width == 1)
        return {corner, task.i64(1)};
      corner.back() = corner.back() * schedule.width;
      Val end = task.get(schedule.nest.getParallelExtents().back());
      return {corner, (end - corner.back()).min(schedule.width)};
    }

    /// `body` maps a column's coordinates, number and total to its next total.
    void update(function_ref<Val(Vals, Val, Val)> body) const {
      const Accumulation &sums = schedule.sums;
      auto [corner, count] = getColumns();
      task.loop(task.i64(0), count, 1, [&](Val column) {
        Vals at = corner;
        if (schedule.width != 1)
          at.back() = at.back() + column;
        Ptr total = totals + column * sums.getTotalBytes();
        sums.store(task, total, body(at, column, sums.load(task, total)));
      });
    }

    Ptr getPartial(Val part, Val column) const {
      Val item = index * task.get(schedule.parts) + part;
      return task.getPointer(schedule.partials) +
             (item * schedule.width + column) * schedule.sums.getTotalBytes();
    }

    /// Starts from the op's own start, and the first `count` parts.
    void start(Val count) const {
      const Accumulation &sums = schedule.sums;
      update([&](Vals at, Val column, Val) {
        return task.loop(
            task.i64(0), count, 1, sums.getStart(task, at),
            [&](Val part, Vals total) -> Vals {
              return {sums.combine(task, total[0],
                                   sums.load(task, getPartial(part, column)))};
            })[0];
      });
    }

    void walk(Val part, bool finishes) const {
      const Accumulation &sums = schedule.sums;
      Exprs extents = sums.nest.getReducedExtents();
      Val step = task.get(divideUp(schedule.length, schedule.parts));
      auto [corner, columns] = getColumns();
      task.forEachRun(
          extents.empty() ? Exprs{1} : extents, part * step,
          ((part + 1) * step).min(task.get(schedule.length)), {},
          [&](Vals first, Val begin, Val end, const Vals &) {
            first.truncate(extents.size());
            Vals at = corner;
            at.append(first);
            if (schedule.width == 1) {
              sums.store(task, totals,
                         reduceRow(task, sums, at, end - begin,
                                   sums.load(task, totals), finishes));
              return Vals();
            }
            task.loop(task.i64(0), end - begin, 1, [&](Val offset) {
              Vals point = at;
              point.back() = point.back() + offset;
              stepColumns(task, sums, point, columns, totals, finishes);
            });
            return Vals();
          });
    }
  };

  /// Runs `body` for `perTile` parts of each tile.
  void run(StringRef name, Expr perTile, Expr elements,
           function_ref<void(const Tile &, Val)> body) const {
    TaskBuilder task(host, name);
    Ptr totals = task.allocateScratch(width * sums.getTotalBytes());
    task.loop(task.begin, task.end, 1, [&](Val item) {
      Vals at = task.delinearize(item, {tiles, perTile});
      body({*this, task, at[0], totals}, at[1]);
    });
    task.run(tiles * perTile,
             elements * columns * nest.outputs.back().getBytes());
  }

  void sumParts() const {
    run("sum_parts", parts, divide(length, parts),
        [&](const Tile &tile, Val part) {
          tile.update([&](const Vals &, Val, Val) {
            return sums.getIdentity(tile.task);
          });
          tile.walk(part, /*finishes=*/false);
          tile.update([&](const Vals &, Val column, Val total) {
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
        [&](const Tile &tile, Val part) {
          TaskBuilder &task = tile.task;
          tile.start(sums.isScan() ? part
                                   : task.get(choose(isWhole, Expr(0), parts)));
          task.when(task.test(walks),
                    [&] { tile.walk(part, /*finishes=*/true); });
          task.when(part.equals(task.get(perTile - 1)), [&] {
            tile.update([&](Vals at, Val, Val total) {
              sums.storeTotal(task, at, total);
              return total;
            });
          });
        });
  }
};
} // namespace

Candidate cpu::getAccumulation(CpuHostBuilder &host, const Accumulation &sums) {
  return {getScheduleOf(sums), 1, 0, [&] {
            AccumulateSchedule schedule{host, sums};
            host.when(host.test(isLess(1, schedule.parts)),
                      [&] { schedule.sumParts(); });
            schedule.finish();
            memref::DeallocOp::create(host, schedule.partials);
          }};
}
