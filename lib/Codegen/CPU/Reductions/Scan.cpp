//===- Scan.cpp - The running totals of a tile ----------------------------===//

#include "Codegen/CPU/Reductions/Scan.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using Place = Sweep::Place;

static Vals move(Vals point, size_t loop, Val steps) {
  point[loop] = point[loop] + steps;
  return point;
}

void cpu::scanRows(TaskBuilder &task, const Accumulation &sums, const Vals &at,
                   Val count, const ShortLoops &row, Ptr totals) {
  constexpr int64_t kPoints = 1024;
  const LoopNest &nest = sums.nest;
  int64_t bytes = sums.getTotalBytes(), rank = std::ssize(nest.extents);
  auto loops =
      llvm::to_vector(llvm::seq(rank - 1 - std::ssize(row.extents), rank));
  int64_t most = (kPoints / row.most) & -Sweep::kLanes;
  // A load waits for an earlier store that is a multiple of a page away.
  constexpr int64_t kHalfPage = 2048;
  int64_t distance = llvm::alignTo(kPoints * bytes, 2 * kHalfPage) + kHalfPage;
  Ptr terms = task.allocateScratch(distance + kPoints * bytes),
      befores = terms + distance;
  auto getList = [&](Ptr list) {
    Place place = Place::inScratch(list, bytes, 1, task.i64(0));
    if (!row.extents.empty())
      place.operand.buffer.layout.strides = {row.most, 1};
    return place;
  };
  auto accumulate = [&](Val first, Val last, Ptr total) {
    auto add = [&](Val point, Vals before) -> Vals {
      sums.store(task, befores + point * bytes, before[0]);
      return {sums.combine(task, before[0],
                           sums.load(task, terms + point * bytes))};
    };
    sums.store(task, total,
               task.loop(first, last, 1, sums.load(task, total), add)[0]);
  };

  task.loop(task.i64(0), count, most, [&](Val first) {
    Vals corner = move(at, loops.front(), first);
    Val steps = (count - first).min(most);
    auto outputs = llvm::map_to_vector<0>(
        llvm::drop_begin(nest.outputs), [&](const Operand &output) {
          return Place::get(task, output, corner, loops);
        });
    auto run = [&](const Payload &body, SmallVector<Place, 0> stored) {
      Sweep sweep{.task = task,
                  .body = body,
                  .outputs = std::move(stored),
                  .inner = row};
      for (Value value : body.getInputs()) {
        const Operand *input = sums.findInput(value);
        sweep.inputs.push_back(
            input ? Place::get(task, *input, corner, loops)
                  : getList(value == sums.getTermValue() ? terms : befores));
      }
      sweep.addToLanes(steps, {});
    };
    run(sums.getTermBody(), {getList(terms)});
    // Memory delivers these while the additions run.
    for (const Place &output : outputs)
      output.prefetch(task, row, steps);
    for (const Operand &input : nest.inputs)
      Place::get(task, input, move(corner, loops.front(), steps), loops)
          .prefetch(task, row, steps);
    if (row.extents.empty())
      accumulate(task.i64(0), steps, totals);
    else
      task.loop(task.i64(0), steps, 1, [&](Val step) {
        accumulate(step * row.most, (step + 1) * row.most,
                   totals + (first + step) * bytes);
      });
    run(sums.getRestBody(), outputs);
  });
}

void cpu::scanColumns(TaskBuilder &task, const Accumulation &sums,
                      const Vals &at, Val count, Ptr totals) {
  int64_t bytes = sums.getTotalBytes(),
          loop = std::ssize(sums.nest.getParallelExtents()) - 1;
  RowTotal total{sums};
  Payload whole = Payload::whole(sums.op);
  Sweep sweep{
      .task = task, .body = whole, .totals = total, .readsTotals = true};
  for (Value value : whole.getInputs()) {
    const Operand *input = sums.findInput(value);
    sweep.inputs.push_back(
        input ? Place::get(task, *input, at, loop)
              : Place::inScratch(totals, bytes, 1, task.i64(0)));
  }
  for (const Operand &output : llvm::drop_begin(sums.nest.outputs))
    sweep.outputs.push_back(Place::get(task, output, at, loop));
  sweep.addInMemory(count, totals);
}
