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
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Schedules.h"

#include "Codegen/CPU/Sweep.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// The most rows of a tile.
static constexpr int64_t kMaxWidth = 1024;
/// Across a tile that is not resident, the loads run so many points ahead.
static constexpr int64_t kPointsAhead = 4;
static constexpr size_t kMaxKept = 2;

static Expr roundUpToLanes(Expr count) {
  return divideUp(count, Sweep::kLanes) * Sweep::kLanes;
}

namespace {
struct RowsPlan {
  RowsPlan(CpuHostBuilder &host, const RowNest &nest, bool isResident)
      : nest(nest),
        settings(getSchedule(isResident ? "rows" : "rows_long", nest.op)),
        stages(getRowStages(
            nest, host, {Combiner::Form::Ordered, isResident ? kMaxKept : 0})),
        isResident(isResident) {
    for (const Operand &operand :
         llvm::concat<const Operand>(nest.outputs, nest.inputs))
      if (nest.isLarge(operand)) {
        isAcross = nest.liesAcross(operand);
        break;
      }
    if (isResident)
      planBlocks();
    else
      width = isAcross ? kMaxWidth : 1;
    space.back() = divideUp(space.back(), width);
    tiles = productOf(space);
    if (isResident)
      return;
    Expr elements = length * minimum(width, nest.extents[nest.getRowLoop()]);
    // Each part gathers the totals of all, which must be little of its work.
    constexpr int64_t kLeastPartLength = 512;
    Expr most = minimum(
        divide(elements, settings["part_elements"]),
        divide(length, std::min(kLeastPartLength, settings["part_elements"])));
    parts = choose(
        isLess(tiles, settings["items"] / 4),
        maximum(
            minimum(divide(settings["items"], maximum(tiles, Expr(1))), most),
            Expr(1)),
        Expr(1));
  }

  void planBlocks() {
    for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
      if (isAcross ? nest.liesAlong(input) && nest.numReductions == 1
                   : nest.liesAcross(input))
        turned.push_back(value);
    blocks = turned;
    for (const RowStage &stage : stages)
      llvm::append_range(blocks, stage.getKept());
    int64_t bytes = 0;
    for (Value value : blocks)
      bytes += getElementBytes(value.getType());
    capacity = llvm::alignDown(settings["stack_bytes"] /
                                   std::max(bytes, nest.getMaxBytes()),
                               Sweep::kLanes);

    // A wide tile has long runs in what lies across it.
    bool isWide = isAcross || !turned.empty();
    int64_t unit = isWide ? Sweep::kLanes : 1;
    mostWidth = isAcross ? kMaxWidth : kMaxWidth / 4;
    Expr padded = roundUpToLanes(maximum(length, Expr(1)));
    fits = isAtMost(padded * unit, capacity);
    Expr wanted = divide(isAcross ? capacity
                         : isWide ? capacity / 2
                                  : capacity / 16,
                         padded * unit);
    width = minimum(maximum(wanted, Expr(1)), Expr(mostWidth / unit)) * unit;
    // Short runs, each in a page of its own, are slower than computing twice.
    if (isAcross && turned.empty())
      pays = isAtMost(
          minimum(nest.extents[nest.getRowLoop()], Expr(kMaxWidth / 8)), width);
    rowPitch = isAcross ? 1 : padded;
    pointPitch = isAcross ? width : 1;
  }

  int64_t getSweeps() const {
    return llvm::count_if(stages, std::mem_fn(&RowStage::hasSweep));
  }

  const RowNest &nest;
  Schedule settings;
  SmallVector<RowStage, 0> stages;
  bool isResident, isAcross = false;
  int64_t mostWidth = kMaxWidth;
  Expr length = nest.getReducedCount(), width = 1, parts = 1, tiles = 1;
  /// The parallel loops, with the last one counted in tiles.
  Exprs space = nest.getParallelExtents();

