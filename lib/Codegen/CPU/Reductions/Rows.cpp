//===- Rows.cpp - Reductions along rows, and their uses -------------------===//
//
// An item is a tile of neighbouring rows, which goes through all the stages
// while it is in the cache. The vectors run along a row, or across the tile,
// as the outputs lie.
//
// A resident tile has blocks on the stack: for costly values, which are then
// computed once, and for inputs that lie the other way. Rows that are too long
// for that, and too few to share, are cut into parts. Each stage is then a pass
// of its own, which leaves the totals of the parts for the next.
//
// A column of a tile is a row; or in a grouped tile, one step of a row's last
// loop, so that the vectors still run across. The columns of a row then add up
// their totals.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "Codegen/CPU/Reductions/RowsPlan.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Across a tile that is not resident, the loads run so many points ahead.
static constexpr int64_t kPointsAhead = 4;

namespace {
/// One part of one tile.
class RowTile {
public:
  RowTile(const RowsPlan &plan, TaskBuilder &task, Val item, Expr bypasses)
      : plan(plan), nest(plan.nest), task(task), bypasses(bypasses) {
    Vals inGrid = task.delinearize(item, {plan.tiles, plan.parts});
    tile = inGrid[0];
    part = plan.parts == 1 ? task.i64(0) : inGrid[1];
    corner = task.delinearize(tile, plan.space);
    corner.back() = corner.back() * task.get(divide(plan.width, plan.group));
    rows = ((task.get(nest.extents[nest.getRowLoop()]) - corner.back()) *
            task.get(plan.group))
               .min(task.get(plan.width));
    for (Value value : plan.blocks)
      blocks[value] = task.allocateScratch(plan.capacity *
                                           getElementBytes(value.getType()));
    for (const RowStage &stage : plan.stages) {
      for (Value value : stage.head.values)
        slots[value] = allocateForRows(value.getType());
      for (const RowTotal &total : stage.totals) {
        slots[total.result] = allocateForRows(total.result.getType());
        running[total.result] = allocateForRows(total.getTotalType());
      }
    }
  }

  /// Whole rows go through all stages at once, and parts through that of
  /// `pass`.
  void emit(Val pass, Value partials) {
    for (Value input : plan.turned)
      turn(input);
    for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
      if (!plan.isLinear(input))
        keepColumns(value, input);
    Val isWhole = task.test(isEqual(plan.parts, 1));
    const RowStage *costliest = std::ranges::max_element(
        plan.stages.begin() + 1, plan.stages.end(), {},
        [](const RowStage &stage) { return stage.sweep.body.getNumOps(); });
    int64_t firstTotal = 0;
    ArrayRef<RowTotal> earlier;
    for (auto [number, stage] : llvm::enumerate(plan.stages)) {
      auto index = static_cast<int64_t>(number);
      Val isNow = plan.parts == 1 ? isWhole : isWhole | pass.equals(index);
      // A last pass without a sweep has work for one part.
      Val needsHead =
          (pass > index - 1) & (part.equals(0) | (pass < plan.getSweeps()));
      task.when(plan.parts == 1 ? isWhole : isWhole | needsHead, [&] {
        task.when(isWhole.equals(0), [&] {
          gather(earlier, partials, firstTotal - std::ssize(earlier));
        });
        runHead(stage.head, earlier, isNow & part.equals(0));
        runHead(stage.scatter, {}, isNow);
      });
      if (!stage.hasSweep())
        continue;
      task.when(isNow, [&] {
        runSweep(stage, plan.isResident
                            ? &stage == costliest
                            : plan.isAcross || plan.turnedLoop != 0);
        task.when(isWhole.equals(0),
                  [&] { publish(stage.totals, partials, firstTotal); });
      });
      earlier = stage.totals;
      firstTotal += std::ssize(earlier);
    }
  }

private:
  Ptr allocateForRows(Type type) const {
    return task.allocateScratch(
        roundUpToLanes(plan.width.getConstant().value_or(plan.mostWidth))
            .getStatic() *
        getElementBytes(type));
  }

  void forEachRow(function_ref<void(Val)> body) const {
    if (plan.width == 1)
      return body(task.i64(0));
    task.loop(task.i64(0), rows, 1, body);
  }

  /// The coordinates of a point of `row`; with no `point`, of its first.
  Vals locate(Val row, ArrayRef<Val> point = {}) const {
    Vals at = corner;
    Val own = plan.group == 1 ? row : task.divide(row, plan.group);
    at.back() = at.back() + own;
    at.append(point.begin(), point.end());
    at.resize(nest.rank(), task.i64(0));
    if (plan.group != 1)
      at.back() = row - own * task.get(plan.group);
    return at;
  }

