//===- Accumulate.cpp - Reductions and scans on threads -------------------===//
//
// An item is one part of the reduction for a tile of parallel points. Where
// there are too few tiles to share, a first pass leaves the total of each part.
// The parts do not depend on the number of threads, and nor do the results.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "Codegen/CPU/Reductions/Scan.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static Schedule getScheduleOf(const Accumulation &sums) {
  return getSchedule(sums.isScan() ? "scan" : "reduce", sums.op);
}

/// Whether neighbours in memory have different totals.
static bool liesAcross(const Accumulation &sums) {
  const LoopNest &nest = sums.nest;
  if (sums.isAcrossRows() || nest.numReductions == 0 ||
      nest.numReductions == nest.rank())
    return sums.isAcrossRows();
  size_t last = nest.rank() - nest.numReductions - 1;
  auto getStep = [&](size_t loop) {
    int64_t least = kMaxInt;
    for (const Operand &input :
         sums.isScan() ? ArrayRef(nest.outputs).drop_front() : nest.inputs)
      if (int64_t stride = input.getStrides()[loop].getConstant().value_or(0);
          input.isMemory && stride != 0)
        least = std::min(least, std::abs(stride));
    return least;
  };
  return getStep(last) <= 4 && getStep(nest.rank() - 1) > 4;
}

namespace {
struct AccumulateSchedule {
  /// Few columns take so many steps at a time, each with totals of its own.
  static constexpr int64_t kFoldedSteps = 32;
  static constexpr int64_t kStepsAhead = 2;

  CpuHostBuilder &host;
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  Schedule settings = getScheduleOf(sums);
  /// A scan takes a tile of such rows at a time.
  ShortLoops shortRow =
      sums.isScan() && nest.numReductions == 1 && !liesAcross(sums) &&
              nest.extents.back().isConstant()
          ? ShortLoops::find(ArrayRef(nest.extents).take_back(2))
          : ShortLoops();
  int64_t width =
      liesAcross(sums) || !shortRow.extents.empty() ? settings["columns"] : 1;
  /// Those of a row, or the columns of a tile.
  ShortLoops inner = findShortLoops();
  /// The loops whose steps a part takes.
  Exprs along =
      nest.getReducedExtents().drop_back(width == 1 ? inner.extents.size() : 0);
  Expr length = productOf(along);
  Exprs space = getSpace();
  Expr tiles = productOf(space);
  Expr columns = width == 1
                     ? inner.getCount()
                     : minimum(nest.getParallelExtents().back(), Expr(width));
  Expr parts =
      !shortRow.extents.empty()
          ? 1
          : maximum(minimum(divide(settings["items"], maximum(tiles, Expr(1))),
                            divide(length *columns, settings["part_elements"])),
                    Expr(1));
  Value partials =
      host.allocate(choose(isEqual(parts, 1), Expr(0), tiles * parts * width),
                    8 * sums.getTotalBytes());

  RowTotal total = {sums};

  ShortLoops findShortLoops() const {
    if (sums.isScan() || nest.numReductions == 0 ||
        !sums.getTermBody().hasVectorPart())
      return {};
    ShortLoops found = ShortLoops::find(
        width == 1 ? nest.getReducedExtents().vec()
                   : Exprs{0, nest.getParallelExtents().back()});
    bool pays = isProved(found.areShort()) && found.most % Sweep::kLanes != 0;
    if (width != 1)
      pays &= found.most <= width &&
              !isProved(isLess(nest.extents.back(), 2 * kFoldedSteps));
    return pays ? found : ShortLoops();
  }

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
      if (schedule.space.back() == 1)
        corner.back() = task.i64(0);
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

    /// Calls `body` for each run of the part, with its first point, its steps,
    /// and the carried values.
    Vals forEachRun(Val part, Vals carried,
                    function_ref<Vals(Vals, Val, Vals)> body) const {
      Exprs extents = schedule.along.empty() ? Exprs{1} : schedule.along;
      Val first = task.i64(0), last = task.get(schedule.length);
      if (schedule.parts != 1) {
        Val step = task.get(divideUp(schedule.length, schedule.parts));
        first = (part * step).min(last);
        last = (first + step).min(last);
      }
      auto run = [&](const Vals &point, Val begin, Val end, Vals before) {
        Vals at = getColumns().first;
        at.append(point);
        at.resize(schedule.nest.rank(), task.i64(0));
        return body(at, end - begin, std::move(before));
      };
      if (extents.size() == 1)
        return run({first}, first, last, std::move(carried));
      return task.forEachRun(extents, first, last, std::move(carried), run);
    }

