//===- Sweep.cpp - The innermost loop of the row schedules ----------------===//

#include "Codegen/CPU/Loops/Sweep.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using Place = Sweep::Place;

Place Place::inScratch(Ptr scratch, int64_t bytes, int64_t stride, Val offset) {
  Operand operand{{{{Expr(1)}, {Expr(stride)}}, bytes}};
  operand.scratch = scratch;
  return {operand, offset};
}

Place Place::get(TaskBuilder &task, const Operand &operand, ArrayRef<Val> at,
                 ArrayRef<int64_t> loops) {
  Place place{operand, operand.getOffset(task, at)};
  place.operand.buffer.layout = operand.buffer.layout.permuted(loops);
  return place;
}

void Place::prefetch(TaskBuilder &task, const ShortLoops &inner,
                     Val steps) const {
  if (!operand.isMemory || operand.scratch || !isRefuted(bypasses) ||
      inner.findStep(operand) != Expr(1))
    return;
  task.loop(task.i64(0),
            steps * task.get(inner.getCount() * operand.getBytes()),
            kVectorBytes,
            [&](Val at) { operand.getPointer(task, offset + at).prefetch(); });
}

static void store(TaskBuilder &task, const Place &place, Val at, Val values,
                  Value mask) {
  const Operand &output = place.operand;
  Val offset = output.advance(task, place.offset, at);
  if (output.getInnerStride() != 1)
    return task.storeStrided(output, offset, values);
  Ptr target = output.getPointer(task, offset);
  if (mask || values.getLanes() != Sweep::kLanes)
    return task.storeConsecutive(target, values, output.buffer, mask);
  auto aroundCaches = [&] {
    target.store(values, kSmallVectorBytes, /*bypassCache=*/true);
  };
  if (isProved(place.bypasses))
    return aroundCaches();
  task.when(
      task.test(place.bypasses), [&] { task.keepApart(aroundCaches); },
      [&] { target.store(values, 1); });
}

/// Does `lanes` points from `at` on, and returns the totals of their terms.
static Vals emitVector(const Sweep &sweep, Val at, int64_t lanes, Value mask) {
  TaskBuilder &task = sweep.task;
  Vals values;
  for (const Place &place : sweep.inputs) {
    const Operand &input = place.operand;
    Val offset = input.advance(task, place.offset, at);
    values.push_back(isProved(input.isConsecutive())
                         ? input.loadLanes(task, offset, lanes, 1, mask)
                         : task.loadStrided(input, offset, lanes));
  }
  if (lanes == Sweep::kLanes)
    for (const Place &place : sweep.prefetched)
      place.operand
          .getPointer(task, place.operand.advance(task, place.offset, at))
          .prefetch();
  values = sweep.body.emitRow(task, values, lanes, mask);
  for (auto [place, stored] : llvm::zip_equal(
           sweep.outputs, ArrayRef(values).drop_front(sweep.totals.size())))
    store(task, place, at, stored, mask);
  values.truncate(sweep.totals.size());
  for (auto [total, term] : llvm::zip_equal(sweep.totals, values))
    term = total.fromElement(task, term);
  return values;
}

/// Whether a point may run twice, since nothing that it reads is written.
static bool isRepeatable(const Sweep &sweep) {
  SmallVector<Value> read =
      llvm::map_to_vector(sweep.body.getLoadedBuffers(), getRootBuffer);
  for (const Place &place : sweep.inputs)
    if (!place.operand.scratch)
      read.push_back(place.operand.getRoot());
  return !sweep.readsTotals && !sweep.body.storesOrAdds() &&
         llvm::all_of(sweep.outputs, [&](const Place &place) {
           const Operand &output = place.operand;
           return output.scratch ||
                  (output.buffer.isAllocation &&
                   !llvm::is_contained(read, output.getRoot()));
         });
}