  void keepColumns(Value value, const Operand &input) {
    slots[value] = allocateForRows(value.getType());
    forEachRow([&](Val row) {
      getSlot(value, row)
          .store(input.load(task, input.getOffset(task, locate(row))));
    });
  }

  /// Gives each column the finished total of its row.
  void finishGroups(const RowTotal &total) const {
    Val group = task.get(plan.group);
    task.loop(task.i64(0), rows, group, {}, [&](Val first, Vals none) {
      auto add = [&](Val row, Vals sum) -> Vals {
        return {total.combine(task, sum[0],
                              total.load(task, getRunning(total, row)))};
      };
      Val raw = total.finish(task, task.loop(first, first + group, 1,
                                             total.getIdentity(task), add)[0]);
      task.loop(first, first + group, 1,
                [&](Val row) { getSlot(total.result, row).store(raw); });
      return none;
    });
  }

  Ptr getSlot(Value value, Val row) const {
    return slots.at(value) + row * getElementBytes(value.getType());
  }
  Ptr getRunning(const RowTotal &total, Val row) const {
    return running.at(total.result) + row * total.getTotalBytes();
  }
  /// Its totals are packed, in room for ones of 8 bytes.
  Ptr getPartial(Value partials, int64_t total, Val ofPart) const {
    Val item =
        (task.get(plan.tiles) * total + tile) * task.get(plan.parts) + ofPart;
    return task.getPointer(partials) + item * task.get(plan.width) * 8;
  }

  void publish(ArrayRef<RowTotal> totals, Value partials, int64_t first) const {
    forEachRow([&](Val row) {
      for (auto [number, total] : llvm::zip(llvm::seq(first, kMaxInt), totals))
        total.store(task,
                    getPartial(partials, number, part) +
                        row * total.getTotalBytes(),
                    total.load(task, getRunning(total, row)));
    });
  }

  /// The lanes past the last row hold anything, and are not used.
  void gather(ArrayRef<RowTotal> totals, Value partials, int64_t first) const {
    int64_t lanes = plan.isAcross ? Sweep::kLanes : 0;
    for (auto [number, total] : llvm::zip(llvm::seq(first, kMaxInt), totals))
      task.loop(task.i64(0), rows, std::max<int64_t>(lanes, 1), [&](Val row) {
        auto add = [&](Val other, Vals sum) -> Vals {
          Ptr partial =
              getPartial(partials, number, other) + row * total.getTotalBytes();
          return {total.combine(task, sum[0],
                                plan.isAcross ? loadLanes(task, total, partial)
                                              : total.load(task, partial))};
        };
        total.store(task, getRunning(total, row),
                    task.loop(task.i64(0), task.get(plan.parts), 1,
                              total.getIdentity(task, lanes), add)[0]);
      });
  }

  /// Copies an input that lies the other way to its block.
  void turn(Value value) const {
    const Operand &input = *nest.findInput(value);
    Val length = task.get(plan.length);
    auto getRun = [&](Val index) {
      Vals at = plan.isAcross
                    ? locate(index)
                    : locate(task.i64(0),
                             task.delinearize(index, nest.getReducedExtents()));
      return input.getPointer(task, input.getOffset(task, at));
    };
    Expr nextTile =
        input.getStrides()[nest.getRowLoop()] * plan.width * input.getBytes();
    turnBlock(task,
              {blocks.at(value), input.getBytes(),
               task.get(plan.isAcross ? plan.pointPitch : plan.rowPitch)},
              plan.isAcross ? rows : length, plan.isAcross ? length : rows,
              getRun, task.get(nextTile));
  }

  /// It first finishes the totals of the stage before.
  void runHead(const RowStep &head, ArrayRef<RowTotal> totals,
               Val stores) const {
    if (totals.empty() && head.body.getResults().empty() &&
        head.body.getNumOps() == 0)
      return;
    if (plan.group != 1)
      for (const RowTotal &total : std::exchange(totals, {}))
        finishGroups(total);
    forEachRow([&](Val row) {
      for (const RowTotal &total : totals)
        getSlot(total.result, row)
            .store(
                total.finish(task, total.load(task, getRunning(total, row))));
      Vals at = locate(row), inputs;
      for (Value value : head.body.getInputs()) {
        const Operand *input = nest.findInput(value);
        inputs.push_back(input
                             ? input->load(task, input->getOffset(task, at))
                             : getSlot(value, row)
                                   .load(task.getIntegerType(
                                       8 * getElementBytes(value.getType()))));
      }
      Vals results = head.body.emit(task, inputs);
      for (auto [value, raw] : llvm::zip(head.values, results))
        getSlot(value, row).store(raw);
      task.when(stores, [&] {
        for (auto [output, raw] :
             llvm::zip_equal(head.outputs,
                             ArrayRef(results).drop_front(head.values.size())))
          nest.outputs[output].store(
              task, nest.outputs[output].getOffset(task, at), raw);
      });
    });
  }

