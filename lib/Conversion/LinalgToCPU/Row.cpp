//===- Row.cpp - The innermost loop, in vectors ---------------------------===//

#include "Conversion/LinalgToCPU/Task.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Larger results would mostly be gone from the caches before they are read.
static constexpr int64_t kCachedBytes = int64_t{16} << 20;
/// In a run this long, the two partial lines at its ends matter little.
static constexpr int64_t kLongRunBytes = 512;

Int cpu::firstLanes(Code &code, int64_t lanes, Int count) {
  return code.iota(lanes).to(8) < code.splat(count.min(lanes).to(8), lanes);
}

Expr cpu::hasConsecutiveRows(const LoopNest &nest, const Body &body) {
  Expr consecutive = body.isVectorizableInRow();
  for (const Operand &input : nest.inputs)
    consecutive = both(consecutive, input.isConsecutive());
  for (const Operand &output : nest.outputs)
    consecutive = both(consecutive, isEqual(output.getInnerStride(), 1));
  return consecutive;
}

Expr cpu::shouldBypassCache(const LoopNest &nest, Expr runLength) {
  if (nest.outputs.size() != 1 ||
      nest.outputs[0].getBytes() != nest.getMaxBytes())
    return 0;
  const Buffer &output = nest.outputs[0].buffer;
  int64_t bytes = output.elementBytes;
  Expr fillsLines = both(output.isAligned(kVectorBytes),
                         isMultipleOf(runLength * bytes, kVectorBytes));
  fillsLines =
      both(fillsLines, output.layout.hasAlignedRows(kVectorBytes, bytes));
  Expr isLong =
      both(output.isAligned(bytes), isAtMost(kLongRunBytes, runLength * bytes));
  return both(isLess(kCachedBytes, nest.getCount() * bytes),
              either(fillsLines, isLong));
}

namespace {
struct RowEmitter {
  Task &task;
  const LoopNest &nest;
  const Body &body;
  ArrayRef<Int> offsets;
  int64_t fullLanes = kVectorBytes / nest.getMaxBytes();

  Int getInputOffset(size_t index, Int at) {
    return nest.inputs[index].advance(task, offsets[index], at);
  }
  Ptr getOutput(size_t index, Int at) {
    const Operand &output = nest.outputs[index];
    return output.getPointer(
        task, output.advance(task, offsets[nest.inputs.size() + index], at));
  }

  void scalar(Int at) {
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(input.load(task, getInputOffset(index, at)));
    for (auto [index, value] : llvm::enumerate(body.emit(task, values)))
      getOutput(index, at).store(value,
                                 nest.outputs[index].buffer.getAlignment());
  }

  void vector(Int at, int64_t lanes, Value mask = {},
              bool bypassCache = false) {
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          input.loadLanes(task, getInputOffset(index, at), lanes, 1, mask));
    for (auto [index, value] :
         llvm::enumerate(body.emitRow(task, values, lanes, mask))) {
      Ptr target = getOutput(index, at);
      if (mask)
        task.storeConsecutive(target, value, nest.outputs[index].buffer, mask);
      else
        target.store(value, bypassCache ? kVectorBytes : 1, bypassCache);
    }
  }

  /// Fewer elements than fill a vector.
  void partial(Int at, Int count) {
    if (std::optional<int64_t> known = getConstantIntValue(Value(count))) {
      if (*known > 0)
        vector(at, *known);
      return;
    }
    task.when(count > 0, [&] {
      vector(at, fullLanes, firstLanes(task, fullLanes, count));
    });
  }

  void vectors(Int first, Int count, bool bypassCache) {
    Int rest = (count - first) % fullLanes, last = count - rest;
    task.loop(first, last, fullLanes,
              [&](Int at) { vector(at, fullLanes, {}, bypassCache); });
    partial(last, rest);
  }

  /// Such stores must be aligned, so the row starts with the rest of a line.
  void vectorsAroundCache(Int count) {
    Int zero = task.i64(0);
    Int gap = (zero - getOutput(0, zero).getAddress()) % kVectorBytes;
    Int head = (gap / nest.getMaxBytes()).min(count);
    partial(zero, head);
    vectors(head, count, /*bypassCache=*/true);
  }
};
} // namespace

void cpu::emitRow(Task &task, const LoopNest &nest, const Body &body,
                  ArrayRef<Int> offsets, Int count, const RowOptions &options) {
  RowEmitter row{task, nest, body, offsets};
  // LLVM vectorizes this loop where the strides make that worthwhile.
  if (!options.isConsecutive)
    return task.loop(task.i64(0), count, 1, [&](Int at) { row.scalar(at); });
  task.when(
      task.test(options.bypassCache), [&] { row.vectorsAroundCache(count); },
      [&] { row.vectors(task.i64(0), count, /*bypassCache=*/false); });
}
