//===- Row.cpp - The innermost loop, in vectors ---------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// In a run this long, the two partial lines at its ends matter little.
static constexpr int64_t kLongRunBytes = 512;
/// A core has only a few buffers that gather the stores to a line.
static constexpr size_t kMaxBypassedOutputs = 4;
static constexpr int64_t kStridedLanes = 8;

Expr cpu::hasConsecutiveRows(const LoopNest &nest, const Body &body) {
  Expr consecutive = body.isVectorizableInRow();
  for (const Operand &input : nest.inputs)
    consecutive = both(consecutive, input.isConsecutive());
  for (const Operand &output : nest.outputs)
    consecutive = both(consecutive, isEqual(output.getInnerStride(), 1));
  return consecutive;
}

Bypass Bypass::get(const LoopNest &nest, Expr isLarge, Expr length,
                   Expr runsFollowEachOther) {
  if (nest.outputs.empty() || nest.outputs.size() > kMaxBypassedOutputs)
    return {};
  Bypass bypass{isLarge};
  for (const Operand &output : nest.outputs) {
    Expr run = length * Pixels::getWidth(output) * output.getBytes();
    auto isAligned = [&](int64_t bytes) {
      return both(
          both(output.buffer.isAligned(bytes),
               output.buffer.layout.hasAlignedRows(bytes, output.getBytes())),
          nest.rank() == 1 ? 1 : isMultipleOf(run, bytes));
    };
    Expr isLong = isAtMost(kLongRunBytes, run);
    bypass.always =
        both(bypass.always, either(isAligned(kVectorBytes),
                                   both(isAligned(kSmallVectorBytes),
                                        either(isLong, runsFollowEachOther))));
    if (nest.outputs.size() == 1)
      bypass.withinLines = both(both(isLarge, isLong),
                                both(output.buffer.isAligned(output.getBytes()),
                                     negate(bypass.always)));
  }
  return bypass;
}

namespace {
struct RowEmitter {
  Task &task;
  const LoopNest &nest;
  const Body &body;
  ArrayRef<Int> offsets;

  Int getInputOffset(size_t index, Int at) const {
    return nest.inputs[index].advance(task, offsets[index], at);
  }
  Int getOutputOffset(size_t index, Int at) const {
    return nest.outputs[index].advance(task,
                                       offsets[nest.inputs.size() + index], at);
  }

  /// As many as fill a small vector of each output.
  int64_t getFewLanes() const {
    int64_t bytes = nest.getMaxBytes();
    for (const Operand &output : nest.outputs)
      bytes = std::min(bytes, output.getBytes());
    return kSmallVectorBytes / bytes;
  }
  int64_t getLanes() const {
    return std::max(kVectorBytes / nest.getMaxBytes(), getFewLanes());
  }

  void scalar(Int at) const {
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(input.load(task, getInputOffset(index, at)));
    for (auto [index, value] : llvm::enumerate(body.emit(task, values)))
      nest.outputs[index].store(task, getOutputOffset(index, at), value);
  }

  void strided(Int at) const {
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          task.loadStrided(input, getInputOffset(index, at), kStridedLanes));
    for (auto [index, value] :
         llvm::enumerate(body.emit(task, values, kStridedLanes)))
      task.storeStrided(nest.outputs[index], getOutputOffset(index, at), value);
  }

  void vector(Int at, int64_t lanes, Value mask = {},
              bool bypassCache = false) const {
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          input.loadLanes(task, getInputOffset(index, at), lanes, 1, mask));
    for (auto [index, value] :
         llvm::enumerate(body.emitRow(task, values, lanes, mask))) {
      const Operand &output = nest.outputs[index];
      Ptr target = output.getPointer(task, getOutputOffset(index, at));
      if (mask)
        task.storeConsecutive(target, value, output.buffer, mask);
      else
        target.store(value, bypassCache ? kSmallVectorBytes : 1, bypassCache);
    }
  }

  /// The whole vectors from `first` up to `last`. Returns where they end.
  Int vectors(Int first, Int last, int64_t lanes, bool bypassCache) const {
    last = last - (last - first) % lanes;
    task.loop(first, last, lanes,
              [&](Int at) { vector(at, lanes, {}, bypassCache); });
    return last;
  }

  /// Fewer elements than fill a wide vector. A mask is slow, and is the last
  /// resort.
  void finish(Int first, Int last) const {
    if (std::optional<int64_t> known =
            getConstantIntValue(Value(last - first))) {
      if (*known > 0)
        vector(first, *known);
      return;
    }
    int64_t lanes = getFewLanes();
    first = vectors(first, last, lanes, /*bypassCache=*/false);
    task.when(first < last, [&] {
      vector(first, lanes, task.firstLanes(lanes, last - first));
    });
  }
};
} // namespace

void cpu::emitRow(Task &task, const LoopNest &nest, const Body &body,
                  ArrayRef<Int> offsets, Int count, const Bypass &bypass) {
  RowEmitter row{task, nest, body, offsets};
  Int zero = task.i64(0), head = zero;
  int64_t lanes = row.getLanes();
  if (!isRefuted(bypass.withinLines)) {
    const Operand &output = nest.outputs[0];
    Int gap =
        (zero -
         output.getPointer(task, row.getOutputOffset(0, zero)).getAddress()) %
        kVectorBytes;
    head = task.test(bypass.withinLines)
               .select((gap / output.getBytes()).min(count), zero);
  }
  auto aroundCaches = [&] {
    Int end = row.vectors(head, count, lanes, /*bypassCache=*/true);
    return task.choose(
        task.test(bypass.always) & (end < count),
        [&] {
          return row.vectors(end, count, row.getFewLanes(),
                             /*bypassCache=*/true);
        },
        [&] { return end; });
  };
  Int end = task.choose(
      task.test(either(bypass.always, bypass.withinLines)), aroundCaches,
      [&] { return row.vectors(zero, count, lanes, /*bypassCache=*/false); });
  if (isRefuted(bypass.withinLines))
    return row.finish(end, count);
  // Both ends share their code.
  task.loop(task.test(bypass.withinLines).select(zero, task.i64(1)),
            task.i64(2), 1, [&](Int isTail) {
              row.finish(isTail.equals(1).select(end, zero),
                         isTail.equals(1).select(count, head));
            });
}

void cpu::emitStridedRow(Task &task, const LoopNest &nest, const Body &body,
                         ArrayRef<Int> offsets, Int count) {
  RowEmitter row{task, nest, body, offsets};
  Int end = task.i64(0);
  // Elements that are only moved gain nothing from passing through a vector.
  if (body.isVectorizable() && body.getNumOps() != 0) {
    end = count - count % kStridedLanes;
    task.loop(task.i64(0), end, kStridedLanes,
              [&](Int at) { row.strided(at); });
  }
  task.loop(end, count, 1, [&](Int at) { row.scalar(at); });
}