  /// For the vectors from a point on, whose `position` in its row is given too.
  Sweep::Place getPlace(const Operand &operand, const Vals &at) const {
    Operand run = operand;
    run.buffer.layout.strides = {plan.getVectorStride(operand)};
    return {run, operand.getOffset(task, at)};
  }
  Sweep::Place getPlace(Value value, Val row, const Vals &at,
                        Val position) const {
    int64_t bytes = getElementBytes(value.getType());
    if (blocks.contains(value))
      return Sweep::Place::inScratch(blocks.at(value), bytes, 1,
                                     (row * task.get(plan.rowPitch) +
                                      position * task.get(plan.pointPitch)) *
                                         bytes);
    if (slots.contains(value))
      return Sweep::Place::inScratch(slots.at(value), bytes,
                                     plan.isAcross ? 1 : 0, row * bytes);
    return getPlace(*nest.findInput(value), at);
  }

  Sweep getSweep(const RowStage &stage, Val row, const Vals &point,
                 Val position, bool prefetches) const {
    Vals at = locate(row, point);
    Sweep sweep{task, stage.sweep.body, stage.totals};
    if (plan.getSweeps() == 1)
      sweep.registerBytes = getSchedule("reduce", nest.op)["register_bytes"];
    for (Value value : stage.sweep.body.getInputs())
      sweep.inputs.push_back(getPlace(value, row, at, position));
    for (Value value : stage.getKept())
      sweep.outputs.push_back(getPlace(value, row, at, position));
    for (size_t output : stage.sweep.outputs)
      sweep.outputs.emplace_back(getPlace(nest.outputs[output], at)).bypasses =
          bypasses;
    // While the arithmetic runs, memory can deliver the next tile.
    Vals ahead = at;
    size_t aheadLoop = plan.turnedLoop != 0
                           ? plan.turnedLoop
                           : nest.getRowLoop() + plan.along.size();
    if (plan.isResident)
      ahead = locate(row + task.get(plan.width), point);
    else
      ahead[aheadLoop] = ahead[aheadLoop] + kPointsAhead;
    if (prefetches)
      for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
        if (!blocks.contains(value) && !slots.contains(value) &&
            nest.isLarge(input) && plan.getVectorStride(input) == 1 &&
            (plan.group != 1 || plan.isAcross != nest.liesAlong(input)))
          sweep.prefetched.push_back(getPlace(input, ahead));
    return sweep;
  }

  /// Calls `body` for each run of this part along the innermost loop, with its
  /// coordinates in the row, its position, its length and the carried values.
  Vals forEachRun(Vals carried,
                  function_ref<Vals(Vals, Val, Val, Vals)> body) const {
    Val first = task.i64(0), last = task.get(plan.length);
    if (plan.parts != 1) {
      Val step = task.get(roundUpToLanes(divideUp(plan.length, plan.parts)));
      first = (part * step).min(last);
      last = (first + step).min(last);
    }
    if (plan.along.size() == 1)
      return body({first}, first, last - first, carried);
    return task.forEachRun(plan.along, first, last, carried,
                           [&](Vals point, Val begin, Val end, Vals state) {
                             return body(std::move(point), begin, end - begin,
                                         std::move(state));
                           });
  }

  void runSweep(const RowStage &stage, bool prefetches) const {
    if (plan.isAcross)
      return sweepAcross(stage, prefetches);
    forEachRow([&](Val row) {
      Vals totals;
      for (const RowTotal &total : stage.totals)
        totals.push_back(total.getIdentity(task, Sweep::kLanes));
      auto add = [&](const Vals &point, Val position, Val count, Vals before) {
        return getSweep(stage, row, point, position, prefetches)
            .addToLanes(count, std::move(before));
      };
      totals = plan.turnedLoop != 0 ? sweepPatches(stage, totals)
                                    : forEachRun(totals, add);
      for (auto [total, lanes] : llvm::zip_equal(stage.totals, totals))
        total.store(task, getRunning(total, row),
                    total.combineLanes(task, lanes));
    });
  }