/// `add` gets the first point of a vector, the totals of its terms in all the
/// lanes, and the carried values.
static Vals forEachVector(Sweep &sweep, Val count, Vals carried,
                          function_ref<Vals(Val, Vals, Vals)> add) {
  TaskBuilder &task = sweep.task;
  LoopNest run;
  for (const Place &place : sweep.inputs)
    run.inputs.push_back(place.operand);
  sweep.body.setSteps(run.getInnerSteps(), task.host);
  bool isVectorizable = sweep.body.isVectorizableInRow();
  if (!sweep.inner.extents.empty() ||
      (!isVectorizable && sweep.body.hasVectorPart()))
    return sweep.forEachStrip(
        count, carried, [&](Sweep &flat, Val first, Val points, Vals before) {
          return forEachVector(flat, points, std::move(before),
                               [&](Val at, Vals terms, Vals sums) {
                                 return add(first + at, std::move(terms),
                                            std::move(sums));
                               });
        });
  bool takesMask = isVectorizable &&
                   llvm::all_of(run.inputs,
                                [](const Operand &x) {
                                  return isProved(x.isConsecutive());
                                }) &&
                   llvm::all_of(sweep.outputs, [](const Place &x) {
                     return x.operand.getInnerStride() == 1;
                   });

  Val end = isVectorizable ? count & -Sweep::kLanes : task.i64(0);
  if (isVectorizable)
    carried = task.loop(
        task.i64(0), end, Sweep::kLanes, carried, [&](Val at, Vals before) {
          return add(at, emitVector(sweep, at, Sweep::kLanes, {}),
                     std::move(before));
        });
  auto addFirstLanes = [&](Val at, Vals terms, Val mask, Vals before) {
    for (auto [total, term] : llvm::zip_equal(sweep.totals, terms))
      term = mask.select(task.slice(term, 0, Sweep::kLanes),
                         total.getIdentity(task, Sweep::kLanes));
    return add(at, terms, std::move(before));
  };
  if (std::optional<int64_t> known = getConstantIntValue(Value(count));
      known && isVectorizable) {
    // Masks are slow. The last vector overlaps the one before, or is shorter.
    int64_t rest = *known % Sweep::kLanes;
    if (rest == 0)
      return carried;
    int64_t lanes = llvm::PowerOf2Ceil(rest);
    if (lanes > *known || !isRepeatable(sweep))
      lanes = rest;
    Sweep last = sweep;
    for (Place &output : last.outputs)
      output.bypasses = 0;
    Vals terms = emitVector(last, count - lanes, lanes, {});
    for (Val &term : terms)
      term = task.slice(term, lanes - rest, Sweep::kLanes);
    return addFirstLanes(
        end, terms, task.firstLanes(Sweep::kLanes, task.i64(rest)), carried);
  }
  if (!takesMask)
    return task.loop(end, count, 1, carried, [&](Val at, Vals before) {
      return addFirstLanes(at, emitVector(sweep, at, 1, {}),
                           task.firstLanes(Sweep::kLanes, task.i64(1)),
                           std::move(before));
    });
  auto finish = [&] {
    Val mask = task.firstLanes(Sweep::kLanes, count - end);
    return addFirstLanes(end, emitVector(sweep, end, Sweep::kLanes, mask), mask,
                         carried);
  };
  return task.chooseAll(end < count, finish, [&] { return carried; });
}

/// The first points of a plain reduction, in `lanes` at a time: an addition
/// then need not wait for the one before. Returns where they end.
static Val addWidely(Sweep &sweep, Val count, int64_t lanes, Vals &totals) {
  TaskBuilder &task = sweep.task;
  Val end = count & -lanes;
  Vals wide;
  for (const RowTotal &total : sweep.totals)
    wide.push_back(total.getIdentity(task, lanes));
  wide = task.loop(task.i64(0), end, lanes, wide, [&](Val at, Vals sums) {
    // The hardware's prefetcher stops at the end of a page.
    constexpr int64_t kBytesAhead = 4096;
    for (const Place &place : sweep.inputs) {
      const Operand &input = place.operand;
      if (!input.isMemory || input.scratch || input.getInnerStride() != 1)
        continue;
      Ptr first = input.getPointer(task, input.advance(task, place.offset, at));
      for (int64_t line = 0; line < lanes * input.getBytes();
           line += kVectorBytes)
        (first + (kBytesAhead + line)).prefetch();
    }
    // LLVM would unroll a short row, and load it in any order.
    Vals terms;
    task.keepApart([&] { terms = emitVector(sweep, at, lanes, {}); });
    for (auto [total, sum, term] : llvm::zip_equal(sweep.totals, sums, terms))
      sum = total.combine(task, sum, term);
    return sums;
  });
  for (auto [total, sum, parts] : llvm::zip_equal(sweep.totals, totals, wide))
    for (int64_t first = 0; first < lanes; first += Sweep::kLanes)
      sum = total.combine(task, sum, task.slice(parts, first, Sweep::kLanes));
  return end;
}

/// Those that `addWidely` should take, if more than a sweep's own.
static int64_t findWideLanes(const Sweep &sweep, Val count) {
  constexpr int64_t kLightBody = 6, kLeastSteps = 4, kMostLanes = 64;
  if (sweep.totals.empty() || !sweep.outputs.empty() ||
      !sweep.inner.extents.empty() || !sweep.body.isVectorizable() ||
      sweep.body.getWeight() > kLightBody ||
      !llvm::all_of(sweep.inputs, [](const Place &input) {
        return isProved(input.operand.isConsecutive());
      }))
    return 0;
  int64_t bytes = 0;
  for (const RowTotal &total : sweep.totals)
    bytes += total.getTotalBytes();
  int64_t most = getConstantIntValue(Value(count)).value_or(kMaxInt);
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::min({sweep.registerBytes / bytes, most / kLeastSteps, kMostLanes})));
}

