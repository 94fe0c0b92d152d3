//===- Runs.cpp - A map of repeated rows, one run at a time ---------------===//
//
// One search starts a walk along the rows. Within a run the row is a constant,
// and so what is gathered by the row is loaded once, or in vectors.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Routing/Routing.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

namespace {
/// `row` is the number of the `ends` that are at most `place`.
struct Repeat {
  Value row, place, ends;

  static std::optional<Repeat> find(const Computation &map) {
    Operation *const *marked =
        llvm::find_if(map.body.getOps(), [](Operation *op) {
          return op->hasAttr(kRepeat) && op->getNumResults() == 1 &&
                 op->getResult(0).getType().isIndex();
        });
    if (marked == map.body.getOps().end())
      return std::nullopt;
    Repeat found{(*marked)->getResult(0)};
    (*marked)->walk([&](Operation *nested) {
      if (auto load = dyn_cast<memref::LoadOp>(nested))
        found.ends = load.getMemref();
      else if (isa<arith::CmpIOp>(nested))
        found.place = nested->getOperand(1);
    });
    const Value *input = llvm::find(map.body.getInputs(), found.place);
    if (!found.ends || input == map.body.getInputs().end() ||
        map.nest.getInnerSteps()[input - map.body.getInputs().begin()] !=
            LaneKind::Consecutive)
      return std::nullopt;
    return found;
  }
};
} // namespace

/// `body`, with its own inputs of those that `map` has. Any other is `row`.
static Computation restrictTo(const Computation &map, const Payload &body,
                              const Operand &row) {
  Computation part{map.nest, body, map.op};
  ArrayRef<Value> all = map.body.getInputs();
  part.nest.inputs = llvm::map_to_vector(body.getInputs(), [&](Value value) {
    const Value *found = llvm::find(all, value);
    return found == all.end() ? row : map.nest.inputs[found - all.begin()];
  });
  return part;
}

static void emitRuns(CpuHostBuilder &host, const Computation &map,
                     const Repeat &repeat) {
  LoopOp op = map.op;
  const Exprs &extents = map.nest.extents;
  TaskBuilder task(host, "stream");
  Ptr slot = task.allocateScratch(8);
  Operand row{{{extents, Exprs(extents.size(), Expr(0))}, 8}, true, {}, slot};
  Computation search = restrictTo(
      map, {op, {repeat.row, repeat.place}, /*withEffects=*/false}, row);
  Computation rest = restrictTo(
      map, {op, op.getYielded(), findEffects(op), {repeat.row}}, row);
  rest.body.setSteps(rest.nest.getInnerSteps(), host, /*mayGuess=*/true);
  Buffer ends = host.getBuffer(repeat.ends);

  auto getEnd = [&](Val number) {
    return task.getElement(ends, number).load(task.getI64Type());
  };
  auto emitRun = [&](const Vals &at, Val count) {
    Vals offsets;
    for (const Operand &operand : rest.nest.getOperands())
      offsets.push_back(operand.getOffset(task, at));
    // The end of each loop is mispredicted, and vectors take three loops.
    constexpr int64_t kFewElements = 12;
    Val isShort = (count < kFewElements) |
                  task.test(negate(hasConsecutiveRows(rest.nest, rest.body)));
    task.when(
        isShort,
        [&] {
          task.loop(task.i64(0), count, 1, [&](Val step) {
            Vals point = at;
            point.back() = point.back() + step;
            rest.nest.emitPoint(task, rest.body, point);
          });
        },
        [&] {
          if (rest.body.isVectorizableInRow())
            emitRow(task, rest.nest, rest.body, offsets, count);
        });
  };
  task.forEachRun(
      extents, task.begin, task.end, {},
      [&](Vals at, Val first, Val last, Vals none) {
        Vals found = search.body.emit(task, search.nest.load(task, at));
        Val stop = at.back() + (last - first), shift = found[1] - at.back(),
            rows = task.get(ends.layout.sizes[0]);
        task.loopWhile(
            {at.back(), found[0]},
            [&](Vals next) { return (next[0] < stop) & (next[1] < rows); },
            [&](Vals next) -> Vals {
              at.back() = next[0];
              slot.store(next[1]);
              Val end = (getEnd(next[1]) - shift).min(stop).max(next[0]);
              emitRun(at, end - next[0]);
              return {end, next[1] + 1};
            });
        return none;
      });
  task.run(map.nest.getCount(), map.nest.getMaxBytes());
}

Candidate cpu::getRuns(CpuHostBuilder &host, const Computation &map) {
  Schedule schedule = getSchedule("stream_runs", map.op);
  std::optional<Repeat> repeat = Repeat::find(map);
  if (!repeat)
    return {schedule};
  Expr rows = host.getSizes(repeat->ends).front();
  return {schedule, 1, 1, [=, &host, &map] { emitRuns(host, map, *repeat); },
          isLess(map.nest.extents.back(), rows * schedule["longest_mean"])};
}