  /// The turned outputs of a patch go through the stack.
  Vals sweepPatches(const RowStage &stage, Vals totals) const {
    size_t down = plan.turnedLoop - nest.getRowLoop() - 1;
    Exprs patches = plan.along;
    patches[down] = divideUp(patches[down], plan.patchRuns);
    patches.back() = divideUp(patches.back(), plan.patchPoints);
    Val count = task.get(productOf(patches)), zero = task.i64(0),
        step = task.get(divideUp(productOf(patches), plan.parts));
    SmallVector<std::pair<size_t, TurnedPatch>, 0> kept;
    for (auto [number, output] : llvm::enumerate(stage.sweep.outputs))
      if (plan.isTurned(nest.outputs[output]))
        kept.emplace_back(number,
                          TurnedPatch(task, nest.outputs[output],
                                      plan.patchRuns, plan.patchPoints));

    auto sweepPatch = [&](Val patch, Vals before) {
      Vals first = task.delinearize(patch, patches);
      first[down] = first[down] * plan.patchRuns;
      first.back() = first.back() * plan.patchPoints;
      Val runs = (task.get(plan.along[down]) - first[down]).min(plan.patchRuns),
          points = (task.get(plan.along.back()) - first.back())
                       .min(plan.patchPoints);
      before = task.loop(zero, runs, 1, before, [&](Val run, Vals sums) {
        Vals point = first;
        point[down] = point[down] + run;
        Sweep sweep = getSweep(stage, zero, point, zero, /*prefetches=*/true);
        for (const auto &[number, output] : kept)
          sweep.outputs[number] = output.getRun(run);
        return sweep.addToLanes(points, std::move(sums));
      });
      for (const auto &[number, output] : kept)
        output.write(locate(zero, first), runs, points);
      return before;
    };
    return task.loop(part * step, ((part + 1) * step).min(count), 1, totals,
                     sweepPatch);
  }

  void sweepAcross(const RowStage &stage, bool prefetches) const {
    SmallVector<Ptr> totals;
    for (const RowTotal &total : stage.totals) {
      totals.push_back(getRunning(total, task.i64(0)));
      task.loop(task.i64(0), rows, Sweep::kLanes, [&](Val row) {
        total.store(task, getRunning(total, row),
                    total.getIdentity(task, Sweep::kLanes));
      });
    }
    forEachRun({}, [&](const Vals &first, Val position, Val count, Vals none) {
      task.loop(task.i64(0), count, 1, [&](Val step) {
        Vals point = first;
        point.back() = point.back() + step;
        getSweep(stage, task.i64(0), point, position + step, prefetches)
            .addInMemory(rows, totals);
      });
      return none;
    });
  }

  const RowsPlan &plan;
  const RowNest &nest;
  TaskBuilder &task;
  Expr bypasses;
  Val tile, part, rows;
  Vals corner;
  /// By value. Slots and running totals have an entry for each row.
  DenseMap<Value, Ptr> blocks, slots, running;
};
} // namespace

static void emitRows(CpuHostBuilder &host, const RowsPlan &plan) {
  int64_t totals = 0;
  for (const RowStage &stage : plan.stages)
    totals += std::ssize(stage.totals);
  Expr isWhole = isEqual(plan.parts, 1), items = plan.tiles * plan.parts;
  Value partials = host.allocate(
      choose(isWhole, Expr(0), items * plan.width * totals + Sweep::kLanes),
      64);
  Expr bypasses = plan.findBypass(host.target);
  auto runPass = [&](Val pass) {
    TaskBuilder task(host, "rows");
    if (plan.turnedLoop != 0)
      task.bypassesCache =
          isLess(host.target.farCacheBytes, plan.nest.getCount());
    task.loop(task.begin, task.end, 1, [&](Val item) {
      RowTile(plan, task, item, bypasses).emit(task.capture(pass), partials);
    });
    task.run(items, divide(plan.length, plan.parts) * plan.width *
                        plan.nest.getMaxBytes() * plan.getSweeps());
  };
  if (plan.parts == 1)
    runPass(host.i64(0));
  else
    host.loop(host.i64(0),
              host.get(choose(isWhole, Expr(1), Expr(std::ssize(plan.stages)))),
              1, runPass);
  memref::DeallocOp::create(host, partials);
}

void cpu::scheduleRows(CpuHostBuilder &host, const RowNest &nest) {
  using Kind = RowsPlan::Kind;
  SmallVector<RowsPlan, 0> plans;
  for (Kind kind : {Kind::Grouped, Kind::Turning, Kind::Resident, Kind::Long})
    plans.emplace_back(host, nest, kind);
  SmallVector<Candidate, 0> candidates;
  for (const RowsPlan &plan : plans)
    candidates.push_back({plan.settings, plan.isLegal,
                          std::ssize(candidates) + 1,
                          [&] { emitRows(host, plan); }, plan.pays});
  host.emitChosen(nest.op, std::move(candidates));
}