  /// The values that have a block; the first are inputs that are turned.
  SmallVector<Value> blocks, turned;
  /// Of each block, in elements.
  int64_t capacity = 0;
  Expr rowPitch = 0, pointPitch = 0, fits = 1, pays = 1;
};

/// One part of one tile.
class RowTile {
public:
  RowTile(const RowsPlan &plan, TaskBuilder &task, Val item, Expr bypasses)
      : plan(plan), nest(plan.nest), task(task), bypasses(bypasses) {
    Vals inGrid = task.delinearize(item, {plan.tiles, plan.parts});
    tile = inGrid[0];
    part = plan.parts == 1 ? task.i64(0) : inGrid[1];
    corner = task.delinearize(tile, plan.space);
    corner.back() = corner.back() * task.get(plan.width);
    rows = (task.get(nest.extents[nest.getRowLoop()]) - corner.back())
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
      });
      if (!stage.hasSweep())
        continue;
      task.when(isNow, [&] {
        runSweep(stage, plan.isResident ? &stage == costliest : plan.isAcross);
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
        plan.width.getConstant().value_or(plan.mostWidth) *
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
    at.back() = at.back() + row;
    at.append(point.begin(), point.end());
    at.resize(nest.rank(), task.i64(0));
    return at;
  }

  Ptr getSlot(Value value, Val row) const {
    return slots.at(value) + row * getElementBytes(value.getType());
  }
  Ptr getRunning(const RowTotal &total, Val row) const {
    return running.at(total.result) + row * total.getTotalBytes();
  }
  Ptr getPartial(Value partials, int64_t total, Val ofPart, Val row) const {
    Val item =
        (task.get(plan.tiles) * total + tile) * task.get(plan.parts) + ofPart;
    return task.getPointer(partials) + (item * task.get(plan.width) + row) * 8;
  }

  void publish(ArrayRef<RowTotal> totals, Value partials, int64_t first) const {
    forEachRow([&](Val row) {
      for (auto [number, total] : llvm::zip(llvm::seq(first, kMaxInt), totals))
        total.store(task, getPartial(partials, number, part, row),
                    total.load(task, getRunning(total, row)));
    });
  }

  void gather(ArrayRef<RowTotal> totals, Value partials, int64_t first) const {
    for (auto [number, total] : llvm::zip(llvm::seq(first, kMaxInt), totals))
      forEachRow([&](Val row) {
        auto add = [&](Val other, Vals sum) -> Vals {
          Ptr partial = getPartial(partials, number, other, row);
          return {total.combine(task, sum[0], total.load(task, partial))};
        };
        total.store(task, getRunning(total, row),
                    task.loop(task.i64(0), task.get(plan.parts), 1,
                              total.getIdentity(task), add)[0]);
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
    run.buffer.layout.strides = {plan.isAcross
                                     ? operand.getStrides()[nest.getRowLoop()]
                                     : operand.getInnerStride()};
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
    for (Value value : stage.sweep.body.getInputs())
      sweep.inputs.push_back(getPlace(value, row, at, position));
    for (Value value : stage.getKept())
      sweep.outputs.push_back(getPlace(value, row, at, position));
    for (size_t output : stage.sweep.outputs)
      sweep.outputs.emplace_back(getPlace(nest.outputs[output], at)).bypasses =
          bypasses;
    // While the arithmetic runs, memory can deliver the next tile.
    Vals ahead = at;
    if (plan.isResident)
      ahead = locate(row + task.get(plan.width), point);
    else
      ahead.back() = ahead.back() + kPointsAhead;
    if (prefetches)
      for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
        if (!blocks.contains(value) &&
            (plan.isAcross ? nest.liesAcross(input) : nest.liesAlong(input)))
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
    if (nest.numReductions == 1)
      return body({first}, first, last - first, carried);
    return task.forEachRun(nest.getReducedExtents(), first, last, carried,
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
      totals = forEachRun(
          totals, [&](const Vals &point, Val position, Val count, Vals before) {
            return getSweep(stage, row, point, position, prefetches)
                .addToLanes(count, std::move(before));
          });
      for (auto [total, lanes] : llvm::zip_equal(stage.totals, totals))
        total.store(task, getRunning(total, row),
                    total.combineLanes(task, lanes));
    });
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

static Expr findBypass(CpuHostBuilder &host, const RowsPlan &plan) {
  LoopNest stored = plan.nest;
  llvm::erase_if(stored.outputs, [&](const Operand &output) {
    return !plan.nest.variesAlongRow(output);
  });
  if (plan.isAcross)
    stored.moveInwards(plan.nest.getRowLoop());
  Expr bytes = 0, isDense = plan.isAcross ? 0 : 1;
  for (const Operand &output : stored.outputs) {
    bytes = bytes + stored.getCount() * output.getBytes();
    isDense = both(isDense, output.buffer.layout.isRowMajor());
  }
  Expr run = stored.extents.back();
  // Across a tile, its runs end with the tile.
  Expr isLong = plan.isAcross ? isAtMost(CpuTarget::kBypassRunBytes,
                                         plan.width * plan.nest.getMaxBytes())
                              : 1;
  return Bypass::get(stored,
                     both(isLess(host.target.farCacheBytes, bytes), isLong),
                     run, isDense)
      .always;
}

static void emitRows(CpuHostBuilder &host, const RowsPlan &plan) {
  int64_t totals = 0;
  for (const RowStage &stage : plan.stages)
    totals += std::ssize(stage.totals);
  Expr isWhole = isEqual(plan.parts, 1), items = plan.tiles * plan.parts;
  Value partials =
      host.allocate(choose(isWhole, Expr(0), items * plan.width * totals), 64);
  Expr bypasses = findBypass(host, plan);
  auto runPass = [&](Val pass) {
    TaskBuilder task(host, "rows");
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
  RowsPlan resident(host, nest, /*isResident=*/true),
      inPasses(host, nest, /*isResident=*/false);
  host.emitChosen(
      nest.op, {{resident.settings, resident.fits, 1,
                 [&] { emitRows(host, resident); }, resident.pays},
                {inPasses.settings, 1, 2, [&] { emitRows(host, inPasses); }}});
}
