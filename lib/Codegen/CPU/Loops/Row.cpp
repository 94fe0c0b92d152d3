//===- Row.cpp - The innermost loop, in vectors ---------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "Codegen/CPU/Loops/Sweep.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static constexpr int64_t kStridedLanes = 8;

Expr cpu::hasConsecutiveRows(const LoopNest &nest, const Payload &body) {
  Expr consecutive = body.isVectorizableInRow();
  for (const Operand &input : nest.inputs)
    consecutive = both(consecutive, input.isConsecutive());
  for (const Operand &output : nest.outputs)
    consecutive = both(consecutive, isEqual(output.getInnerStride(), 1));
  return consecutive;
}

Bypass Bypass::get(const LoopNest &nest, Expr isLarge, Expr length,
                   Expr runsFollowEachOther) {
  if (nest.outputs.empty() || nest.outputs.size() > CpuTarget::kBypassOutputs)
    return {};
  Bypass bypass{isLarge};
  for (const Operand &output : nest.outputs) {
    Expr run = length * Interleaving::getWidth(output) * output.getBytes();
    auto isAligned = [&](int64_t bytes) {
      return both(
          both(output.buffer.isAligned(bytes),
               output.buffer.layout.hasAlignedRows(bytes, output.getBytes())),
          nest.rank() == 1 ? 1 : isMultipleOf(run, bytes));
    };
    Expr isLong = isAtMost(CpuTarget::kBypassRunBytes, run);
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
  TaskBuilder &task;
  const LoopNest &nest;
  const Payload &body;
  ArrayRef<Val> offsets;

  Val getInputOffset(size_t index, Val at) const {
    return nest.inputs[index].advance(task, offsets[index], at);
  }
  Val getOutputOffset(size_t index, Val at) const {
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
    // Each vector runs a loop of the body again, and fetches its rows anew.
    int64_t bytes =
        nest.extents.back().getConstant().value_or(0) * nest.getMaxBytes();
    int64_t vectors =
        nest.rank() > 1 && body.contains<scf::ForOp>()
            ? std::clamp<int64_t>(
                  llvm::bit_floor<uint64_t>(bytes / kVectorBytes), 1, 4)
            : 1;
    return std::max(vectors * kVectorBytes / nest.getMaxBytes(), getFewLanes());
  }

  void scalar(Val at) const {
    Vals values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(input.load(task, getInputOffset(index, at)));
    for (auto [index, value] : llvm::enumerate(body.emit(task, values)))
      nest.outputs[index].store(task, getOutputOffset(index, at), value);
  }

  void strided(Val at) const {
    Vals values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          task.loadStrided(input, getInputOffset(index, at), kStridedLanes));
    for (auto [index, value] :
         llvm::enumerate(body.emit(task, values, kStridedLanes)))
      task.storeStrided(nest.outputs[index], getOutputOffset(index, at), value);
  }

  void vector(Val at, int64_t lanes, Value mask = {},
              bool bypassCache = false) const {
    Vals values;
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
  Val vectors(Val first, Val last, int64_t lanes, bool bypassCache) const {
    last = last - (last - first) % lanes;
    task.loop(first, last, lanes,
              [&](Val at) { vector(at, lanes, {}, bypassCache); });
    return last;
  }

  /// Fewer elements than fill a wide vector. A mask is slow, and is the last
  /// resort.
  void finish(Val first, Val last) const {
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

void cpu::emitRow(TaskBuilder &task, const LoopNest &nest, const Payload &body,
                  ArrayRef<Val> offsets, Val count, const Bypass &bypass) {
  RowEmitter row{task, nest, body, offsets};
  Val zero = task.i64(0), head = zero;
  int64_t lanes = row.getLanes();
  if (!isRefuted(bypass.withinLines)) {
    const Operand &output = nest.outputs[0];
    Val gap =
        (zero -
         output.getPointer(task, row.getOutputOffset(0, zero)).getAddress()) %
        kVectorBytes;
    head = task.test(bypass.withinLines)
               .select((gap / output.getBytes()).min(count), zero);
  }
  auto aroundCaches = [&] {
    Val end = row.vectors(head, count, lanes, /*bypassCache=*/true);
    return task.choose(
        task.test(bypass.always) & (end < count),
        [&] {
          return row.vectors(end, count, row.getFewLanes(),
                             /*bypassCache=*/true);
        },
        [&] { return end; });
  };
  Val end = task.choose(
      task.test(either(bypass.always, bypass.withinLines)), aroundCaches,
      [&] { return row.vectors(zero, count, lanes, /*bypassCache=*/false); });
  if (isRefuted(bypass.withinLines))
    return row.finish(end, count);
  // Both ends share their code.
  task.loop(task.test(bypass.withinLines).select(zero, task.i64(1)),
            task.i64(2), 1, [&](Val isTail) {
              row.finish(isTail.equals(1).select(end, zero),
                         isTail.equals(1).select(count, head));
            });
}

void cpu::emitStridedRow(TaskBuilder &task, const LoopNest &nest,
                         const Payload &body, ArrayRef<Val> offsets,
                         Val count) {
  if (!body.isVectorizable() && body.hasVectorPart() &&
      body.split().second.getWeight() != 0) {
    Sweep sweep{task, body};
    for (auto [operand, offset] :
         llvm::zip_equal(nest.getOperands(), offsets)) {
      Sweep::Place place{operand, offset};
      place.operand.buffer.layout.strides = {operand.getInnerStride()};
      (sweep.inputs.size() < nest.inputs.size() ? sweep.inputs : sweep.outputs)
          .push_back(place);
    }
    sweep.addToLanes(count, {});
    return;
  }
  RowEmitter row{task, nest, body, offsets};
  Val end = task.i64(0);
  // Elements that are only moved gain nothing from passing through a vector.
  if (body.isVectorizable() && body.getNumOps() != 0) {
    end = count - count % kStridedLanes;
    task.loop(task.i64(0), end, kStridedLanes,
              [&](Val at) { row.strided(at); });
  }
  task.loop(end, count, 1, [&](Val at) { row.scalar(at); });
}

void cpu::emitElement(TaskBuilder &task, const LoopNest &nest,
                      const Payload &body, ArrayRef<Val> offsets) {
  RowEmitter{task, nest, body, offsets}.scalar(task.i64(0));
}