    /// Stores a scan's outputs.
    void scan(Val part) const {
      const Accumulation &sums = schedule.sums;
      forEachRun(part, {}, [&](const Vals &at, Val count, Vals none) {
        if (schedule.width == 1 || !schedule.shortRow.extents.empty()) {
          scanRows(task, sums, at,
                   schedule.width == 1 ? count : getColumns().second,
                   schedule.shortRow, totals);
          return none;
        }
        task.loop(task.i64(0), count, 1, [&](Val step) {
          Vals point = at;
          point.back() = point.back() + step;
          scanColumns(task, sums, point, getColumns().second, totals);
        });
        return none;
      });
    }

    /// Its vectors go through `loops`, from the point `at`.
    Sweep getSweep(const Vals &at, ArrayRef<int64_t> loops) const {
      Sweep sweep{.task = task,
                  .body = schedule.sums.getTermBody(),
                  .totals = schedule.total,
                  .inner = schedule.inner,
                  .registerBytes = schedule.settings["register_bytes"]};
      for (Value value : sweep.body.getInputs())
        sweep.inputs.push_back(Sweep::Place::get(
            task, *schedule.sums.findInput(value), at, loops));
      return sweep;
    }

    void addAlong(Val part) const {
      const Accumulation &sums = schedule.sums;
      int64_t rank = std::ssize(sums.nest.extents);
      auto loops = llvm::to_vector(
          llvm::seq(rank - 1 - std::ssize(schedule.inner.extents), rank));
      Val lanes = forEachRun(part, {sums.getIdentity(task, Sweep::kLanes)},
                             [&](const Vals &at, Val count, Vals before) {
                               return getSweep(at, loops).addToLanes(
                                   count, std::move(before));
                             })[0];
      sums.store(task, totals,
                 sums.combine(task, sums.load(task, totals),
                              sums.combineLanes(task, lanes)));
    }

    void addAcross(Val part) const {
      const Accumulation &sums = schedule.sums;
      int64_t bytes = sums.getTotalBytes(),
              last = std::ssize(sums.nest.extents) - 1,
              column = std::ssize(sums.nest.getParallelExtents()) - 1;
      auto forEachStep = [&](int64_t steps,
                             function_ref<void(Vals, Val)> body) {
        forEachRun(part, {}, [&](const Vals &first, Val count, Vals none) {
          task.loop(task.i64(0), count, steps, [&](Val step) {
            Vals at = first;
            at.back() = at.back() + step;
            body(at, (count - step).min(steps));
          });
          return none;
        });
      };
      if (schedule.inner.extents.empty())
        return forEachStep(1, [&](const Vals &at, Val) {
          // The hardware does not foresee the step from one run to the next.
          Sweep sweep = getSweep(at, column);
          Vals later = at;
          later.back() = later.back() + kStepsAhead;
          for (const Sweep::Place &input : getSweep(later, column).inputs)
            if (input.operand.isMemory && input.operand.getInnerStride() == 1)
              sweep.prefetched.push_back(input);
          sweep.addInMemory(getColumns().second, totals);
        });

      int64_t columns = schedule.inner.most;
      Ptr folded = task.allocateScratch(kFoldedSteps * columns * bytes);
      task.loop(task.i64(0), task.i64(kFoldedSteps * columns), Sweep::kLanes,
                [&](Val at) {
                  sums.store(task, folded + at * bytes,
                             sums.getIdentity(task, Sweep::kLanes));
                });
      forEachStep(kFoldedSteps, [&](const Vals &at, Val steps) {
        getSweep(at, {last, column}).addInMemory(steps, folded);
      });
      update([&](const Vals &, Val own, Val total) {
        auto add = [&](Val at, Vals sum) -> Vals {
          return {
              sums.combine(task, sum[0], sums.load(task, folded + at * bytes))};
        };
        return task.loop(own, task.i64(kFoldedSteps * columns), columns, total,
                         add)[0];
      });
    }

    /// Adds the part's terms to the totals.
    void add(Val part) const {
      schedule.width == 1 ? addAlong(part) : addAcross(part);
    }
  };

  /// Runs `body` for `perTile` parts of each tile.
  void run(StringRef name, Expr perTile, Expr elements,
           function_ref<void(const Tile &, Val)> body) const {
    TaskBuilder task(host, name);
    Ptr totals =
        task.allocateScratch((width + Sweep::kLanes) * sums.getTotalBytes());
    task.loop(task.begin, task.end, 1, [&](Val item) {
      Vals at = task.delinearize(item, {tiles, perTile});
      body({*this, task, at[0], totals}, at[1]);
    });
    task.run(tiles * perTile, elements * columns * nest.getMaxBytes());
  }

  void sumParts() const {
    run("sum_parts", parts, divide(length, parts),
        [&](const Tile &tile, Val part) {
          tile.update([&](const Vals &, Val, Val) {
            return sums.getIdentity(tile.task);
          });
          tile.add(part);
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
                    [&] { sums.isScan() ? tile.scan(part) : tile.add(part); });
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