Vals Sweep::addToLanes(Val count, Vals before) {
  if (int64_t lanes = findWideLanes(*this, count); lanes > kLanes) {
    Val end = addWidely(*this, count, lanes, before);
    Sweep rest = *this;
    rest.registerBytes = 0;
    for (Place &place : llvm::concat<Place>(rest.inputs, rest.prefetched))
      place.offset = place.operand.advance(task, place.offset, end);
    return rest.addToLanes(count - end, std::move(before));
  }
  return forEachVector(
      *this, count, std::move(before), [&](Val, const Vals &terms, Vals sums) {
        for (auto [total, sum, term] : llvm::zip_equal(totals, sums, terms))
          sum = total.combine(task, sum, term);
        return sums;
      });
}

Val cpu::loadLanes(TaskBuilder &task, const Combiner &total, Ptr place) {
  Val raw =
      place.load(task.getLanesType(Sweep::kLanes, total.getTotalBytes()), 1);
  return task.wrap(fromRaw(task, raw, total.getTotalType()));
}

void Sweep::addInMemory(Val count, ArrayRef<Ptr> places) {
  forEachVector(*this, count, {}, [&](Val at, const Vals &terms, Vals none) {
    for (auto [total, first, term] : llvm::zip_equal(totals, places, terms)) {
      Ptr place = first + at * total.getTotalBytes();
      total.store(task, place,
                  total.combine(task, loadLanes(task, total, place), term));
    }
    return none;
  });
}

void cpu::turnBlock(TaskBuilder &task, const TurnedBlock &block, Val count,
                    Val length, function_ref<Ptr(Val)> getRun, Val ahead) {
  Type type = task.getLanesType(Sweep::kLanes, block.bytes);
  task.loop(task.i64(0), count, Sweep::kLanes, [&](Val first) {
    SmallVector<Ptr> runs;
    for (int64_t run : llvm::seq(Sweep::kLanes))
      runs.push_back(getRun((first + run).min(count - 1)));
    task.loop(task.i64(0), length, Sweep::kLanes, [&](Val at) {
      auto load = [&](Value mask) {
        return llvm::map_to_vector(runs, [&](Ptr run) {
          return (run + at * block.bytes).loadMasked(type, 1, mask);
        });
      };
      Vals square = task.chooseAll(
          at + (Sweep::kLanes - 1) < length, [&] { return load({}); },
          [&] { return load(task.firstLanes(Sweep::kLanes, length - at)); });
      for (Ptr run : runs)
        (run + (at * block.bytes + ahead)).prefetch();
      Ptr place = block.first + (at * block.pitch + first) * block.bytes;
      for (Val turned : task.transpose(square))
        std::exchange(place, place + block.pitch * block.bytes)
            .store(turned, 1);
    });
  });
}

TurnedPatch::TurnedPatch(TaskBuilder &task, const Operand &output,
                         int64_t mostRuns, int64_t mostPoints)
    : task(&task), output(&output),
      pitch(mostPoints * output.getBytes() + kVectorBytes),
      bandPitch(mostRuns * output.getBytes()),
      patch(task.allocateScratch(mostRuns * pitch)),
      band(task.allocateScratch(Sweep::kLanes * bandPitch)) {}

Place TurnedPatch::getRun(Val run) const {
  return Place::inScratch(patch, output->getBytes(), 1, run * pitch);
}

void TurnedPatch::write(const Vals &corner, Val runs, Val points) const {
  int64_t bytes = output->getBytes(), lanes = kVectorBytes / bytes;
  Val zero = task->i64(0), first = output->getOffset(*task, corner),
      whole = runs & -lanes;
  task->loop(zero, points, Sweep::kLanes, [&](Val point) {
    turnBlock(
        *task, {band, bytes, task->i64(bandPitch / bytes)}, runs,
        task->i64(Sweep::kLanes),
        [&](Val run) { return patch + (run * pitch + point * bytes); },
        task->i64(kVectorBytes));
    task->loop(zero, (points - point).min(Sweep::kLanes), 1, [&](Val line) {
      Ptr target = output->getPointer(
          *task, output->advance(*task, first, point + line));
      auto copy = [&](Val at, Value mask) {
        Val values = (band + (line * bandPitch + at * bytes))
                         .load(task->getLanesType(lanes, bytes));
        task->storeConsecutive(target + at * bytes, values, output->buffer,
                               mask);
      };
      task->loop(zero, whole, lanes, [&](Val at) { copy(at, {}); });
      task->when(whole < runs,
                 [&] { copy(whole, task->firstLanes(lanes, runs - whole)); });
    });
  });
}
